// A surface that is panned by dragging or scrolling, and zoomed by its buttons, by pinching or with Ctrl and the wheel.

const MARGIN = 28;
const TOOLBAR = 44;
const LEGIBLE = 0.68;

class Canvas {
  constructor() {
    this.sheet = h("div.sheet");
    this.tools = h("div.tools");
    const button = (label, title, onclick) => h("button", { title, "aria-label": title, onclick }, label);
    const zoom = h(
      "div.zoom.switch",
      button("−", "Zoom out", () => this.zoom(1 / 1.3)),
      button("+", "Zoom in", () => this.zoom(1.3)),
      button("Fit", "Show all of it", () => this.fit(0)),
    );
    this.element = h("div.canvas", this.sheet, this.tools, zoom);
    this.view = { x: 0, y: 0, scale: 1 };
    this.element.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.element.onpointerdown = (event) => this.drag(event);
    this.element.ondragstart = () => false;
    this.sheet.addEventListener("focusin", (event) => event.target.matches(":focus-visible") && this.reveal(event.target));
  }

  /** The view is kept while `key` stays the same. */
  show(key, size, content) {
    const isNew = key !== this.key;
    Object.assign(this, { key, size });
    Object.assign(fill(this.sheet, content).style, placed([0, 0], size));
    if (isNew) this.fit(LEGIBLE);
    const chosen = this.sheet.querySelector(".row.chosen") ?? this.sheet.querySelector(".chosen");
    if (chosen) this.reveal(chosen);
  }

  fit(smallest) {
    const room = [this.element.clientWidth - 2 * MARGIN, this.element.clientHeight - 2 * MARGIN - TOOLBAR];
    const scale = Math.max(smallest, Math.min(1.1, room[0] / this.size[0], room[1] / this.size[1]));
    const [spareX, spareY] = room.map((length, axis) => (length - this.size[axis] * scale) / 2);
    this.move(MARGIN + (this.isTopDown ? spareX : Math.max(spareX, 0)), MARGIN + TOOLBAR + (this.isTopDown ? Math.max(spareY, 0) : spareY), scale);
  }

  reveal(element) {
    const inner = element.getBoundingClientRect();
    const outer = this.element.getBoundingClientRect();
    const shift = (low, high) =>
      inner[low] >= outer[low] && inner[high] <= outer[high] ? 0 : (outer[low] + outer[high] - inner[low] - inner[high]) / 2;
    this.move(this.view.x + shift("left", "right"), this.view.y + shift("top", "bottom"));
  }

  move(x, y, scale = this.view.scale) {
    this.view = { x, y, scale };
    this.sheet.style.transform = `translate(${Math.round(x)}px, ${Math.round(y)}px) scale(${scale})`;
  }

  zoom(factor, atX = this.element.clientWidth / 2, atY = this.element.clientHeight / 2) {
    const { x, y, scale } = this.view;
    const step = Math.min(2.5, Math.max(Math.min(scale, 0.02), scale * factor)) / scale;
    this.move(atX - (atX - x) * step, atY - (atY - y) * step, scale * step);
  }

  wheel(event) {
    event.preventDefault();
    const { left, top } = this.element.getBoundingClientRect();
    if (event.ctrlKey || event.metaKey) {
      this.zoom(Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 120), event.clientX - left, event.clientY - top);
    } else this.move(this.view.x - event.deltaX, this.view.y - event.deltaY);
  }

  drag(start) {
    if (start.button) return;
    const { x, y } = this.view;
    this.element.onpointermove = (event) => {
      const [dx, dy] = [event.clientX - start.clientX, event.clientY - start.clientY];
      if (!event.buttons) this.element.onpointermove = null;
      else if (Math.hypot(dx, dy) > 4) {
        // Once it is captured, letting go over a link is no click on it.
        this.element.setPointerCapture(event.pointerId);
        this.move(x + dx, y + dy);
      }
    };
  }
}

/** The path of a route that Graphviz gave. */
const routed = ([first, ...rest]) => `M${first}C${rest.join(" ")}`;

/** A path that leaves and meets each of the points level, or upright. */
function curve(points, isUpright = false) {
  const steps = points.slice(1).map(([x, y], at) => {
    const [fromX, fromY] = points[at];
    const bend = isUpright ? (y - fromY) / 2 : Math.max(Math.abs(x - fromX) / 2, x < fromX ? 60 : 0);
    return isUpright ? `C${fromX},${fromY + bend} ${x},${y - bend} ${x},${y}` : `C${fromX + bend},${fromY} ${x - bend},${y} ${x},${y}`;
  });
  return `M${points[0]}${steps.join("")}`;
}

const arrowRight = ([x, y]) => `M${x - 6},${y - 3.5}l5,3.5l-5,3.5`;
const arrowDown = ([x, y]) => `M${x - 3.5},${y - 6}l3.5,5l3.5,-5`;

