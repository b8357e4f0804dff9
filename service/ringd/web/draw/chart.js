// A line chart, which shows the values under the pointer.

import { fill, h, svg } from "../ui/dom.js";
import { significant } from "../ui/format.js";
import { axes, clamp, scale } from "./axes.js";
import { key, swatch } from "./legend.js";

const MARGIN = { left: 66, right: 14, top: 10, bottom: 40 };

export class Chart {
  key = key();
  #figure;
  #readout = h("div.readout", { hidden: true });
  #names = "";
  #data = null;
  #x = null;

  constructor(label) {
    this.#figure = svg("svg", { role: "img", "aria-label": label });
    const pointer = {
      onpointermove: (event) => this.#read(event),
      onpointerleave: () => (this.#readout.hidden = true),
    };
    this.element = h("div.chart", pointer, this.#figure, this.#readout);
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  /**
   * Draws the chart.
   * `x` and `y` are `{domain, title, logarithmic, ticks}`. Each of the `series` is `{name, colour, values, dashed}`,
   * with a value or null for each of the rising `positions`, which may be its own. `marks` are positions to flag on the axis.
   */
  show(data) {
    const named = data.series.filter(({ name }) => name);
    const names = JSON.stringify(named.map(({ name }) => name));
    if (names !== this.#names) this.key.set(named);
    [this.#data, this.#names] = [data, names];
    this.#draw();
  }

  #draw() {
    const { width, height } = this.#figure.getBoundingClientRect();
    if (!this.#data || width <= MARGIN.left + MARGIN.right) return;
    const { x: across, y: up, positions, series, marks = [] } = this.#data;
    const x = (this.#x = scale(across.domain, [MARGIN.left, width - MARGIN.right], across.logarithmic));
    const y = scale(up.domain, [height - MARGIN.bottom, MARGIN.top]);
    const box = { x: MARGIN.left, y: MARGIN.top, width: x.range[1] - MARGIN.left, height: y.range[0] - MARGIN.top };
    fill(
      this.#figure,
      axes(x, y, [across.title, up.title], across.ticks),
      svg(
        "svg", // a nested svg clips its content
        { ...box, viewBox: Object.values(box).join(" ") },
        svg("path.marks", { d: marks.map((mark) => `M${x(mark)},${y.range[0]}v-9`).join("") }),
        series.map((each) => {
          const d = line(each.positions ?? positions, each.values, x, y);
          return svg(each.dashed ? "path.series.dashed" : "path.series", { stroke: each.colour, d });
        }),
      ),
    );
  }

  #read(event) {
    if (!this.#x || !this.#data.positions.length) return;
    const { positions, series, x, y } = this.#data;
    const pixel = clamp(event.clientX - this.#figure.getBoundingClientRect().left, ...this.#x.range);
    const wanted = this.#x.invert(pixel);
    const nearest = (list) => {
      const below = Math.max(
        list.findLastIndex((position) => position <= wanted),
        0,
      );
      return list[below + 1] - wanted < wanted - list[below] ? below + 1 : below;
    };
    const rows = series.map((each) => {
      const value = each.values[nearest(each.positions ?? positions)];
      return h("div", swatch(each.colour), `${value == null ? "–" : significant(value)} ${unitOf(y)}`);
    });
    fill(this.#readout, h("div", h("b", `${significant(positions[nearest(positions)], 4)} ${unitOf(x)}`), rows));
    this.#readout.hidden = false;
    this.#readout.style.left = `${pixel}px`;
    this.#readout.classList.toggle("leftward", pixel > this.#x.range[1] - 120);
  }
}

const unitOf = (axis) => axis.title.match(/\((.*)\)$/)?.[1] ?? "";

/** A path through the points. In each column of pixels, only the lowest and the highest are drawn. */
function line(positions, values, x, y) {
  let [path, pen, column] = ["", "M", null];
  const flush = () => {
    if (!column) return;
    const ends = column.low === column.high ? [column.low] : [column.low, column.high];
    if (column.falling) ends.reverse();
    path += pen + ends.map((value) => `${column.x.toFixed(1)},${clamp(y(value), -1e4, 1e4).toFixed(1)}`).join("L");
    [pen, column] = ["L", null];
  };
  positions.forEach((position, index) => {
    const [pixel, value] = [x(position), values[index]];
    const known = Number.isFinite(value) && Number.isFinite(pixel);
    if (!known || pixel - column?.x >= 1) flush();
    if (!known) pen = "M";
    else if (!column) column = { x: pixel, low: value, high: value };
    else if (value < column.low) Object.assign(column, { low: value, falling: true });
    else if (value > column.high) Object.assign(column, { high: value, falling: false });
  });
  flush();
  return path;
}
