// An impulse response's tables: the parameters of ISO 3382, and the resonances.

import figures from "../figures.json" with { type: "json" };
import { h } from "../ui/dom.js";
import { fixed, si } from "../ui/format.js";

export function parametersTable({ bands, items }, receiver) {
  const item = items.find((each) => each.receiver === receiver);
  const row = ({ field, name, unit, decimals, meaning }) => [
    h("th", { scope: "row", title: meaning }, name, h("small", unit)),
    item[field].map((value) => h("td", fixed(value, decimals))),
  ];
  const columns = bands.map((band) => si(band, "Hz"));
  return table("Octave", columns, figures.parameters.filter(({ field }) => item[field]).map(row));
}

export function modesList(modes) {
  if (!modes.length) return h("p.hint", "No resonances could be resolved.");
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
