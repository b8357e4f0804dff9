// Scrolling charts of the receivers' pressure and of the room's energy.

import { roundUp } from "../draw/axes.js";
import { Chart } from "../draw/chart.js";
import { SOURCE, seriesColour } from "../draw/colours.js";
import figures from "../figures.json" with { type: "json" };
import { card } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { latestOnly } from "../ui/timing.js";

const MAX_TRACES = 8;
const MAX_POINTS = 4000;
const REDRAW_MILLISECONDS = 80;
const ENERGY_MILLISECONDS = 25;

/** Rows of values against time. `trim` drops those that have scrolled out of sight. */
class History {
  times = [];

  constructor(count) {
    this.rows = Array.from({ length: count }, () => []);
  }

  add(time, valueOf) {
    this.times.push(time);
    this.rows.forEach((row, index) => row.push(valueOf(index)));
  }

  trim(span) {
    const now = this.times.at(-1);
    const gone = Math.max(this.times.findIndex((time) => time >= now - span) - 1, 0);
    for (const list of [this.times, ...this.rows]) list.splice(0, gone);
  }

  /** A chart's `x` and `positions`, with the present at the right. */
  timeline(span) {
    const [unit, factor] = span < 1 ? ["ms", 1000] : ["s", 1];
    const now = this.times.at(-1);
    const positions = this.times.map((time) => (time - now) * factor);
    return { x: { domain: [-span * factor, 0], title: `Time (${unit})` }, positions };
  }
}

export class Traces {
  span = 2; // simulated seconds on show
  #info;
  #rows; // the first channel of each receiver that is traced
  #pressures;
  #energies = new History(1);
  #charts = [new Chart("Pressure at the receivers"), new Chart("Energy in the room")];
  #timer = null;

  constructor(link) {
    const [pressure, energy] = this.#charts;
    this.#info = link.info;
    const rowOf = (name) => link.info.channels.findIndex(({ receiver }) => receiver === name);
    this.#rows = link.info.receivers.slice(0, MAX_TRACES).map(rowOf);
    this.#pressures = new History(this.#rows.length);
    this.element = h(
      "div.pair",
      card("Receivers", pressure.key, pressure.element),
      card("Energy", null, energy.element),
    );
    link.on("samples", (event) => this.#takeSamples(event));
    link.on("progress", (event) => this.#takeEnergy(event));
    // Periodic progress alone would be far too sparse in slow motion.
    link.on(
      "slice",
      latestOnly(async () => this.#takeEnergy(await link.send({ type: "get_progress" })), ENERGY_MILLISECONDS),
    );
    this.#draw();
  }

  #takeSamples({ start, offset, sample_rate, array: { shape, values } }) {
    const stride = Math.ceil(
      Math.min((this.span * sample_rate) / MAX_POINTS, sample_rate / this.#info.max_frequency / 4),
    );
    for (let index = (stride - (offset % stride)) % stride; index < shape[1]; index += stride) {
      const time = start * this.#info.dt + (offset + index) / sample_rate;
      this.#pressures.add(time, (receiver) => values[this.#rows[receiver] * shape[1] + index]);
    }
    this.#drawSoon();
  }

  #takeEnergy({ step, energy }) {
    this.#energies.add(step * this.#info.dt, () => (energy > 0 ? 10 * Math.log10(energy) : null));
    this.#drawSoon();
  }

  #drawSoon() {
    this.#timer ??= setTimeout(() => this.#draw(), REDRAW_MILLISECONDS);
  }

  #draw() {
    this.#timer = null;
    const [pressures, energies] = [this.#pressures, this.#energies];
    for (const history of [pressures, energies]) history.trim(this.span);
    const reach = roundUp(Math.max(...pressures.rows.map((row) => largest(row, Math.abs, 0.01)), 0.01));
    const top = 10 * Math.ceil(largest(energies.rows[0], Number, -40) / 10 + 0.2);
    this.#charts[0].show({
      ...pressures.timeline(this.span),
      y: { domain: [-reach, reach], title: "Pressure (Pa)" },
      series: pressures.rows.map((values, row) => ({
        name: this.#info.receivers[row],
        colour: seriesColour(row),
        values,
      })),
    });
    this.#charts[1].show({
      ...energies.timeline(this.span),
      y: { domain: [top - figures.decay.range_db, top], title: "Energy (dB)" },
      series: [{ colour: SOURCE, values: energies.rows[0] }],
    });
  }
}

const largest = (values, measure, least) =>
  values.reduce((most, value) => (Number.isFinite(value) ? Math.max(most, measure(value)) : most), least);
