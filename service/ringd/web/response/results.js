// The cards of one finished response, or of two that are compared.
//
// The cards take `sides`: for each response its `info`, `acoustics` and `places`, its `colour`, and the `receiver` that
// is shown, with that one's `item` of the acoustics. In a comparison, each also has a `letter`.

import { get, simulationPath } from "../daemon/api.js";
import { seriesColour } from "../draw/colours.js";
import { titleOf } from "../shell/heading.js";
import { recall, remember } from "../shell/memory.js";
import { card, field, select, warningList } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { si } from "../ui/format.js";
import { latestOnly } from "../ui/timing.js";
import { getMaterials } from "../ui/walls.js";
import { METHOD_NAMES, plainly } from "../ui/wording.js";
import { bandsCard, decayCard, impulseCard, spectrumCard } from "./charts.js";
import { downloadsCard } from "./downloads.js";
import { listeningCard } from "./listening.js";
import { mapCards } from "./map.js";
import { speechFields, speechQuery } from "./speech.js";
import { materialsCard, parametersCard, sideName, summaryCard } from "./tables.js";

const MEMORY = "results";

export async function results(infos, signal) {
  const materials = await getMaterials(signal);
  const sides = await Promise.all(
    infos.map(async (info, index) => {
      const read = (rest, query) => get(simulationPath(info.id, rest), { query, signal });
      const [acoustics, places] = await Promise.all([read("/acoustics", speechQuery()), read("/places")]);
      places.sources[0].name = "Source";
      return { info, read, acoustics, places, colour: seriesColour(index), letter: infos[1] && "AB"[index] };
    }),
  );
  const names = infos.at(-1).receivers;
  const warnings = sides.flatMap(({ info, acoustics, letter }) =>
    [...info.warnings, ...acoustics.warnings].map((text) => (letter ? `${letter}: ${plainly(text)}` : text)),
  );
  const maps = mapCards(sides, signal);
  const ending = [materialsCard(sides, materials), downloadsCard(sides)];
  if (!infos.every(({ receivers }) => receivers.length)) return h("div.results", maps, ending, warningList(warnings));

  const notes = warningList();
  const list = select(
    "Receiver",
    names.map((name) => [name, name]),
    recall(MEMORY).receiver,
    (receiver) => show(receiver, remember(MEMORY, { receiver })),
  );
  const summary = summaryCard(
    sides,
    field("Receiver", list),
    notes,
    speechFields(() => showSpeech()),
  );
  const [listening, parameters] = [listeningCard(sides, signal), parametersCard(sides)];
  const lower = [bandsCard(sides), decayCard(sides), spectrumCard(sides), impulseCard(sides, signal)];
  function choose(name) {
    for (const side of sides) {
      side.item = side.acoustics.items.find(({ receiver }) => receiver === name) ?? side.acoustics.items[0];
      side.receiver = side.item.receiver;
    }
  }
  const show = latestOnly(async (name) => {
    choose(name);
    notes.set(infos[1] ? differences(sides) : []);
    await Promise.all([summary, listening, parameters, ...lower].map((each) => each.show()));
  });
  const showSpeech = latestOnly(async () => {
    const analyses = await Promise.all(sides.map(({ read }) => read("/acoustics", speechQuery())));
    sides.forEach((side, index) => (side.acoustics = analyses[index]));
    choose(list.value);
    summary.show();
    for (const map of maps) map.showSpeech?.();
  });
  show(list.value);
  const key =
    infos[1] &&
    h(
      "div.sides",
      sides.map((side) => h("a", { href: `#/simulations/${side.info.id}` }, sideName(side), titleOf(side.info))),
    );
  const cautions = warnings.length > 0 && card("Warnings", null, h("div.scroller", warningList(warnings)));
  if (cautions) cautions.classList.add("wide");
  const firstRow = maps[0]?.matches(".wide") ? 1 : 2;
  const cards = [
    summary,
    listening,
    cautions,
    maps.slice(0, firstRow),
    parameters,
    maps.slice(firstRow),
    lower,
    ending,
  ];
  return [key, h("div.results", cards)];
}

/** What differs between two responses, other than their rooms. */
function differences(sides) {
  const at = ({ position }) => `${position.map((metres) => +metres.toFixed(2)).join(", ")} m`;
  const named = (list, { receiver }) => list.find(({ name }) => name === receiver);
  const aspects = {
    "The method": ({ info }) => `“${METHOD_NAMES[info.method]}”`,
    "The top of the waves": ({ info }) => (info.max_frequency ? si(info.max_frequency, "Hz") : "none"),
    "The plane of the maps": ({ info: { maps } }) =>
      maps[0] ? `${maps[0].axis} = ${+maps[0].position.toFixed(2)} m` : "none",
    "The receiver": ({ receiver }) => `“${receiver}”`,
    "The receiver's type": (side) => named(side.info.request.receivers ?? [], side)?.type ?? "omni",
    "The receiver's place": (side) => at(named(side.places.receivers, side)),
    "The source's place": ({ places }) => at(places.sources[0]),
  };
  return Object.entries(aspects).flatMap(([aspect, describe]) => {
    const [a, b] = sides.map(describe);
    return a === b ? [] : `${aspect} differs too: ${a} in A, and ${b} in B.`;
  });
}
