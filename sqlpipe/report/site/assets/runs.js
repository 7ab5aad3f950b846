// The runs view: a calendar and a list of runs, and the timeline of one.

const RUNS = DATA.history.runs;
const RUN_BY_ID = new Map(RUNS.map((run) => [run.id, run]));
const DAY = 86400;
const PAGE = 200;
const LAST_STEPS = new Map();
for (const run of RUNS) {
  for (const step of run.steps) {
    Object.assign(step, { run, name: step.path.split("/").at(-1) });
    // A run that lacks some steps has all its failures, and would make them look like the last word.
    if (step.isNode && !run.leftOut && !LAST_STEPS.has(step.name)) LAST_STEPS.set(step.name, step);
  }
}

const lastStep = (name) => LAST_STEPS.get(name);
const runAddress = (run) => address("runs", { run: run.id });
const dayOf = (epoch) => moment(epoch).slice(0, 10);
const stepLink = (step) =>
  h("a.inline", { href: runAddress(step.run) }, dot(step.status),
    [moment(step.run.start).slice(0, 16), isShown(step.rows) && count(step.rows, "row"), duration(step.duration)].filter(Boolean).join(" · "));

const ENDED = groupBy(RUNS.filter((run) => !["Running", "Queued"].includes(run.status)), (run) => run.title);
/** The latest run of each pipeline or command, where that failed; and each window that has yet to succeed. */
const FAILING = RUNS.filter((run) => run.isMissingWindow || (isBad(run.status) && run === ENDED.get(run.title)[0]));

class RunsView {
  element = h("main.page");

  show(query) {
    const run = RUN_BY_ID.get(query.run);
    fill(this.element, h("div", run ? runPage(run) : runsPage(query))).scrollTop = 0;
  }
}

/** A list that shows a page of its rows, and more on demand. */
function paged(items, row, first = PAGE) {
  const rows = h("div");
  const more = h("button.more", { onclick: extend });
  function extend() {
    rows.append(...items.slice(rows.children.length, rows.children.length ? rows.children.length + PAGE : first).map(row));
    const left = items.length - rows.children.length;
    fill(more, `Show more (${left.toLocaleString("en")} left)`).hidden = !left;
  }
  extend();
  return [rows, more];
}

function runsPage(query) {
  if (!RUNS.length) return h("p.empty", "Nothing has run yet.");
  const found = RUNS.filter(
    (run) => (!query.day || dayOf(run.start) === query.day) && (!query.what || run.title === query.what) && (!query.failed || isBad(run.status)),
  );
  const days = DATA.history.days.filter(([, what]) => !query.what || what === query.what);
  const total = days.filter(([day]) => !query.day || day === query.day).reduce((sum, [, , all, bad]) => sum + (query.failed ? bad : all), 0);
  const titles = [...new Set(DATA.history.days.map(([, what]) => what))].sort();
  const onchange = (event) => (location.hash = address("runs", { ...query, what: event.target.value }));
  const options = titles.map((title) => h("option", { value: title, selected: title === query.what && "selected" }, title));
  const filter = (label, failed) => h("a", { href: address("runs", { ...query, failed }), is: { on: !failed === !query.failed } }, label);
  const row = (run) =>
    h("a.line", { href: runAddress(run) }, badge(run.status), h("b", run.title), h("span", moment(run.start)),
      h("span.number", duration(run.duration)), h("small", { is: { wrong: run.error } }, run.error?.split("\n")[0] ?? run.trigger));
  return [
    FAILING.length > 0 && h("div.card.alarm", h("h3", "Failing now"), paged(FAILING, row, 8)),
    h("div.card", h("h3", "Runs by day, UTC"), calendar(days, query)),
    h("div.filters",
      h("div.switch", filter("All", null), filter("Failed", 1)),
      h("select", { onchange, "aria-label": "Pipeline" }, Object.assign(h("option", "Everything"), { value: "" }), options),
      query.day && h("a.chip", { href: address("runs", { ...query, day: null }) }, `${query.day} ×`),
      h("small", total > found.length ? `${found.length} of ${count(total, "run")}; see the rest with sqlpipe runs` : count(found.length, "run"))),
    found.length > 0 && h("div.card.flush", paged(found, row)),
  ];
}

