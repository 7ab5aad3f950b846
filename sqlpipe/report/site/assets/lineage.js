// The lineage view: a list of all nodes, a drawing, and the details of the one that is chosen.

const FEW_NODES = 60;
const MOST_FOUND = 200;
const KIND_ORDER = ["dataset", "source", "seed", "snapshot", "model"];
const ALPHABET = new Intl.Collator("en", { numeric: true });
const BY_ID = new Map(NODES.map((node) => [node.id, node]));

/** The greatest depth that keeps the drawing readable, and the greatest that shows anything more. */
function depths(start) {
  let [easy, most] = [1, 1];
  for (let size = related([start], 1).size, next; (next = related([start], most + 1).size) > size; size = next) {
    most += 1;
    if (next <= FEW_NODES / 2) easy = most;
  }
  return { easy, most };
}

class LineageView {
  constructor() {
    this.canvas = new Canvas();
    this.details = h("aside.details");
    this.opened = new Set(NODES.length <= FEW_NODES ? GROUPS.keys() : []);
    this.side = searchable("Search names, columns, tags", (words) => (words.length ? this.found(words) : this.tree()));
    this.element = h("main", this.side.element, this.canvas.element, this.details);
  }

  show(query) {
    const node = (this.chosen = BY_ID.get(query.node));
    const column = node?.columns.find((each) => each.name === query.column);
    const isSmall = NODES.length <= FEW_NODES;
    const modes = node ? ["all", "focus", "columns"] : isSmall ? ["all"] : ["folders", "all"];
    const usual = node && !isSmall ? "focus" : modes[0];
    const mode = column ? "columns" : modes.includes(query.show) ? query.show : usual;
    const group = !node && MEMBERS.has(Number(query.group)) ? Number(query.group) : null;
    if (node || group !== null) this.opened.add(node?.group ?? group);
    this.side.refresh();
    this.side.element.querySelector(".on")?.scrollIntoView({ block: "nearest" });
    fill(this.details, node && nodeDetails(node, column));
    if (!NODES.length) return fill(this.canvas.element, h("p.empty", "This project has no models or datasets."));

    const reach = (column || mode === "focus") && depths(column ?? node);
    const depth = reach && Math.min(reach.most, Math.max(1, Number(query.depth) || reach.easy));
    const more = { show: mode === usual ? null : mode };
    const titles = { all: "Whole graph", folders: "Folders", focus: "Focus", columns: "Columns" };
    const choice = (each) =>
      h("a", { href: address("lineage", { node: node?.id, show: each }), is: { on: each === mode && group === null } }, titles[each]);
    const deeper = (label, by) => h("a", { href: address("lineage", { ...query, depth: depth + by }) }, label);
    fill(
      this.canvas.tools,
      modes.length > 1 && h("div.switch", modes.map(choice)),
      reach && reach.most > reach.easy && h("div.switch", deeper("−", -1), h("span", `${depth} of ${reach.most} steps`), deeper("+", 1)),
    );
    const key = group === null && mode === "all" ? `all ${Boolean(node)}` : JSON.stringify(query);
    this.canvas.show(key, ...this.drawing(mode, node, column, group, depth, more));
  }

  drawing(mode, node, column, group, depth, more) {
    if (group !== null) return drawPart(related(MEMBERS.get(group), 1), { isDim: (each) => each.group !== group });
    if (mode === "columns") return drawColumns(node, column, depth);
    if (mode === "focus") return drawPart(related([node], depth), { chosen: node, more });
    return mode === "all" ? drawWhole(node, more) : drawGroups();
  }

  entry(node, column) {
    const href = column ? columnAddress(column) : nodeAddress(node);
    const name = h("span", node.name, column && h("small", `.${column.name}`));
    return h("a.entry", { href, title: node.name, is: { on: node === this.chosen && !column } }, icon(node.kind), name, isBad(nodeStatus(node)) && dot("Failed"));
  }

