// The cards that edit a draft: its shape, its materials, and its source and receivers.

import { swatch } from "../draw/legend.js";
import { markersOf } from "../draw/markers.js";
import { AXES } from "../draw/plane.js";
import { card, definitionList, field, numberInput, select } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { fixed, metres, significant } from "../ui/format.js";
import { FACES, absorptionOf, wallRow } from "../ui/walls.js";

const UNITS = [
  ["m", "Metres"],
  ["cm", "Centimetres"],
  ["mm", "Millimetres"],
  ["in", "Inches"],
  ["ft", "Feet"],
];
const SIDES = ["Length", "Width", "Height"];
const SABINE = 0.161; // seconds per metre
const MIN_SIDE = 0.1;
const LIKELY_SIDES = [0.5, 150]; // metres

/** The card for a box's size. Call `.update()` after the walls change. */
export function boxCard(draft, materials, onChange) {
  const inputs = SIDES.map((side, axis) =>
    numberInput(side, draft.size[axis], (length) => {
      draft.resize(draft.size.with(axis, Math.max(length, MIN_SIDE)));
      inputs[axis].set(draft.size[axis]);
      element.update();
      onChange();
    }),
  );
  const figures = h("div");
  const element = card("Room", null, field("Size", inputs[0], "×", inputs[1], "×", inputs[2], "m"), figures);
  element.update = () => fill(figures, definitionList(textbookFigures(draft, materials)));
  element.update();
  return element;
}

function textbookFigures({ size, walls }, materials) {
  const volume = size[0] * size[1] * size[2];
  const absorbing = FACES.map(
    (face, index) => (volume / size[index >> 1]) * absorptionOf(walls.get(face), materials)[0],
  );
  const seconds = (SABINE * volume) / absorbing.reduce((sum, area) => sum + area);
  return [
    ["Volume", `${significant(volume)} m³`],
    ["Sabine’s T60 at 125 Hz", `${fixed(seconds, 2)} s`],
  ];
}

/** The card for a mesh's unit and up axis. It calls `reload(file, {unit, up})` when either changes. */
export function meshCard({ mesh }, reload) {
  const { file, unit, up, bounds, triangles } = mesh;
  const size = bounds[1].map((high, axis) => high - bounds[0][axis]);
  const unlikely = Math.max(...size) < LIKELY_SIDES[0] || Math.max(...size) > LIKELY_SIDES[1];
  return card(
    "Room",
    null,
    definitionList([
      ["Size", metres(size)],
      ["Triangles", triangles.toLocaleString("en")],
    ]),
    field(
      "Unit",
      select("Unit of the file", UNITS, unit, (unit) => reload(file, { unit, up })),
    ),
    unlikely && h("p.problem", "That is an unlikely size for a room. Is the unit right?"),
    field(
      "Up is",
      select(
        "Axis that points up",
        AXES.map((axis) => [axis, axis]),
        up,
        (up) => reload(file, { unit, up }),
      ),
    ),
  );
}

export function materialsCard(draft, materials, plan, onChange) {
  const areas = new Map(draft.mesh?.surfaces.map(({ name, area }) => [name, `${significant(area)} m²`]));
  const rows = [...draft.walls].map(([name, wall]) => {
    const row = wallRow({
      name,
      note: draft.mesh ? areas.get(name) : name,
      meshed: Boolean(draft.mesh),
      materials,
      plan,
      onChange(chosen) {
        draft.walls.set(name, chosen);
        onChange();
      },
    });
    row.set(wall);
    return row;
  });
  return card("Materials", null, h("div.wall-rows", rows));
}

/** The card for the source and the receivers. Call `.update()` after they change elsewhere. */
export function placesCard(draft, onChange) {
  const rows = h("div.stack");
  const heads = h(
    "div.place.hint",
    { "aria-hidden": "true" },
    h("span"),
    h("span"),
    AXES.map((axis) => h("span", `${axis} (m)`)),
  );
  const element = card("Source and receivers", null, heads, rows);

  function row({ kind, colour, place }) {
    const edit = (changes) => onChange(Object.assign(place, changes));
    const name = h("input", {
      "aria-label": `Name of the ${kind}`,
      value: place.name,
      onchange: () => edit({ name: (name.value = name.value.trim() || place.name) }),
    });
    const coordinates = AXES.map((axis, index) =>
      numberInput(`${axis} of ${place.name}`, place.position[index], (value) =>
        edit({ position: place.position.with(index, value) }),
      ),
    );
    function onclick() {
      draft.receivers.splice(draft.receivers.indexOf(place), 1);
      onChange();
      element.update();
      rows.lastChild.querySelector("input").focus();
    }
    const discard = kind === "receiver" && h("button.icon", { "aria-label": `Remove ${place.name}`, onclick }, "×");
    return h("div.place", swatch(colour), name, coordinates, discard);
  }

  element.update = () => fill(rows, markersOf(draft).map(row));
  return element;
}
