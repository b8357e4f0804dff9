// A response's charts. Each has an `element`, and a `show` that takes the daemon's data for one receiver.

import { rowOf } from "../daemon/npy.js";
import { Chart } from "../draw/chart.js";
import { seriesColour } from "../draw/colours.js";
import figures from "../figures.json" with { type: "json" };
import { si } from "../ui/format.js";

export function decayChart() {
  const chart = new Chart("Decay curves by octave band");
  const show = ({ bands, times, items: [{ levels }] }) =>
    chart.show({
      x: { domain: [0, times.at(-1)], title: "Time (s)" },
      y: { domain: [-figures.decay.range_db, 0], title: "Energy to come (dB)" },
      positions: times,
      series: bands.map((band, index) => ({
        name: si(band, "Hz"),
        colour: seriesColour(index),
        values: levels[index],
      })),
    });
  return { element: chart.element, key: chart.key, show };
}

/** The chart of level against frequency. `mark(frequencies)` flags the resonances. */
export function spectrumChart({ max_frequency, bandwidth }) {
  const { range_db, top_step_db, lowest_hz } = figures.spectrum;
  const highest = bandwidth ?? max_frequency;
  const chart = new Chart("Spectrum");
  const x = {
    domain: [Math.min(lowest_hz, highest / 4), highest],
    title: "Frequency (Hz)",
    logarithmic: true,
  };
  let data = { x };
  const update = (changes) => chart.show((data = { ...data, ...changes }));
  function show({ frequencies, items: [{ level }] }) {
    const shown = level.filter((value, index) => value !== null && frequencies[index] >= x.domain[0]);
    const top = top_step_db * Math.ceil(shown.reduce((most, value) => Math.max(most, value), -200) / top_step_db);
    const y = { domain: [top - range_db, top], title: "Level re 1 m (dB)" };
    update({ y, positions: frequencies, series: [{ colour: seriesColour(0), values: level }] });
  }
  return { element: chart.element, show, mark: (marks) => update({ marks }) };
}

/** The chart of the impulse response. `show` takes samples at `rate`. */
export function impulseChart({ max_frequency, bandwidth, rays, duration }) {
  const chart = new Chart("Impulse response");
  const rate = Math.ceil(rays ? 2.4 * bandwidth : 8 * max_frequency);
  function show(channels) {
    const { values } = rowOf(channels, 0);
    const peak = values.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;
    chart.show({
      x: { domain: [0, duration], title: "Time (s)" },
      y: { domain: [-1, 1], title: "Share of the peak" },
      positions: Array.from(values, (_, index) => index / rate),
      series: [{ colour: seriesColour(0), values: values.map((value) => value / peak) }],
    });
  }
  return { element: chart.element, show, rate };
}
