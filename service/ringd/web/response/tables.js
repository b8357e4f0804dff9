// A response's figures: the parameters of ISO 3382, and the resonances.

import { h } from "../ui/dom.js";
import { fixed, si } from "../ui/format.js";

const PARAMETERS = [
  ["t30", "T30", "s", 2, "Reverberation time, from the decay between −5 and −35 dB"],
  ["t20", "T20", "s", 2, "Reverberation time, from the decay between −5 and −25 dB"],
  ["edt", "EDT", "s", 2, "Early decay time"],
  ["c50", "C50", "dB", 1, "Clarity for speech"],
  ["c80", "C80", "dB", 1, "Clarity for music"],
  ["d50", "D50", "", 2, "Share of the energy in the first 50 ms"],
  ["level", "Level", "dB", 1, "Over the free field at 1 m"],
];

export function parametersTable({ bands, items }, receiver) {
  const item = items.find((each) => each.receiver === receiver);
  const row = ([key, name, unit, decimals, title]) => [
    h("th", { scope: "row", title }, name, h("small", unit)),
    item[key].map((value) => h("td", fixed(value, decimals))),
  ];
  const columns = bands.map((band) => si(band, "Hz"));
  return table("Octave", columns, PARAMETERS.map(row));
}

export function modesList(modes) {
  if (!modes.length) return h("p.hint", "No resonance stands apart.");
  const rows = modes.map(({ frequency, t60 }) => [h("td", fixed(frequency, 1)), h("td", fixed(t60, 2))]);
  const summary = h("summary", `Resonances, marked on the axis: ${modes.length}`);
  return h("details", summary, h("div.scroller", { tabindex: 0 }, table("Frequency (Hz)", ["T60 (s)"], rows)));
}

function table(corner, columns, rows) {
  const head = [corner, ...columns].map((text) => h("th", { scope: "col" }, text));
  return h(
    "table",
    h("thead", h("tr", head)),
    h(
      "tbody",
      rows.map((cells) => h("tr", cells)),
    ),
  );
}
