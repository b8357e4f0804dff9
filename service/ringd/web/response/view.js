// The view of an impulse response: its progress, and then its results.

import { get, getArray, simulationPath } from "../daemon/api.js";
import { Link, hasEnded } from "../daemon/link.js";
import { rowOf } from "../daemon/npy.js";
import { heading } from "../shell/heading.js";
import { card, field, select, warningList } from "../ui/controls.js";
import { fill, h, setText } from "../ui/dom.js";
import { duration } from "../ui/format.js";
import { latestOnly } from "../ui/timing.js";
import { decayChart, impulseChart, spectrumChart } from "./charts.js";
import { downloadsCard, playButton } from "./downloads.js";
import { mapCard } from "./map.js";
import { modesList, parametersTable } from "./tables.js";

export function responseView(info, signal) {
  const link = new Link(info, signal);
  const tools = h("div.row");
  const body = h("div.stack", progressCard(link));
  let shown = false;
  function showWhenDone({ state }) {
    if (state !== "completed" || shown) return;
    shown = true;
    const maps = info.shape ? info.maps : []; // rays give no map of tones
    showResults({ ...info, ...link.info, maps }, tools, body, signal);
  }
  link.on("state", showWhenDone);
  showWhenDone(info);
  return h("div.view", heading(link, tools), body);
}

function progressCard(link) {
  const { dt, step: first } = link.info;
  const began = performance.now();
  const [bar, text] = [h("progress", { "aria-label": "Progress" }), h("p.hint")];
  let progress = link.info.progress;
  function describe() {
    if (link.info.state === "completed") return "Analysing…";
    if (hasEnded(link.info) || link.info.state === "idle")
      return "It was stopped before its end, so it has no results.";
    if (link.info.rays) return `${Math.floor(100 * progress)}% done`;
    const left = (((performance.now() - began) / 1000) * (link.end - link.step)) / (link.step - first);
    const done = `${duration(link.step * dt)} of ${duration(link.end * dt)} simulated`;
    return link.step > first ? `${done}, and about ${duration(Math.ceil(left))} to go` : done;
  }
  function show(event) {
    progress = event.progress ?? progress;
    bar.value = link.info.rays ? progress : link.step / (link.end || 1);
    setText(text, describe());
  }
  for (const type of ["state", "progress"]) link.on(type, show);
  show(link.info);
  return card("Computing the response", null, bar, text, warningList(link.info.warnings));
}

async function showResults(info, tools, body, signal) {
  const read = (rest, query) => get(simulationPath(info.id, rest), { query, signal });
  const [acoustics, places] = await Promise.all([read("/acoustics"), read("/places")]);
  const [parameters, modes] = [h("div.scroller", { tabindex: 0 }), h("p.hint", "Looking for resonances…")];
  const [decay, spectrum, impulse] = [decayChart(), spectrumChart(info), impulseChart(info)];
  let receiver = info.receivers[0];

  const showReceiver = latestOnly(async () => {
    const query = { receiver };
    fill(parameters, parametersTable(acoustics, receiver));
    const samples = { query: { ...query, sample_rate: impulse.rate }, signal };
    await Promise.all([
      read("/decay", query).then(decay.show),
      read("/spectrum", query).then(spectrum.show),
      getArray(simulationPath(info.id, "/response"), samples).then((channels) => impulse.show(rowOf(channels, 0))),
    ]);
  });

  const perReceiver = [
    card("Parameters", null, parameters, warningList([...info.warnings, ...acoustics.warnings])),
    card("Decay", decay.key, decay.element),
    card("Spectrum", null, spectrum.element, info.shape ? modes : []),
    card(
      "Impulse response",
      playButton(info, () => receiver, signal),
      impulse.element,
    ),
  ];
  const maps = info.maps.flatMap((map, number) => (map.frequencies ? [mapCard(info, number, places, signal)] : []));
  const cards = receiver ? [perReceiver.slice(0, 2), maps, perReceiver.slice(2)] : maps;
  fill(body, h("div.results", cards, downloadsCard(info)));
  if (!receiver) return;
  const options = info.receivers.map((name) => [name, name]);
  fill(
    tools,
    field(
      "Receiver",
      select("Receiver", options, receiver, (name) => showReceiver((receiver = name))),
    ),
  );
  await showReceiver();
  if (!info.shape) return;
  const { items } = await read("/modes");
  spectrum.mark(items.map(({ frequency }) => frequency));
  modes.replaceWith(modesList(items));
}
