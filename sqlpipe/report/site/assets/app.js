// The frame of the page. The address says all that is shown, so that any view can be linked to and Back works.

const VIEWS = { lineage: new LineageView(), pipelines: new PipelinesView(), runs: new RunsView() };
const TABS = { lineage: ["Lineage", NODES.length], pipelines: ["Pipelines", PIPELINES.size], runs: ["Runs", null] };
const BAR = h("header.top");
document.body.append(BAR, h("main"));

function route() {
  const [asked, search] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(VIEWS, asked) ? asked : NODES.length || !PIPELINES.size ? "lineage" : "pipelines";
  const tab = ([key, [title, number]]) => h("a", { href: address(key), is: { on: key === name } }, title, h("small", number));
  const alarm = FAILING.length === 1 ? [runAddress(FAILING[0]), `${FAILING[0].title} failed`] : ["#runs", `${FAILING.length} failing`];
  fill(
    BAR,
    h("div.brand", icon("pipeline"), h("b", DATA.project), h("span.chip", { title: "The target" }, DATA.target)),
    h("nav", Object.entries(TABS).map(tab)),
    FAILING.length > 0 && h("a.badge", { href: alarm[0], "data-status": "Failed" }, alarm[1]),
    h("small", `sqlpipe · ${moment(DATA.madeAt).slice(0, 16)} UTC`),
  );
  if (!VIEWS[name].element.isConnected) document.querySelector("main").replaceWith(VIEWS[name].element);
  VIEWS[name].show(Object.fromEntries(new URLSearchParams(search)));
}

window.onhashchange = route;
window.onkeydown = (event) => {
  if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    document.querySelector("input")?.focus();
  }
};
route();
