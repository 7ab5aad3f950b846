"use strict";
// Small parts that every view uses. Text enters the page only through h(), as text nodes.

const DATA = JSON.parse(document.getElementById("data").textContent);
const SHAPES = new Set(["svg", "path"]);

/** h("a.chip", {href}, "text", [more]). Children that are false, null or undefined are left out. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SHAPES.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name === "is") element.classList.add(...Object.keys(value).filter((key) => value[key]));
    else if (name.startsWith("on")) element[name] = value;
    else if (isShown(value)) element.setAttribute(name, value);
  }
  return fill(element, children);
}

const isShown = (value) => value !== false && value !== null && value !== undefined && value !== "";

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (isShown(child)) element.append(child);
  return element;
}

function address(view, query = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => isShown(value))).toString();
  return `#${view}${search && "?"}${search}`;
}

const ICONS = {
  model: "M2.5 3.5h11v9h-11zM2.5 6.5h11M6.5 6.5v6",
  source: "M3 4c0-2.2 10-2.2 10 0v8c0 2.2-10 2.2-10 0zM3 4c0 2.2 10 2.2 10 0M3 8c0 2.2 10 2.2 10 0",
  dataset: "M4 2h5l3.5 3.5V14H4zM9 2v3.5h3.5M6.3 8.5h4M6.3 11h4",
  seed: "M8 14V8M8 9C4.5 9 3 7 3 4c3.5 0 5 2 5 5zM8 8c0-3 1.5-5 5-5 0 3-1.5 5-5 5z",
  output: "M8 10V2.5M5 5.2l3-2.9 3 2.9M3 9v4.5h10V9",
  exposure: "M3 13.5V8M8 13.5v-11M13 13.5V6",
  snapshot: "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11M8 5v3l2 1.5",
  copy: "M2.5 8h11M9.5 4l4 4-4 4",
  sql: "M5.5 4.5 2 8l3.5 3.5M10.5 4.5 14 8l-3.5 3.5",
  lookup: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.3 10.3 14 14",
  branch: "M8 2l6 6-6 6-6-6z",
  loop: "M13 8a5 5 0 1 1-1.7-3.75M12 1.5v3.3H8.7",
  pipeline: "M2.5 2.5h4.5v4.5H2.5zM9 9h4.5v4.5H9zM4.75 7v4.25H9",
  web: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M2 8h12M8 2c-3.3 3-3.3 9 0 12 3.3-3 3.3-9 0-12",
  fail: "M8 2.2 14.2 13H1.8zM8 6.5v3M8 11.2v.1",
  set: "M3.5 6h9M3.5 10h9",
  other: "M5 3l8 5-8 5z",
};
const FAMILIES = {
  model: ["model", "build"], branch: ["if", "switch", "filter"], loop: ["for_each", "until"],
  copy: ["copy", "move", "dataflow"], lookup: ["lookup", "get_metadata", "wait_for", "freshness"],
  web: ["web", "webhook"], fail: ["fail", "unsupported", "delete"], set: ["set", "append"],
};

function family(kind) {
  const listed = Object.keys(FAMILIES).find((name) => FAMILIES[name].includes(kind));
  return listed ?? (Object.hasOwn(ICONS, kind) ? kind : "other");
}

const icon = (kind) =>
  h("span.icon", { "data-family": family(kind) }, h("svg", { viewBox: "0 0 16 16" }, h("path", { d: ICONS[family(kind)] })));

const isBad = (status) => status === "Failed" || status === "Cancelled";
const dot = (status) => status && h("span.dot", { "data-status": status, title: status, role: "img", "aria-label": status });
const badge = (status) => h("span.badge", { "data-status": status }, status);
const count = (number, word) => `${number.toLocaleString("en")} ${word}${number === 1 ? "" : "s"}`;
const moment = (epoch) => new Date(epoch * 1000).toISOString().slice(0, 19).replace("T", " ");
const px = (number) => `${number}px`;
const placed = ([left, top], [width, height]) => ({ left: px(left), top: px(top), width: px(width), height: px(height) });

function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${Math.floor(seconds % 60)} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

const section = (title, ...body) => body.flat().some(isShown) && h("section", h("h3", title), body);
const prose = (text) => text && h("p.prose", text);
const chipSection = (title, items, chip) => items.length > 0 && section(title, h("div.chips", items.map(chip)));
const detailsHead = (kind, name, below, back) =>
  h("header", icon(kind), h("div", h("h2", name), h("small", below)), back && h("a.close", { href: back, "aria-label": "Close" }, "×"));
const facts = (pairs) =>
  h("dl", pairs.filter(([, value]) => isShown(value)).map(([name, value]) => [h("dt", name.replaceAll("_", " ")), h("dd", value)]));

const KEYWORDS =
  "select from where group order by having with as on using join left right inner outer full cross union all except " +
  "intersect case when then else end and or not null is in like between distinct over partition limit cast true false " +
  "qualify exists insert into update set delete merge values create replace table view asc desc interval";
const TOKENS = new RegExp(
  String.raw`(--.*|/\*[^]*?\*/|\{#[^]*?#\})|(\{\{[^]*?\}\}|\{%[^]*?%\})|('[^']*'|\b\d+(?:\.\d+)?\b)|("[^"]*")|\b(${KEYWORDS.replaceAll(" ", "|")})\b`,
  "gi",
);
const TOKEN_KINDS = ["comment", "template", "literal", "name", "keyword"];
const LONGEST_COLOURED = 100_000;

function code(sql) {
  if (sql.length > LONGEST_COLOURED) return h("pre", sql);
  const pieces = sql.split(TOKENS).map((text, at) => {
    const kind = TOKEN_KINDS[(at % (TOKEN_KINDS.length + 1)) - 1];
    return text && kind ? h(`span.${kind}`, text) : text;
  });
  return h("pre", pieces);
}

/** Buttons that each show one of `pages`, which are pairs of a title and a function that makes its content. */
function tabs(pages) {
  const body = h("div");
  const buttons = pages.map(([title], at) => h("button", { onclick: () => show(at) }, title));
  function show(chosen) {
    buttons.forEach((button, at) => button.classList.toggle("on", at === chosen));
    fill(body, pages[chosen][1]());
  }
  show(0);
  return [h("div.switch", buttons), body];
}

/** A <details> whose content is made when it is first opened. */
function fold(summary, make, isOpen = false) {
  const details = h("details", { open: isOpen && "open" }, h("summary", summary));
  const build = () => details.children.length === 1 && details.append(h("div", make()));
  details.ontoggle = build;
  if (isOpen) build();
  return details;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** A search box over a list. `list(words)` gives the list for what has been typed. */
function searchable(placeholder, list) {
  const results = h("div.results");
  const refresh = () => fill(results, list(input.value.toLowerCase().split(/\s+/).filter(Boolean)));
  const onkeydown = (event) => {
    if (event.key === "Enter") results.querySelector("a")?.click();
  };
  const input = h("input", { type: "search", placeholder, "aria-label": placeholder, oninput: refresh, onkeydown });
  return { element: h("nav.side", input, results), refresh };
}

