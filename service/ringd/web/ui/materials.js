// The row that chooses what a surface is made of, and shows what that absorbs.

import { fill, h, setText } from "./dom.js";
import { entry, group } from "./entry.js";
import { fixed } from "./format.js";
import { between, parseMillimetres, parseNumber, parseNumbers, refuse, tidy } from "./parse.js";
import { BANDS, IDEALS, WOOL, absorptionOf, describeWall } from "./walls.js";

const MAX_COEFFICIENT = 1.2; // measured tables do print absorption above 1
const LAYER = [
  // The field, its caption, the unit that it is typed in, that unit in SI, and its range.
  ["thickness", "Thickness", "mm", 0.001, [1, 5000]],
  ["flow_resistivity", "Flow resistivity", "kPa·s/m²", 1000, [0.1, 2000]],
  ["gap", "Air gap", "mm", 0.001, [0, 5000]],
];

/** The heading for a list of rows, which labels their bands. */
export const bandHeads = () =>
  h(
    "div.wall-row.heads",
    h("span.surface"),
    h("span", "Absorption at Hz"),
    h(
      "span.bands",
      BANDS.map((band) => h("i", band.replace("000", "k"))),
    ),
  );

/**
 * A row for a `surface`, which is `{name, wall, guessed, typed, earlier}`. It calls `onChange(wall)`, and `.update(fitted)`
 * shows the surface again. `caption()` names it, `title` may stand in for that name, and `lacks` is the ideal wall
 * that it cannot have.
 */
export function wallRow(surface, { caption, title, note, lacks, materials, plan, onChange }) {
  const option = (wall) => h("option", { value: JSON.stringify(wall) }, describeWall(wall));
  const given = h("option", { value: "given", hidden: true });
  const list = h(
    "select",
    { onchange: () => change(chosen(list.value)) },
    h("option", { value: "custom" }, "Custom…"),
    h("option", { value: "porous" }, "Porous layer…"),
    given,
    h(
      "optgroup",
      { label: "Materials" },
      materials.map(({ name }) => option({ material: name })),
    ),
    h(
      "optgroup",
      { label: "Ideal" },
      Object.keys(IDEALS)
        .filter((ideal) => ideal !== lacks)
        .map(option),
    ),
  );
  const typed = (surface.typed ??= {});
  const figures = entry(
    () => `Absorption of ${caption()}`,
    () => surface.wall.absorption,
    (absorption) => change({ ...surface.wall, absorption }),
    { parse: parseAbsorption, format: formatAbsorption, typed, key: "absorption" },
  );
  const custom = h("label.extra", h("span.caption", "One coefficient, or six for 125 Hz to 4 kHz"), figures);
  const layer = h("div.extra.layer", LAYER.map(layerEntry));
  const bands = h("span.bands");
  const guess = h("span.tag.guess", { title: "Guessed from the name of the surface" }, "guess");
  const lighting = { onpointerenter: () => plan.highlight(surface.name), onpointerleave: () => plan.highlight(null) };
  const label = h("span.surface", title ?? caption(), note && h("small", note), guess);
  const element = group(null, h("div.wall-row", lighting, label, list, bands, custom, layer));
  let fitted;

  function layerEntry([key, name, unit, factor, [low, high]]) {
    const input = entry(
      () => `${name} of ${caption()}`,
      () => surface.wall.porous && tidy((surface.wall.porous[key] ?? 0) / factor),
      (value) => change({ ...surface.wall, porous: { ...surface.wall.porous, [key]: tidy(value * factor) } }),
      { parse: between(low, high, unit, unit === "mm" ? parseMillimetres : parseNumber), typed, key },
    );
    return h(
      "label",
      { title: name },
      h("span.caption", `${key === "flow_resistivity" ? "σ" : name} (${unit})`),
      input,
    );
  }
  function chosen(value) {
    if (surface.earlier?.[value]) return surface.earlier[value];
    if (value === "porous") return WOOL;
    if (value !== "custom") return JSON.parse(value);
    return {
      absorption: tableOf(absorptionOf(surface.wall, materials, fitted).map((share) => +(share ?? 0.2).toFixed(2))),
    };
  }
  function change(wall) {
    replaceWall(surface, wall);
    surface.guessed = false;
    element.update(null);
    onChange(wall);
  }
  element.update = (table = fitted) => {
    const { wall } = surface;
    fitted = table;
    [custom.hidden, layer.hidden, guess.hidden] = [wall.absorption === undefined, !wall.porous, !surface.guessed];
    list.ariaLabel = caption();
    list.value = kindOf(wall);
    given.hidden = list.selectedIndex >= 0;
    setText(given, describeWall(wall));
    if (!given.hidden) list.value = "given";
    fill(bands, absorptionOf(wall, materials, fitted).map(bandCell));
    element.refresh();
  };
  element.update();
  return element;
}

/** Gives a surface another wall. The one that it had comes back when its kind is chosen again. */
export function replaceWall(surface, wall) {
  surface.earlier = { ...surface.earlier, [kindOf(surface.wall)]: surface.wall };
  surface.wall = wall;
}

/** The value of the option that stands for a wall. */
const kindOf = (wall) => (wall.absorption !== undefined ? "custom" : wall.porous ? "porous" : JSON.stringify(wall));

const bandCell = (share, band) =>
  h(
    "i",
    { title: `${BANDS[band]} Hz`, style: { "--share": share ?? 0 } },
    fixed(share, 2)
      .replace(/^0/, "")
      .replace(/^(1\.\d)0/, "$1"),
  );

const tableOf = (values) => Object.fromEntries(BANDS.map((band, index) => [band, values[index]]));

const formatAbsorption = (table) =>
  typeof table === "number" ? String(table) : BANDS.map((band) => table[band] ?? "–").join(" ");

function parseAbsorption(text) {
  const values = parseNumbers(text);
  if (![1, BANDS.length].includes(values.length)) {
    refuse(`Type one coefficient, or six for 125 Hz to 4 kHz. There are ${values.length} here.`);
  }
  const wrong = values.find((value) => value < 0 || value > MAX_COEFFICIENT);
  if (wrong !== undefined) {
    refuse(
      `Absorption is a share from 0 to 1${wrong > 0 && wrong <= 100 ? `, so ${wrong}% is ${tidy(wrong / 100)}` : ""}.`,
    );
  }
  return values.length === 1 ? values[0] : tableOf(values);
}
