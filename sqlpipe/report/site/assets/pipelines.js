// The pipelines view: a flow chart of one, with each activity's status in the latest run.

const PIPELINES = new Map(DATA.pipelines.map((pipeline) => [pipeline.name, pipeline]));
const runsOf = (name) => RUNS.filter((run) => run.pipeline === name);
const activitiesOf = (chart) => (chart?.boxes ?? []).flatMap((box) => [...(box.path ? [box] : []), ...activitiesOf(box.chart)]);
const outsideLoops = (path) => path.replace(/\[\d+\]/g, "");

class PipelinesView {
  constructor() {
    this.canvas = Object.assign(new Canvas(), { isTopDown: true });
    this.details = h("aside.details");
    this.side = searchable("Search pipelines, activities", (words) => this.list(words));
    this.element = h("main", this.side.element, this.canvas.element, this.details);
  }

  list(words) {
    const text = (pipeline) => [pipeline.name, ...activitiesOf(pipeline.chart).map((box) => box.name)].join(" ").toLowerCase();
    const found = DATA.pipelines.filter((pipeline) => words.every((word) => text(pipeline).includes(word)));
    const entry = ({ name }) =>
      h("a.entry", { href: address("pipelines", { name }), title: name, is: { on: name === this.chosen?.name } },
        icon("pipeline"), h("span", name), dot(runsOf(name)[0]?.status));
    return [h("h3", count(found.length, "pipeline")), found.map(entry)];
  }

  show(query) {
    const pipeline = (this.chosen = PIPELINES.get(query.name) ?? DATA.pipelines[0]);
    this.side.refresh();
    if (!pipeline) return fill(this.canvas.element, h("p.empty", "This project has no pipelines."));
    const run = RUN_BY_ID.get(query.run) ?? runsOf(pipeline.name)[0];
    const steps = groupBy(run?.steps ?? [], (step) => outsideLoops(step.path));
    const stepOf = (box) => steps.get(box.path)?.find((step) => isBad(step.status)) ?? steps.get(box.path)?.at(-1);
    const activity = activitiesOf(pipeline.chart).find((box) => box.path === query.activity);
    const addressOf = (box) => address("pipelines", { name: pipeline.name, run: query.run, activity: box?.path });
    fill(this.details, activity ? activityDetails(activity, stepOf(activity), addressOf()) : pipelineDetails(pipeline));
    fill(this.canvas.tools, run && h("div.switch", h("a", { href: runAddress(run) }, dot(run.status), `Run of ${moment(run.start)} UTC`)));
    const content = pipeline.chart ? flowChart(pipeline.chart, [0, 0], { activity, addressOf, stepOf }) : [];
    this.canvas.show(pipeline.name, pipeline.chart?.size ?? [1, 1], content);
  }
}

function flowChart({ boxes, edges, size }, corner, view) {
  const lines = edges.map(({ from, to, when, route }) => {
    const [tail, head] = [boxes[from], boxes[to]];
    const ends = [[tail.at[0] + tail.size[0] / 2, tail.at[1] + tail.size[1]], [head.at[0] + head.size[0] / 2, head.at[1]]];
    const d = (route.length ? routed(route) : curve(ends, true)) + arrowDown(ends[1]);
    const points = route.length ? route : ends;
    const [before, after] = [Math.floor, Math.ceil].map((round) => points[round((points.length - 1) / 2)]);
    const style = { left: px((before[0] + after[0]) / 2), top: px((before[1] + after[1]) / 2 - 2) };
    return [h("path", { d, "data-when": when }), when && h("span.when", { style, "data-when": when }, when)];
  });
  const drawn = boxes.map((box) => {
    const style = placed(box.at, box.size);
    const inside = box.chart && flowChart(box.chart, [(box.size[0] - box.chart.size[0]) / 2, box.inset[1]], view);
    if (!box.path) return h("div.frame", { style, "data-label": box.label }, box.label && h("small", box.label.replace(/^on_/, "on ")), inside);
    const status = view.stepOf(box)?.status;
    const kind = box.isSubstitute ? `${box.kind}, a substitute` : box.kind;
    const head = heading(view.addressOf(box), box.kind, box.name, [h("i", kind.replace("_", " ")), " ", box.summary], status);
    const is = { chosen: box === view.activity, failed: isBad(status), loop: box.isLoop };
    return h("div.box", { style, is }, head, inside);
  });
  return h("div.chart", { style: placed(corner, size) }, h("svg.edges", lines.map(([path]) => path)), drawn, lines.map(([, label]) => label));
}

function pipelineDetails(pipeline) {
  const parameter = (each) =>
    h("div.column", h("div", h("code", each.name), h("small", each.type)), prose(each.description), each.default && h("small", `default ${each.default}`));
  const trigger = (each) =>
    h("div.column", h("div", h("code", each.name), h("small", each.kind)), prose(each.description), prose(each.rule), each.next && h("small", `next at ${moment(each.next)} UTC`));
  const run = (each) => h("a.entry", { href: runAddress(each) }, dot(each.status), h("span", moment(each.start)), h("small", duration(each.duration)));
  const callers = DATA.pipelines.filter((other) => activitiesOf(other.chart).some((box) => box.calls === pipeline.name));
  const caller = ({ name }) => h("a.chip", { href: address("pipelines", { name }) }, name);
  return [
    detailsHead("pipeline", pipeline.name, pipeline.isAdf ? "ADF pipeline" : "pipeline"),
    prose(pipeline.description),
    pipeline.problems.map((problem) => h("pre.error", problem)),
    facts([["file", pipeline.file]]),
    section("Triggers", pipeline.triggers.map(trigger)),
    section("Parameters", (pipeline.parameters ?? []).map(parameter)),
    chipSection("Called by", callers, caller),
    section("Latest runs, UTC", runsOf(pipeline.name).slice(0, 10).map(run)),
  ];
}

function activityDetails(box, step, back) {
  const name = VIEWS.pipelines.chosen.name;
  const used = NODES.filter((node) => node.users.some(([pipeline, path]) => pipeline === name && path === box.path));
  const called = PIPELINES.has(box.calls) && h("a", { href: address("pipelines", { name: box.calls }) }, box.calls);
  return [
    detailsHead(box.kind, box.name, box.kind, back),
    prose(box.description),
    step?.error && h("pre.error", step.error),
    facts([["calls", called], ["last run", step && stepLink(step)]]),
    section("Settings", box.settings && h("pre", box.settings)),
    section("SQL that ran", step?.sql && code(step.sql)),
    chipSection("Uses", used, nodeChip),
  ];
}

