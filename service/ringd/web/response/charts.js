// The charts of a response, or of two. Each card's `show()` draws the receiver that its `sides` have.

import { getArray, simulationPath } from "../daemon/api.js";
import { rowOf } from "../daemon/npy.js";
import { Chart } from "../draw/chart.js";
import { seriesColour } from "../draw/colours.js";
import figures from "../figures.json" with { type: "json" };
import { card, select } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { si } from "../ui/format.js";
import { peakOf } from "../ui/sounds.js";
import { bandsOf, modesList, parameterOf, valueIn } from "./tables.js";

const SMOOTHING = 24; // a full-band spectrum is averaged over this part of an octave

const seriesOf = ({ letter, colour }, values, positions) => ({ name: letter, colour, values, positions });
const longest = (sides) => Math.max(...sides.map(({ info }) => info.duration));
const readAll = (sides, route) => Promise.all(sides.map(({ read, receiver }) => read(route, { receiver })));

/** The card of one parameter against frequency. */
export function bandsCard(sides) {
  const [chart, bands] = [new Chart("A parameter by octave band"), bandsOf(sides)];
  const known = figures.parameters.filter(({ field }) =>
    sides.some(({ acoustics }) => acoustics.items.some((item) => item[field])),
  );
  const list = select(
    "Parameter to chart",
    known.map(({ field, name }) => [field, name]),
    "t30",
    show,
  );
  function show() {
    const { field, name, unit } = parameterOf(list.value);
    const series = sides.map((side) =>
      seriesOf(
        side,
        bands.map((band) => valueIn(side, field, band)),
      ),
    );
    if (sides.length === 1 && ["edt", "t20", "t30"].includes(field)) {
      series.push({ name: "Eyring", colour: "var(--muted)", dashed: true, values: sides[0].acoustics.eyring });
    }
    const values = series.flatMap((each) => each.values).filter(Number.isFinite);
    const [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 1];
    chart.show({
      x: { domain: [bands[0] / 1.3, bands.at(-1) * 1.3], title: "Octave (Hz)", logarithmic: true, ticks: bands },
      y: {
        domain: unit === "dB" ? [low - 2, high + 2] : [0, 1.1 * high || 1],
        title: unit ? `${name} (${unit})` : name,
      },
      positions: bands,
      series,
    });
  }
  const element = card("By octave", h("div.row", chart.key, list), chart.element);
  return Object.assign(element, { hidden: bands.length < 2, show: () => element.hidden || show() });
}

/** The card of decay curves: those of every octave, or in a comparison each side's for one octave. */
export function decayCard(sides) {
  const [chart, bands] = [new Chart("Decay curves by octave band"), bandsOf(sides)];
  const options = bands.map((band) => [String(band), si(band, "Hz")]);
  const list =
    sides.length > 1 && select("Octave of the decay", options, String(bands.findLast((band) => band <= 500)), draw);
  let decays = [];
  function draw() {
    const curve = ({ bands, times, items: [{ levels }] }, index) =>
      seriesOf(sides[index], levels[bands.indexOf(+list.value)] ?? [], times);
    const byBand = (values, index) => ({ name: si(bands[index], "Hz"), colour: seriesColour(index), values });
    chart.show({
      x: { domain: [0, longest(sides)], title: "Time (s)" },
      y: { domain: [-figures.decay.range_db, 0], title: "Energy to come (dB)" },
      positions: decays[0].times,
      series: list ? decays.map(curve) : decays[0].items[0].levels.map(byBand),
    });
  }
  const show = async () => draw((decays = await readAll(sides, "/decay")));
  return Object.assign(card("Decay", h("div.row", chart.key, list), chart.element), { show });
}

/** The card of level against frequency. A single response's resonances are marked and listed. */
export function spectrumCard(sides) {
  const { range_db, top_step_db, lowest_hz } = figures.spectrum;
  const highest = Math.max(...sides.map(({ info }) => info.bandwidth ?? info.max_frequency));
  const smoothed = sides.some(({ info }) => info.rays);
  const [chart, modes] = [new Chart("Spectrum"), h("div")];
  const x = { domain: [Math.min(lowest_hz, highest / 4), highest], title: "Frequency (Hz)", logarithmic: true };
  let [data, marks] = [null, null];
  async function show() {
    const series = (await readAll(sides, "/spectrum")).map(({ frequencies, items: [{ level }] }, index) =>
      seriesOf(sides[index], ...(smoothed ? smooth(level, frequencies) : [level, frequencies])),
    );
    const shown = series.flatMap(({ values, positions }) =>
      values.filter((value, index) => value !== null && positions[index] >= x.domain[0]),
    );
    const top = top_step_db * Math.ceil(shown.reduce((most, value) => Math.max(most, value), -200) / top_step_db);
    data = {
      x,
      y: { domain: [top - range_db, top], title: "Level re 1 m (dB)" },
      positions: series[0].positions,
      series,
    };
    chart.show({ ...data, marks: marks ?? [] });
    if (!marks && sides.length === 1 && sides[0].info.shape) markModes();
  }
  async function markModes() {
    marks = [];
    fill(modes, h("p.hint", "Looking for resonances…"));
    const { items } = await sides[0].read("/modes");
    chart.show({ ...data, marks: (marks = items.map(({ frequency }) => frequency)) });
    fill(modes, modesList(items));
  }
  const tools = h("div.row", smoothed && h("span.hint", `Smoothed to 1/${SMOOTHING} octave`), chart.key);
  return Object.assign(card("Spectrum", tools, chart.element, modes), { show });
}

/** Averages the energy in narrow bands, and returns their levels and their mean frequencies. */
function smooth(levels, frequencies) {
  const bands = Map.groupBy(frequencies.keys(), (index) => Math.round(SMOOTHING * Math.log2(frequencies[index])));
  const means = (valueAt) =>
    [...bands.values()].map((band) => band.reduce((sum, index) => sum + valueAt(index), 0) / band.length);
  const energies = means((index) => 10 ** ((levels[index] ?? -Infinity) / 10));
  return [energies.map((energy) => (energy ? 10 * Math.log10(energy) : null)), means((index) => frequencies[index])];
}

/** The card of the waveform. In a comparison, both are on one scale. */
export function impulseCard(sides, signal) {
  const chart = new Chart("Impulse response");
  const rate = Math.ceil(
    Math.max(...sides.map(({ info }) => (info.rays ? 2.4 * info.bandwidth : 8 * info.max_frequency))),
  );
  async function read({ info, receiver }) {
    const query = { receiver, sample_rate: rate };
    return rowOf(await getArray(simulationPath(info.id, "/response"), { query, signal }), 0).values;
  }
  async function show() {
    const rows = await Promise.all(sides.map(read));
    const peak = Math.max(...rows.map(peakOf)) || 1;
    chart.show({
      x: { domain: [0, longest(sides)], title: "Time (s)" },
      y: { domain: [-1, 1], title: "Share of the peak" },
      positions: Array.from({ length: Math.max(...rows.map((row) => row.length)) }, (_, index) => index / rate),
      series: rows.map((row, index) =>
        seriesOf(
          sides[index],
          row.map((value) => value / peak),
        ),
      ),
    });
  }
  return Object.assign(card("Impulse response", chart.key, chart.element), { show });
}
