// The cards that edit a draft's shape and its materials.

import { AXES, sizeOf } from "../draw/plane.js";
import { card, definitionList, field, select, warningList } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { entry, group } from "../ui/entry.js";
import { fixed, metres, significant } from "../ui/format.js";
import { bandHeads, wallRow } from "../ui/materials.js";
import { parseLength, refuse, tidy } from "../ui/parse.js";
import { FACES, absorptionOf, captionOf } from "../ui/walls.js";

const UNITS = [
  ["m", "Metres"],
  ["cm", "Centimetres"],
  ["mm", "Millimetres"],
  ["in", "Inches"],
  ["ft", "Feet"],
];
const SIDES = ["Length", "Width", "Height"];
const SABINE = 0.161; // seconds per metre
const [MIN_SIDE, MAX_SIDE] = [0.1, 200]; // of a box, in metres
const LIKELY_SIDES = [0.5, 150];
const IMPOSSIBLE_SIDE = 1000;

/** A length that is not too long to be meant as metres. */
export function parseSide(text) {
  const side = parseLength(text);
  if (side > MAX_SIDE) refuse(`Sizes are in metres, up to ${MAX_SIDE}. For ${side} mm, type ${tidy(side / 1000)}.`);
  return side >= 0 ? side : refuse("A size cannot be negative.");
}

function parseRoomSide(text) {
  const side = parseSide(text);
  return side >= MIN_SIDE ? side : refuse(`A side should be at least ${MIN_SIDE} m.`);
}

/** The card for a box's size. Call `.update()` after the walls change. */
export function boxCard(draft, materials, onResize) {
  const [x, y, z] = SIDES.map((side, axis) => {
    const resize = (length) => onResize(draft.resize(draft.size.with(axis, length)));
    return entry(side, () => draft.size?.[axis], resize, { parse: parseRoomSide, typed: draft.typed });
  });
  const figures = h("div");
  const element = card("Room", null, group("size", field("Size", x, "×", y, "×", z, "m")), figures);
  element.update = () => fill(figures, definitionList(textbookFigures(draft, materials)));
  return element;
}

function textbookFigures(draft, materials) {
  const { size, objects } = draft;
  const volume = size[0] * size[1] * size[2];
  const absorbing = FACES.map(
    (face, index) => (volume / size[index >> 1]) * absorptionOf(draft.wallOf(face), materials)[0],
  );
  const seconds = (SABINE * volume) / absorbing.reduce((sum, area) => sum + area);
  return [
    ["Volume", `${significant(volume)} m³`],
    [`${objects.length ? "Bare" : "Sabine’s"} T60 at 125 Hz`, `${fixed(seconds, 2)} s`],
  ];
}

/** The card for a mesh's unit and up axis. */
export function meshCard({ mesh, up, upIsGuessed }, { onUnit, onUp }) {
  const size = sizeOf(mesh.bounds);
  const longest = Math.max(...size);
  const unit = mesh.file && select("Unit of the file", UNITS, mesh.unit, onUnit);
  if (unit) unit.ariaInvalid = String(longest > IMPOSSIBLE_SIDE);
  return card(
    "Room",
    null,
    definitionList([
      ["Size", metres(size)],
      ["Triangles", mesh.triangles.toLocaleString("en")],
    ]),
    unit && field("Unit", unit),
    (longest < LIKELY_SIDES[0] || longest > LIKELY_SIDES[1]) &&
      h("p.problem", "That is an unlikely size for a room. Is the unit right?"),
    field(
      "Up is",
      select(
        "Axis that points up",
        AXES.map((axis) => [axis, axis]),
        up,
        onUp,
      ),
      upIsGuessed && h("span.tag.guess", { title: "Guessed from the file's format and shape" }, "guess"),
    ),
    warningList(mesh.warnings),
  );
}

/** The card for the surfaces' materials. `.showFitted(walls)` takes the daemon's figures for them. */
export function materialsCard(draft, materials, plan, onChange) {
  const meshed = Boolean(draft.mesh);
  const areas = new Map(draft.mesh?.surfaces.map(({ name, area }) => [name, `${significant(area)} m²`]));
  const rows = draft.surfaces.map((surface) => {
    const caption = () => captionOf(surface.name, meshed);
    const [note, lacks] = meshed ? [areas.get(surface.name), "pressure_release"] : [surface.name, "transparent"];
    const row = wallRow(surface, { caption, note, lacks, materials, plan, onChange });
    return Object.assign(row, { surface, field: `${meshed ? "materials" : "walls"}.${surface.name}` });
  });
  const element = card("Materials", null, h("div.wall-rows", bandHeads(), rows));
  element.showFitted = (walls) => rows.forEach((row) => row.update(walls.get(row.surface.name)?.absorption));
  return element;
}
