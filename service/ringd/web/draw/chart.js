// A line chart, which shows the values under the pointer.

import { fill, h, svg } from "../ui/dom.js";
import { significant } from "../ui/format.js";
import { axes, clamp, scale } from "./axes.js";
import { key, swatch } from "./legend.js";

const MARGIN = { left: 52, right: 14, top: 10, bottom: 40 };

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
   * `x` and `y` are `{domain, title, logarithmic}`. Each of the `series` is `{name, colour, values}`, with a value
   * or null for each of the rising `positions`. `marks` are positions to flag on the axis.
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
      axes(x, y, [across.title, up.title]),
      svg(
        "svg", // a nested svg clips its content
        { ...box, viewBox: Object.values(box).join(" ") },
        svg("path.marks", { d: marks.map((mark) => `M${x(mark)},${y.range[0]}v-9`).join("") }),
        series.map(({ colour, values }) => svg("path.series", { stroke: colour, d: line(positions, values, x, y) })),
      ),
    );
  }

  #read(event) {
    if (!this.#x || !this.#data.positions.length) return;
    const { positions, series, x, y } = this.#data;
    const pixel = clamp(event.clientX - this.#figure.getBoundingClientRect().left, ...this.#x.range);
    const wanted = this.#x.invert(pixel);
    const index = Math.max(
      positions.findLastIndex((position) => position <= wanted),
      0,
    );
    const rows = series.map(({ colour, values }) =>
      h("div", swatch(colour), `${values[index] == null ? "–" : significant(values[index])} ${unitOf(y)}`),
    );
    fill(this.#readout, h("div", h("b", `${significant(positions[index], 4)} ${unitOf(x)}`), rows));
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
