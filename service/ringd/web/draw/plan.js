// A plane through a room, to scale: its field, its walls and objects, and markers that move by pointer or keyboard.

import { fill, h, keyedList, setText, svg } from "../ui/dom.js";
import { fixed } from "../ui/format.js";
import { axes, clamp, roundUp, scale } from "./axes.js";
import { facesOf } from "./objects.js";
import { AXES, axesIn, centreOf, decimalsFor, viewOf } from "./plane.js";
import { oriented, paint } from "./raster.js";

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
  #objects = [];
  #reading = null;
  #view = null;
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

  /** Shows a plane through a room whose top is along the axis `up`. */
  setView(bounds, plane, up) {
    [this.#bounds, this.#plane, this.#view] = [bounds, plane, viewOf(plane, up)];
    this.#canvas.width = 0;
    const position = Number(plane.position.toFixed(decimalsFor(bounds)));
    this.#pointed = this.#within(centreOf(bounds).with(AXES.indexOf(plane.axis), position));
    const [width, height] = this.#view.map(([axis]) => bounds[1][axis] - bounds[0][axis]);
    this.element.style.setProperty("--aspect", clamp(width / height || 1, 0.7, 3));
    this.#draw();
  }

  /** Draws a request's `objects`, as they look from in front of the plane. */
  setObjects(objects) {
    this.#objects = objects;
    this.#draw();
  }

  /** Draws the walls. Each is `{surface, segments, open, door}`. */
  setWalls(walls) {
    this.#walls = walls;
    this.#draw();
  }

  /** Shows the markers. Each is `{key, kind, name, colour, position}`, and may have a `facing`. */
  setMarkers(markers) {
    this.#markers = markers;
    if (this.#scales) this.#listMarkers(markers);
  }

  /** Paints a plane of values that spans `extent`. With `shading.read(value)`, pointing at a value shows it. */
  setField(field, shading, extent = this.#bounds) {
    paint(this.#canvas, oriented(field, this.#view), shading);
    const [[low, high], [from, to]] = [this.#bounds, extent];
    const [[left, width], [bottom, height]] = this.#view.map(([axis, sign]) =>
      [sign > 0 ? from[axis] - low[axis] : high[axis] - to[axis], to[axis] - from[axis]].map(
        (metres) => `${(100 * metres) / (high[axis] - low[axis])}%`,
      ),
    );
    Object.assign(this.#canvas.style, { left, width, bottom, height });
    this.#canvas.classList.toggle("tiled", Boolean(shading.tiled));
    this.#reading = shading.read && ((point) => shading.read(valueAt(field, extent, axesIn(this.#plane), point)));
  }

  /** Marks a point for a moment. */
  ripple(point) {
    const ring = h("i.ripple", { onanimationend: () => ring.remove() });
    this.#place(ring, point);
    this.element.append(ring);
  }

  /** Highlights the walls of one surface. Null clears the highlight. */
  highlight(surface) {
    for (const wall of this.#figure.querySelectorAll(".wall, .body")) {
      wall.classList.toggle("lit", wall.dataset.surface === surface);
    }
  }

  #draw() {
    const width = this.element.clientWidth - MARGIN.left - MARGIN.right;
    const height = this.element.clientHeight - MARGIN.top - MARGIN.bottom;
    if (!this.#bounds || width <= 0 || height <= 0) return;
    const domains = this.#view.map(([axis, sign]) =>
      (sign > 0 ? this.#bounds : this.#bounds.toReversed()).map((corner) => corner[axis]),
    );
    const [across, up] = domains.map(([start, end]) => Math.abs(end - start));
    if (!(across > 0 && up > 0)) return;
    const zoom = Math.min(width / across, height / up);
    const [left, top] = [MARGIN.left + (width - zoom * across) / 2, MARGIN.top + (height - zoom * up) / 2];
    const x = scale(domains[0], [left, left + zoom * across]);
    const y = scale(domains[1], [top + zoom * up, top]);
    this.#scales = [x, y];
    this.#area.style.cssText = `left:${left}px; top:${top}px; width:${zoom * across}px; height:${zoom * up}px`;
    const titles = this.#view.map(([axis]) => `${AXES[axis]} (m)`);
    fill(
      this.#figure,
      axes(x, y, titles),
      this.#objects.map((object) => this.#objectPaths(object)),
      this.#walls.map((wall) => this.#wallPath(wall)),
    );
    this.#listMarkers(this.#markers);
    this.#point(this.#pointed);
  }

  #wallPath({ surface, segments, open, door }) {
    const [first, second] = axesIn(this.#plane);
    const pixel = (a, b) => this.#pixel({ [first]: a, [second]: b });
    const d = segments.map(([a0, b0, a1, b1]) => `M${pixel(a0, b0)}L${pixel(a1, b1)}`).join("");
    const { onDoor } = this.#handlers;
    const handle = door && onDoor && svg("path.handle", { d, onclick: () => onDoor(surface) }, svg("title", surface));
    const group = svg("g.wall", { "data-surface": surface }, svg("path", { d }), handle);
    group.classList.toggle("open", open);
    group.classList.toggle("door", door);
    return group;
  }

  #objectPaths(object) {
    const path = (corners) => svg("path", { d: `M${corners.map((corner) => this.#pixel(corner)).join("L")}Z` });
    return svg("g.body", { "data-surface": object.name }, facesOf(object).map(path));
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
    const onMove = marker.place && this.#handlers.onMove;
    const [name, nose] = [h("span"), h("i.nose")];
    const element = h(`${onMove ? "button" : "div"}.marker.${marker.kind}`, nose, name);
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
      const [right, above] = this.#view.map(([axis, sign]) => sign * (marker.facing?.[axis] ?? 0));
      nose.hidden = !right && !above;
      nose.style.rotate = `${Math.atan2(-above, right)}rad`;
    };
    return { element, update };
  }

  #point(point, withCursor = true) {
    setText(this.#readout, [this.#reading?.(point), this.#describe(point)].filter(Boolean).join(" at "));
    if (withCursor) this.#place(this.#cursor, (this.#pointed = point));
  }

  #pixel(point) {
    return this.#view.map(([axis], index) => this.#scales[index](point[axis]));
  }

  /** Puts an element at a point. One outside the room goes to its edge, where it can still be reached. */
  #place(element, point) {
    const [low, high] = this.#bounds;
    const [left, top] = this.#pixel(point.map((metres, axis) => clamp(metres, low[axis], high[axis])));
    Object.assign(element.style, { left: `${left}px`, top: `${top}px` });
  }

  /** The point under the pointer. Its coordinate normal to the plane is taken from `like`. */
  #under({ clientX, clientY }, like = this.#pointed) {
    const { left, top } = this.element.getBoundingClientRect();
    const [[[across], [up]], [x, y]] = [this.#view, this.#scales];
    return this.#within(like.with(across, x.invert(clientX - left)).with(up, y.invert(clientY - top)));
  }

  /** Where an arrow key takes a point. Shift takes it five times as far. */
  #nudged(point, event) {
    event.preventDefault();
    const [[[across]], [low, high], moved] = [this.#view, this.#bounds, [...point]];
    const stride = roundUp((high[across] - low[across]) / 100) * (event.shiftKey ? 5 : 1);
    this.#view.forEach(([axis, sign], index) => (moved[axis] += sign * ARROWS[event.key][index] * stride));
    return this.#within(moved);
  }

  /** Rounds a point's two coordinates in the plane, and keeps them at least one rounding step inside the bounds. */
  #within(point) {
    const [[low, high], decimals] = [this.#bounds, decimalsFor(this.#bounds)];
    const inset = 10 ** -decimals;
    const rounded = (metres, axis) => Number(clamp(metres, low[axis] + inset, high[axis] - inset).toFixed(decimals));
    return point.map((metres, axis) => (AXES[axis] === this.#plane.axis ? metres : rounded(metres, axis)));
  }

  #describe(point) {
    return `${point.map((metres) => fixed(metres, decimalsFor(this.#bounds))).join(", ")} m`;
  }
}

function valueAt({ shape, values }, [low, high], axes, point) {
  const [i, j] = axes.map((axis, n) => Math.floor((shape[n] * (point[axis] - low[axis])) / (high[axis] - low[axis])));
  return j < shape[1] ? values[i * shape[1] + j] : NaN;
}