function calendar(days, query) {
  const byDay = groupBy(days, ([day]) => day);
  const today = Math.floor(Math.max(DATA.madeAt, RUNS[0].start) / DAY);
  // Day 4 of the epoch was a Monday.
  const first = today - ((today - 4) % 7) - 52 * 7;
  const cells = Array.from({ length: today - first + 1 }, (_, at) => {
    const day = dayOf((first + at) * DAY);
    const [all, bad] = [2, 3].map((field) => (byDay.get(day) ?? []).reduce((sum, entry) => sum + entry[field], 0));
    const title = `${day}: ${count(all, "run")}${bad ? `, ${bad} failed` : ""}`;
    const style = { gridColumn: Math.floor(at / 7) + 2, gridRow: (at % 7) + 2 };
    const is = { good: all && !bad, mixed: bad && bad < all, bad: bad && bad === all, on: day === query.day };
    const month = at % 7 === 0 && Number(day.slice(8)) <= 7 && new Date(day).toLocaleString("en", { month: "short", timeZone: "UTC" });
    return [
      h(all ? "a.day" : "span.day", { href: all > 0 && address("runs", { ...query, day }), title, "aria-label": all > 0 && title, style, is }),
      month && h("small", { style: { gridColumn: style.gridColumn, gridRow: 1 } }, month),
    ];
  });
  const weekdays = ["Mon", "Wed", "Fri"].map((name, at) => h("small", { style: { gridColumn: 1, gridRow: 2 * at + 2 } }, name));
  const legend = [["good", "all succeeded"], ["mixed", "some failed"], ["bad", "all failed"]];
  return [h("div.calendar", weekdays, cells), h("div.legend", legend.map(([kind, words]) => [h(`span.day.${kind}`), h("small", words)]))];
}

function runPage(run) {
  const causes = run.steps.filter((step) => step.isCause);
  const cause = (step) =>
    h("div.card.alarm", h("h3", step.status === "Failed" ? "Failed at" : "Cancelled at"), h("h2", stepName(step)), h("pre.error", step.error),
      step.sql && fold("The SQL that ran", () => code(step.sql)));
  const chart = PIPELINES.has(run.pipeline) && h("a", { href: address("pipelines", { name: run.pipeline, run: run.id }) }, "See it on the chart");
  const runLink = (id) => id && (RUN_BY_ID.has(id) ? h("a", { href: address("runs", { run: id }) }, id) : id);
  const retry = RUNS.find((other) => other.retryOf === run.id);
  return [
    h("header", h("a.chip", { href: "#runs" }, "← Runs"), h("h2", run.title), badge(run.status), chart),
    causes.slice(0, 3).map(cause),
    causes.length > 3 && h("p", `${count(causes.length - 3, "more step")} failed; they are in the timeline.`),
    !causes.length && run.error && h("div.card.alarm", h("pre.error", run.error)),
    h("div.card", facts([
      ["run", run.id], ["started", `${moment(run.start)} UTC`], ["took", duration(run.duration)], ["trigger", run.trigger],
      ...run.arguments, ["retry of", runLink(run.retryOf)], ["retried as", runLink(retry?.id)],
      ["to go on", isBad(run.status) && !retry && h("code", `sqlpipe retry ${run.id}`)],
    ])),
    run.steps.length > 0 && h("div.card.flush", timeline(run)),
    run.leftOut > 0 && h("p", h("small", `${count(run.leftOut, "more step")}: `, h("code", `sqlpipe runs ${run.id}`))),
  ];
}

function stepName(step) {
  const node = step.isNode && (BY_ID.get(step.name) ?? NODES.find((each) => each.tests.some((test) => test.name === step.name)));
  return node ? h("a", { href: nodeAddress(node) }, step.path) : step.path;
}

function timeline(run) {
  const length = run.steps.reduce((most, step) => Math.max(most, step.start + step.duration), run.duration) || 1;
  const share = (seconds) => `${(100 * seconds) / length}%`;
  const inside = groupBy(run.steps, (step) => step.path.split("/").slice(0, -1).join("/").replace(/\[\d+\]$/, ""));
  const paths = new Set(run.steps.map((step) => step.path));
  const walk = (step) => [step, ...(inside.get(step.path) ?? []).flatMap(walk)];
  const ordered = [...inside].filter(([parent]) => !paths.has(parent)).flatMap(([, steps]) => steps.flatMap(walk));
  const row = (step) => {
    const names = step.path.split("/");
    const iteration = names.at(-2)?.match(/\[\d+\]$/)?.[0];
    const summary = [
      h("span.step", { style: { paddingLeft: px(16 * (names.length - 1)) }, title: step.path }, dot(step.status), iteration && h("small", iteration), h("span", step.name)),
      h("small", step.kind.replace("_", " ")),
      h("span.track", step.duration > 0 && !step.reused && h("span.bar", { "data-status": step.status, style: { left: share(step.start), width: share(step.duration) } })),
      h("small.number", isShown(step.rows) && count(step.rows, "row")),
      h("span.number", step.reused ? "reused" : step.status === "Skipped" ? "skipped" : duration(step.duration)),
    ];
    return fold(summary, () => [
      facts([["step", stepName(step)], ["status", step.status], ["attempts", step.attempts > 1 && step.attempts], ...(step.inputs ?? [])]),
      step.error && h("pre.error", step.error),
      step.sql && code(step.sql),
    ]);
  };
  const ruler = h("span.ruler", [0, 0.5, 1].map((part) => h("small", duration(length * part))));
  return h("div.timeline", h("div.scale", h("h3", "Timeline"), h("span"), ruler), paged(ordered, row));
}

