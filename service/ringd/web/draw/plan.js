// A plane through a room, to scale: its field, its walls, and markers that move by pointer or keyboard.

import { fill, h, keyedList, setText, svg } from "../ui/dom.js";
import { fixed } from "../ui/format.js";
import { axes, clamp, roundUp, scale } from "./axes.js";
import { AXES, axesIn, centreOf, decimalsFor } from "./plane.js";
import { paint } from "./raster.js";

const MARGIN = { left: 54, right: 18, top: 16, bottom: 42 };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };

export class Plan {
  #canvas = h("canvas");
  #figure = svg("svg", { "aria-hidden": "true" });
  #cursor = h("i.cursor");
  #readout = h("output.position");
  #area;
  #handlers;
  #listMarkers;
  #markers = [];
  #walls = [];
  #bounds = null;
  #plane = null;
  #scales = null;
  #pointed = null;

  /** Calls `onPick(point)` on a click or Enter, `onMove(marker, point)` on a drag, and `onDoor(name)` on a door. */
  constructor(label, handlers = {}) {
    const markers = h("div.markers");
    this.#handlers = handlers;
    this.#listMarkers = keyedList(
      markers,
      (marker) => marker.key,
      (marker) => this.#markerButton(marker),
    );
    this.#area = h("div.area", { role: "img", "aria-label": label }, this.#canvas);
    this.element = h("div.plan", this.#area, this.#figure, this.#cursor, markers, this.#readout);
    this.#area.addEventListener("pointermove", (event) => this.#point(this.#under(event)));
    if (handlers.onPick) this.#takePicks(handlers.onPick);
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  setView(bounds, plane) {
    [this.#bounds, this.#plane] = [bounds, plane];
    this.#canvas.width = 0;
    this.#pointed = this.#within(centreOf(bounds).with(AXES.indexOf(plane.axis), plane.position));
    const [across, up] = axesIn(plane).map((axis) => bounds[1][axis] - bounds[0][axis]);
    this.element.style.setProperty("--aspect", clamp(across / up || 1, 0.7, 3));
    this.#draw();
  }

  /** Draws the walls. Each is `{surface, segments, open, door}`. */
  setWalls(walls) {
    this.#walls = walls;
    this.#draw();
  }

  /** Shows the markers. Each is `{key, kind, name, colour, position}`. */
  setMarkers(markers) {
    this.#markers = markers;
    if (this.#scales) this.#listMarkers(markers);
  }

  setField(plane, shading) {
    paint(this.#canvas, plane, shading);
  }

  /** Marks a point for a moment. */
  ripple(point) {
    const ring = h("i.ripple", { onanimationend: () => ring.remove() });
    this.#place(ring, point);
    this.element.append(ring);
  }

  /** Highlights the walls of one surface. Null clears the highlight. */
  highlight(surface) {
    for (const wall of this.#figure.querySelectorAll(".wall")) {
      wall.classList.toggle("lit", wall.dataset.surface === surface);
    }
  }

  #draw() {
    const width = this.element.clientWidth - MARGIN.left - MARGIN.right;
    const height = this.element.clientHeight - MARGIN.top - MARGIN.bottom;
    if (!this.#bounds || width <= 0 || height <= 0) return;
    const domains = axesIn(this.#plane).map((axis) => this.#bounds.map((corner) => corner[axis]));
    const [across, up] = domains.map(([low, high]) => high - low);
    if (!(across > 0 && up > 0)) return;
    const zoom = Math.min(width / across, height / up);
    const [left, top] = [MARGIN.left + (width - zoom * across) / 2, MARGIN.top + (height - zoom * up) / 2];
    const x = scale(domains[0], [left, left + zoom * across]);
    const y = scale(domains[1], [top + zoom * up, top]);
    this.#scales = [x, y];
    this.#area.style.cssText = `left:${left}px; top:${top}px; width:${zoom * across}px; height:${zoom * up}px`;
    const titles = axesIn(this.#plane).map((axis) => `${AXES[axis]} (m)`);
    fill(
      this.#figure,
      axes(x, y, titles),
      this.#walls.map((wall) => this.#wallPath(wall)),
    );
    this.#listMarkers(this.#markers);
    this.#point(this.#pointed);
  }

  #wallPath({ surface, segments, open, door }) {
    const [x, y] = this.#scales;
    const d = segments.map(([a0, b0, a1, b1]) => `M${x(a0)},${y(b0)}L${x(a1)},${y(b1)}`).join("");
    const { onDoor } = this.#handlers;
    const handle = door && onDoor && svg("path.handle", { d, onclick: () => onDoor(surface) }, svg("title", surface));
    const group = svg("g.wall", { "data-surface": surface }, svg("path", { d }), handle);
    group.classList.toggle("open", open);
    group.classList.toggle("door", door);
    return group;
  }

  #takePicks(onPick) {
    Object.assign(this.#area, { tabIndex: 0, role: "application" });
    this.#area.addEventListener("click", (event) => onPick(this.#under(event)));
    this.#area.addEventListener("keydown", (event) => {
      if (event.key in ARROWS) return this.#point(this.#nudged(this.#pointed, event));
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      onPick(this.#pointed);
    });
  }

  #markerButton(marker) {
    const { onMove } = this.#handlers;
    const name = h("span");
    const element = h(`${onMove ? "button" : "div"}.marker.${marker.kind}`, name);
    const move = (point) => {
      this.#point(point, false);
      onMove(marker, point);
    };
    if (onMove) {
      element.addEventListener("pointerdown", (event) => element.setPointerCapture(event.pointerId));
      element.addEventListener("pointermove", (event) => {
        if (element.hasPointerCapture(event.pointerId)) move(this.#under(event, marker.position));
      });
      element.addEventListener("keydown", (event) => event.key in ARROWS && move(this.#nudged(marker.position, event)));
    }
    const update = (latest) => {
      marker = latest;
      setText(name, marker.name);
      element.ariaDescription = `${marker.kind} at ${this.#describe(marker.position)}`;
      element.style.setProperty("--colour", marker.colour);
      this.#place(element, marker.position);
    };
    return { element, update };
  }

  #point(point, withCursor = true) {
    setText(this.#readout, this.#describe(point));
    if (withCursor) this.#place(this.#cursor, (this.#pointed = point));
  }

  #place(element, point) {
    const [left, top] = axesIn(this.#plane).map((axis, index) => `${this.#scales[index](point[axis])}px`);
    Object.assign(element.style, { left, top });
  }

  /** The point under the pointer. Its coordinate normal to the plane is taken from `like`. */
  #under({ clientX, clientY }, like = this.#pointed) {
    const { left, top } = this.element.getBoundingClientRect();
    const [[across, up], [x, y]] = [axesIn(this.#plane), this.#scales];
    return this.#within(like.with(across, x.invert(clientX - left)).with(up, y.invert(clientY - top)));
  }

  /** Where an arrow key takes a point. Shift takes it five times as far. */
  #nudged(point, event) {
    event.preventDefault();
    const [[across, up], [right, above], [low, high]] = [axesIn(this.#plane), ARROWS[event.key], this.#bounds];
    const stride = roundUp((high[across] - low[across]) / 100) * (event.shiftKey ? 5 : 1);
    return this.#within(point.with(across, point[across] + right * stride).with(up, point[up] + above * stride));
  }

  /** Rounds a point, and keeps it at least one rounding step inside the bounds. */
  #within(point) {
    const [[low, high], decimals] = [this.#bounds, decimalsFor(this.#bounds)];
    const inset = 10 ** -decimals;
    return point.map((metres, axis) => Number(clamp(metres, low[axis] + inset, high[axis] - inset).toFixed(decimals)));
  }

  #describe(point) {
    return `${point.map((metres) => fixed(metres, decimalsFor(this.#bounds))).join(", ")} m`;
  }
}
