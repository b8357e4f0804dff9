// Downloads an impulse response's files, and plays it.

import { getArray, request, simulationPath } from "../daemon/api.js";
import { rowOf } from "../daemon/npy.js";
import { card } from "../ui/controls.js";
import { h } from "../ui/dom.js";

const KEEP_MILLISECONDS = 60_000; // how long the browser has to save a file
const RATE = 48_000;
const PEAK = 0.7;

const FILES = [
  ["Impulse response", "/response", "audio/wav", "response.wav"],
  ["Impulse response", "/response", "application/x-npy", "response.npy"],
  ["Impulse response", "/response", "application/x-sofa", "response.sofa"],
  ["Parameters", "/acoustics", "application/json", "acoustics.json"],
  ["Decay curves", "/decay", "application/json", "decay.json"],
  ["Spectrum", "/spectrum", "text/csv", "spectrum.csv"],
  ["Resonances", "/modes", "application/json", "modes.json"],
];

/** The card of downloads. It uses buttons, because a link cannot carry the token. */
export function downloadsCard({ id, receivers, maps, shape }) {
  const planes = maps.map((_, n) => [`Map ${n + 1}`, `/maps/${n}`, "application/x-npy", `map-${n + 1}.npy`]);
  const files = FILES.filter(([, route]) => shape || route !== "/modes");
  const buttons = [...(receivers.length ? files : []), ...planes].map(([text, route, type, name]) => {
    const onclick = () => save(simulationPath(id, route), type, `ringd-${id}-${name}`);
    return h("button", { onclick }, `${text} `, h("span.tag", name.split(".").at(-1)));
  });
  return card("Downloads", null, h("div.row.wrapping", buttons));
}

async function save(path, type, name) {
  const url = URL.createObjectURL(await (await request(path, { headers: { Accept: type } })).blob());
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), KEEP_MILLISECONDS);
}

/** Plays the response at `receiver()`, normalised to a fixed peak. Of Ambisonics it plays the pressure. */
export function playButton({ id }, receiver, signal) {
  let context = null;
  async function onclick() {
    context ??= new AudioContext();
    const query = { receiver: receiver(), sample_rate: RATE };
    const { shape, values } = await getArray(simulationPath(id, "/response"), { query, signal });
    const peak = values.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;
    const loud = { shape, values: values.map((value) => (value * PEAK) / peak) };
    const buffer = new AudioBuffer({ length: shape[1], numberOfChannels: shape[0] === 2 ? 2 : 1, sampleRate: RATE });
    for (let ear = 0; ear < buffer.numberOfChannels; ear++) buffer.copyToChannel(rowOf(loud, ear).values, ear);
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(context.destination);
    source.start();
  }
  signal.addEventListener("abort", () => context?.close());
  return h("button", { onclick }, "Play");
}