  tree() {
    const place = (kind) => (KIND_ORDER.includes(kind) ? KIND_ORDER.indexOf(kind) : KIND_ORDER.length);
    const byName = (a, b) => ALPHABET.compare(a.name, b.name);
    const kinds = groupBy(GROUPS.map((group, at) => ({ ...group, at })).sort(byName), (group) => group.kind);
    const entries = (at) => [...MEMBERS.get(at)].sort(byName).map((node) => this.entry(node));
    const folder = (group) => {
      const details = fold([h("span", groupName(group)), h("small", MEMBERS.get(group.at).length)], () => entries(group.at), this.opened.has(group.at));
      details.addEventListener("toggle", () => this.opened[details.open ? "add" : "delete"](group.at));
      return details;
    };
    return [...kinds].sort(([a], [b]) => place(a) - place(b)).map(([kind, groups]) => {
      const isFlat = NODES.length <= FEW_NODES && (groups.length === 1 || kind !== "model");
      return [h("h3", kind === "copy" ? "copies" : `${kind}s`), isFlat ? groups.map((group) => entries(group.at)) : groups.map(folder)];
    });
  }

  found(words) {
    const has = (text) => words.every((word) => text.toLowerCase().includes(word));
    const named = NODES.filter((node) => has(node.name)).sort((a, b) => a.name.length - b.name.length);
    const described = NODES.filter((node) => !has(node.name) && has([node.name, node.description, ...node.tags].join(" ")));
    const columns = NODES.flatMap((node) =>
      has(node.name) ? [] : node.columns.filter((each) => has(`${node.name}.${each.name} ${each.description ?? ""}`)),
    );
    const hits = [...[...named, ...described].map((node) => [node]), ...columns.map((each) => [each.node, each])];
    const title = hits.length > MOST_FOUND ? `first ${MOST_FOUND} of ${count(hits.length, "result")}` : count(hits.length, "result");
    return [h("h3", title), hits.slice(0, MOST_FOUND).map((hit) => this.entry(...hit))];
  }
}

function nodeDetails(node, chosen) {
  const last = lastStep(node.id);
  const tests = groupBy(node.tests, (test) => test.column.toLowerCase());
  const column = (each) =>
    h("a.column", { href: columnAddress(each), is: { on: each === chosen } },
      h("div", h("code", each.name), h("small", each.type)),
      prose(each.description),
      h("div.chips", (tests.get(each.name.toLowerCase()) ?? []).map((test) => h("span.chip", dot(lastStep(test.name)?.status), test.label))),
      each === chosen && each.parents.length > 0 && h("small", `from ${each.parents.map((from) => `${from.node.name}.${from.name}`).join(", ")}`));
  const test = (each) => {
    const result = lastStep(each.name);
    const title = h("span", { title: each.name }, each.label, " ", h("code", each.column));
    return fold([title, h("small", each.warns && "warns"), dot(result?.status)], () => [
      h("p", h("code", each.name)), result?.error && h("pre.error", result.error), code(each.sql),
    ], isBad(result?.status));
  };
  const user = ([name, activity]) => h("a.chip", { href: address("pipelines", { name, activity }) }, `${name} / ${activity}`);
  const pages = [
    node.columns.length > 0 && [`Columns ${node.columns.length}`, () => node.columns.map(column)],
    node.tests.length > 0 && [`Tests ${node.tests.length}`, () => node.tests.map(test)],
    ...node.sql.map(([title, sql]) => [title, () => code(sql)]),
  ].filter(Boolean);
  return [
    detailsHead(node.kind, node.name, subtitle(node), "#lineage"),
    prose(node.description),
    [node.problem, last?.error].map((text) => text && h("pre.error", text)),
    facts([...node.facts, ["tags", node.tags.join(", ")], ["last run", last && stepLink(last)]]),
    pages.length > 0 && h("section", tabs(pages)),
    chipSection("Reads", node.parents, nodeChip),
    chipSection("Read by", node.children, nodeChip),
    chipSection("In pipelines", node.users, user),
  ];
}

