// The drawings of the lineage: all of it, its folders, the neighbours of a node, and the trail of a column.

const { nodes: NODES, groups: GROUPS, whole: WHOLE, overview: OVERVIEW, box: [WIDTH, HEIGHT] } = DATA.lineage;
const ROW = 23;
const MOST_ROWS = 14;

NODES.forEach((node, at) => {
  Object.assign(node, { at, parents: [], children: [] });
  for (const column of node.columns) Object.assign(column, { node, parents: [], children: [] });
});

function join(parent, child) {
  parent.children.push(child);
  child.parents.push(parent);
}

for (const [tail, head] of WHOLE.edges) join(NODES[tail], NODES[head]);
for (const column of NODES.flatMap((node) => node.columns)) {
  for (const [node, at] of column.from ?? []) join(NODES[node].columns[at], column);
}
const MEMBERS = groupBy(NODES, (node) => node.group);

/** Nodes or columns: those given, and all that they come from or lead to, up to `depth` steps away. */
function related(start, depth = Infinity) {
  const found = new Set(start);
  for (const way of ["parents", "children"]) {
    const seen = new Set(start);
    for (let step = 0, front = start; step < depth && front.length; step++) {
      front = front.flatMap((each) => each[way]).filter((each) => !seen.has(each) && seen.add(each));
    }
    for (const each of seen) found.add(each);
  }
  return found;
}

const nodeAddress = (node, more) => address("lineage", { node: node.id, ...more });
const columnAddress = (column) => nodeAddress(column.node, { column: column.name });
const nodeChip = (node) => h("a.chip", { href: nodeAddress(node) }, node.name);
const subtitle = (node) => [node.kind, node.detail].filter(Boolean).join(" · ");
const groupName = (group) => group.name || "project";

function nodeStatus(node) {
  const own = lastStep(node.id)?.status;
  const tests = node.tests.map((test) => lastStep(test.name)?.status);
  return isBad(own) ? own : (tests.find(isBad) ?? tests.find((status) => status === "Warned") ?? own);
}

const heading = (href, kind, name, below, status) =>
  h("a.head", { href, title: name }, icon(kind), h("span.words", h("b", name), h("small", below)), dot(status));

function nodeBox(node, corner, height, is, more, rows) {
  const head = heading(nodeAddress(node, more), node.kind, node.name, subtitle(node), nodeStatus(node));
  return h("div.box", { style: placed(corner, [WIDTH, height]), is }, head, rows);
}

/** Those that are lit lie on top. */
const edgeLayer = (paths) => h("svg.edges", paths.sort((a, b) => a.classList.contains("lit") - b.classList.contains("lit")));

function arrangedEdges({ edges, routes, corners }, stateOf = () => ({})) {
  const paths = edges.map(([tail, head], at) => {
    const ends = [[corners[tail][0] + WIDTH, corners[tail][1] + HEIGHT / 2], [corners[head][0], corners[head][1] + HEIGHT / 2]];
    return h("path", { d: (routes[at].length ? routed(routes[at]) : curve(ends)) + arrowRight(ends[1]), is: stateOf(tail, head) });
  });
  return edgeLayer(paths);
}

function drawWhole(chosen, more) {
  const lit = chosen && related([chosen]);
  const edges = arrangedEdges(WHOLE, (...ends) => {
    const isLit = lit && ends.every((at) => lit.has(NODES[at]));
    return { lit: isLit, dim: lit && !isLit };
  });
  const box = (node) => nodeBox(node, WHOLE.corners[node.at], HEIGHT, { chosen: node === chosen, dim: lit && !lit.has(node) }, more);
  return [WHOLE.size, [edges, NODES.map(box)]];
}

function drawGroups() {
  const boxes = GROUPS.map((group, at) => {
    const members = MEMBERS.get(at);
    const head = heading(
      address("lineage", { group: at }), group.kind, groupName(group), count(members.length, group.kind), members.map(nodeStatus).find(isBad),
    );
    return h("div.box.stack", { style: placed(OVERVIEW.corners[at], [WIDTH, HEIGHT]) }, head);
  });
  return [OVERVIEW.size, [arrangedEdges(OVERVIEW), boxes]];
}

/** Some of the nodes. `rows` has the columns to list in each, and `trail` those to light up. */
function drawPart(nodes, { chosen, column, isDim = () => false, rows = new Map(), trail, more }) {
  const rowsOf = (node) => rows.get(node) ?? [];
  const hidden = (node) => (rows.has(node) ? node.columns.length - rowsOf(node).length : 0);
  const lines = (node) => rowsOf(node).length + (hidden(node) > 0);
  const heightOf = (node) => HEIGHT + (lines(node) && lines(node) * ROW + 10);
  const pairs = [...nodes].flatMap((head) => head.parents.filter((tail) => nodes.has(tail)).map((tail) => [tail, head]));
  const boxes = [...nodes].map((node) => ({ id: node, home: WHOLE.corners[node.at], height: heightOf(node) }));
  const { slots, lanes, size } = pack(boxes, pairs, WIDTH);

  const levelOf = (node, each) => slots.get(node).y + (each ? HEIGHT + 4 + (rowsOf(node).indexOf(each) + 0.5) * ROW : HEIGHT / 2);
  const paths = pairs.flatMap(([tail, head], at) => {
    const way = lanes[at].flatMap((lane) => [[lane.x, lane.y], [lane.x + WIDTH, lane.y]]);
    const path = (from, to, is) => {
      const end = [slots.get(head).x, levelOf(head, to)];
      return h("path", { d: curve([[slots.get(tail).x + WIDTH, levelOf(tail, from)], ...way, end]) + arrowRight(end), is });
    };
    const links = rowsOf(head).flatMap((to) => to.parents.filter((from) => rowsOf(tail).includes(from)).map((from) => [from, to]));
    if (!links.length) return path(null, null, { lit: !rows.size && (tail === chosen || head === chosen), dim: rows.size });
    return links.map(([from, to]) => {
      const isLit = trail?.has(from) && trail.has(to);
      return path(from, to, { lit: isLit, faint: trail && !isLit });
    });
  });

  const row = (each) =>
    h("a.row", { href: columnAddress(each), title: each.name, is: { lit: trail?.has(each), chosen: each === column } },
      h("span", each.name), h("small", each.type?.replace(/\(.*/, "")));
  const box = (node) => {
    const rest = hidden(node) > 0 && h("a.row", { href: nodeAddress(node, { show: "columns" }) }, h("small", `${hidden(node)} more`));
    const is = { chosen: node === chosen, dim: isDim(node) };
    const { x, y } = slots.get(node);
    return nodeBox(node, [x, y], heightOf(node), is, more, lines(node) > 0 && h("div.rows", rowsOf(node).map(row), rest));
  };
  return [size, [edgeLayer(paths), [...nodes].map(box)]];
}

/** A node's columns, or one of them, with those that they come from and lead to. */
function drawColumns(chosen, column, depth) {
  const wanted = column ? related([column], depth) : related(chosen.columns, 1);
  const nodes = new Set([chosen, ...[...wanted].map((each) => each.node)]);
  const fits = (node) => node.columns.length <= MOST_ROWS && nodes.size <= 12;
  const rows = new Map([...nodes].map((node) => [node, node.columns.filter((each) => wanted.has(each) || fits(node))]));
  return drawPart(nodes, { chosen, column, rows, trail: column && wanted, more: { show: "columns" } });
}

