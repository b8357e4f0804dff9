// The tables of a response, or of two: its main figures, the parameters of ISO 3382, its materials and its resonances.

import figures from "../figures.json" with { type: "json" };
import { card } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { fixed, si, signed, significant } from "../ui/format.js";
import { BANDS, absorptionOf, captionOf, describeWall, wallsOf } from "../ui/walls.js";
import { speechCaption } from "./speech.js";

export const STI = {
  field: "sti",
  name: "STI",
  unit: "",
  decimals: 2,
  meaning: "speech transmission index",
};
const RATINGS = [
  [0.75, "excellent"],
  [0.6, "good"],
  [0.45, "fair"],
  [0.3, "poor"],
  [0, "bad"],
];
const MID_BANDS = [500, 1000];
const MAX_MATERIALS = 200;

export const parameterOf = (wanted) => [STI, ...figures.parameters].find(({ field }) => field === wanted);

export const bandsOf = (sides) => [...new Set(sides.flatMap(({ acoustics }) => acoustics.bands))].sort((a, b) => a - b);

export const valueIn = ({ acoustics, item }, field, band) => item[field]?.[acoustics.bands.indexOf(band)] ?? NaN;

export const sideName = ({ letter, colour }) => h("b.letter", { style: { "--colour": colour } }, letter);

/** A figure, or two of them with their difference. */
function compared(sides, values, decimals) {
  if (sides.length === 1) return fixed(values[0], decimals);
  const [a, b] = sides.map(({ colour }, index) =>
    h("span", { style: { color: colour } }, fixed(values[index], decimals)),
  );
  return [a, h("span.arrow", " → "), b, h("span.change", signed(values[1] - values[0], decimals))];
}

/** The card of single figures. They are for mid frequencies, or else for the highest octave that all sides have. */
export function summaryCard(sides, tools, notes, levels) {
  const common = bandsOf(sides).filter((band) => sides.every(({ acoustics }) => acoustics.bands.includes(band)));
  const bands = MID_BANDS.every((band) => common.includes(band)) ? MID_BANDS : common.slice(-1);
  const mean = (side, field) => bands.reduce((sum, band) => sum + valueIn(side, field, band), 0) / bands.length;
  const list = h("dl.summary");
  const hint = h("p.hint");
  const where = bands.length ? `At ${bands.map((band) => si(band, "Hz")).join(" and ")}.` : "";
  const speech = sides.some(({ acoustics }) => acoustics.items[0].sti !== null);
  const element = card("Summary", tools, list, hint, speech && levels, notes);
  function figure({ field, name, unit, decimals, meaning }) {
    const values = sides.map((side) => (field === "sti" ? (side.item.sti ?? NaN) : mean(side, field)));
    const note = field === "sti" ? RATINGS.find(([least]) => values.at(-1) >= least)?.[1] : unit;
    return h("div", h("dt", { title: meaning }, name, h("small", note)), h("dd", compared(sides, values, decimals)));
  }
  element.show = () => {
    fill(list, ["t30", "edt", "c80", speech ? "sti" : "g"].map(parameterOf).map(figure));
    fill(hint, `${where} STI ${speech ? `is ${speechCaption()}` : "needs a full-band response"}.`);
  };
  return element;
}

export function parametersCard(sides) {
  const [holder, hint, bands] = [h("div.scroller.tall.headed", { tabindex: 0 }), h("p.hint"), bandsOf(sides)];
  const element = card("Parameters", hint, holder);
  const row = ({ field, name, unit, decimals, meaning }) => [
    h("th", { scope: "row", title: meaning }, name, h("small", unit)),
    bands.map((band) =>
      h(
        "td",
        compared(
          sides,
          sides.map((side) => valueIn(side, field, band)),
          decimals,
        ),
      ),
    ),
  ];
  element.show = () => {
    const measured = figures.parameters.filter(({ field }) => sides.some(({ item }) => item[field]));
    fill(
      holder,
      table(
        "Octave",
        bands.map((band) => si(band, "Hz")),
        measured.map(row),
      ),
    );
    fill(hint, sides.some(({ item }) => item.iacc) && "A head's figures come from the mean energy of its ears.");
  };
  element.classList.add("wide");
  return element;
}

/** The card of what each surface is made of. In a comparison, a surface that differs has a row for each side. */
export function materialsCard(sides, materials) {
  const walls = sides.map(({ info }) => wallsOf(info));
  const names = [...new Set(walls.flatMap((each) => [...each.keys()]))];
  const differs = (name) => new Set(walls.map((each) => JSON.stringify(each.get(name)?.wall))).size > 1;
  function row(name, index, marked) {
    const [{ info }, found] = [sides[index], walls[index].get(name)];
    return (
      found && [
        h("th.wrap", { scope: "row" }, marked && sideName(sides[index]), captionOf(name, info.mesh)),
        h("td.wrap", describeWall(found.wall)),
        h("td", Object.hasOwn(info.surfaces, name) ? significant(info.surfaces[name].area) : "–"),
        absorptionOf(found.wall, materials, found.absorption).map((share) => h("td", fixed(share, 2))),
      ]
    );
  }
  const listed = names.toSorted((one, other) => differs(other) - differs(one)).slice(0, MAX_MATERIALS);
  const rows = listed.flatMap((name) =>
    differs(name) ? sides.map((_, index) => row(name, index, true)) : [row(name, sides.length - 1)],
  );
  const columns = ["Material", "Area (m²)", ...BANDS.map((band) => si(+band, "Hz"))];
  const more = names.length > listed.length && h("p.hint", `${names.length - listed.length} more are not listed.`);
  const element = card(
    "Materials",
    more,
    h("div.scroller.materials", { tabindex: 0 }, table("Surface", columns, rows.filter(Boolean))),
  );
  element.classList.add("wide");
  return element;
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
