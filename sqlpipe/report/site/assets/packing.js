// A part of the graph keeps the ranks and order that Graphviz gave the whole. This closes the gaps between what is left.

const RANK_GAP = 56;
const BOX_GAP = 18;
const MOST_LANES = 3000;

/** `boxes` have an id, the `home` that the whole drawing gave them and a height; `edges` are pairs of ids. */
function pack(boxes, edges, width) {
  const lefts = [...new Set(boxes.map((box) => box.home[0]))].sort((a, b) => a - b);
  const ranks = lefts.map(() => []);
  // Edges between tall ranks are steep, and need more room to be told apart.
  const gap = RANK_GAP + Math.min(200, 4 * Math.max(0, boxes.length / lefts.length - 5));
  let lanesLeft = MOST_LANES;
  function add(rank, order, height) {
    const slot = { rank, order, height, x: rank * (width + gap), y: 0, links: [] };
    ranks[rank].push(slot);
    return slot;
  }
  const slots = new Map(boxes.map((box) => [box.id, add(lefts.indexOf(box.home[0]), box.home[1], box.height)]));
  // An edge that passes a rank is given a lane in it, so that it runs behind no box.
  const lanes = edges.map((ends) => {
    const [tail, head] = ends.map((id) => slots.get(id));
    const line = [tail];
    for (let rank = tail.rank + 1; rank < head.rank && lanesLeft-- > 0; rank++) {
      line.push(add(rank, tail.order + ((head.order - tail.order) * (rank - tail.rank)) / (head.rank - tail.rank), 0));
    }
    [...line.slice(1), head].forEach((slot, at) => {
      slot.links.push(line[at]);
      line[at].links.push(slot);
    });
    return line.slice(1);
  });
  for (const rank of ranks) rank.sort((a, b) => a.order - b.order);
  for (let sweep = 0; sweep < 12; sweep++) (sweep % 2 ? [...ranks].reverse() : ranks).forEach(settle);
  const top = Math.min(...ranks.map((rank) => rank[0].y));
  for (const slot of ranks.flat()) slot.y -= top;
  const height = Math.max(...ranks.map((rank) => rank.at(-1).y + rank.at(-1).height));
  return { slots, lanes, size: [ranks.length * (width + gap) - gap, height] };
}

/** Moves each slot towards its neighbours. Slots that would overlap move as one stack. */
function settle(rank) {
  const stacks = [];
  for (const slot of rank) {
    const middles = slot.links.map((other) => other.y + other.height / 2);
    const wanted = middles.length ? middles.reduce((a, b) => a + b) / middles.length - slot.height / 2 : slot.y;
    let stack = { slots: [slot], top: wanted, height: slot.height + BOX_GAP };
    while (stacks.length && stacks.at(-1).top + stacks.at(-1).height > stack.top) {
      const above = stacks.pop();
      const slots = above.slots.concat(stack.slots);
      const top = (above.top * above.slots.length + (stack.top - above.height) * stack.slots.length) / slots.length;
      stack = { slots, top, height: above.height + stack.height };
    }
    stacks.push(stack);
  }
  for (let { slots, top } of stacks) {
    for (const slot of slots) {
      slot.y = top;
      top += slot.height + BOX_GAP;
    }
  }
}

