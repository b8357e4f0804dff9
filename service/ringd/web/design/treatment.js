// The card that puts absorbers and other objects into a draft.

import { AXES, sizeOf } from "../draw/plane.js";
import { card, onceOnly } from "../ui/controls.js";
import { h, keyedList } from "../ui/dom.js";
import { entry, group } from "../ui/entry.js";
import { bandHeads, wallRow } from "../ui/materials.js";
import { between, refuse } from "../ui/parse.js";
import { parseSide } from "./cards.js";
import { addObjects } from "./objects.js";
import { nameEntry, positionEntries, removeButton } from "./places.js";

const TREATMENTS = [
  ["Ceiling absorber", "Ceiling absorber"],
  ["Corner traps", "Trap"],
  ["Wall panel", "Panel"],
];
const MIN_SIDE = 0.002; // of a block, in metres

/** Call `.update()` after the objects change. `.showFitted(walls)` takes the daemon's figures for their walls. */
export function treatmentCard(draft, materials, plan, onChange) {
  const buttons = TREATMENTS.map(([text, kind]) =>
    h("button", { onclick: onceOnly(async () => onChange(await addObjects(draft, kind))) }, `+ ${text}`),
  );
  const [rows, heads, walls] = [h("div.objects"), bandHeads(), new WeakMap()];
  const hint = h(
    "p.hint",
    "Add absorbers, then drag them on the plan. Compute a response before and after to compare the two.",
  );
  const element = card("Treatment", h("div.row", buttons), hint, h("div.wall-rows.whole", heads, rows));

  function parseObjectSide(text) {
    const side = parseSide(text);
    if (side && side < MIN_SIDE) refuse(`A side should be at least ${1000 * MIN_SIDE} mm, or 0 for a sheet.`);
    if (side <= Math.hypot(...sizeOf(draft.bounds))) return side;
    refuse(`${side} m is larger than the room. Add a unit if you mean another, as in ${side} cm or ${side} mm.`);
  }

  function shapeEntries(object) {
    const { typed } = object;
    const check = () =>
      object.size.filter((side) => !side).length > 1 && "One side may be 0, for a sheet, but not two.";
    const sides = AXES.map((letter, axis) => {
      function resize(side) {
        if (object.sizeBy) object.sizeBy[axis] = "typed";
        onChange((object.size = object.size.with(axis, side)));
      }
      const options = { parse: parseObjectSide, check, typed, key: `size ${letter}` };
      return entry(
        () => `Size of ${object.name} along ${letter}`,
        () => object.size[axis],
        resize,
        options,
      );
    });
    const turn = (degrees) => onChange((object.rotation = degrees));
    const options = { parse: between(-360, 360, "degrees"), typed, key: "rotation" };
    const rotation = entry(
      () => `Rotation of ${object.name}`,
      () => object.rotation,
      turn,
      options,
    );
    const labelled = (text, inputs) => h("div", h("span.caption", text), h("div.row", inputs));
    return h(
      "div.shape",
      labelled("Centre x, y, z (m)", positionEntries(draft, object, onChange)),
      labelled("Size (m)", sides),
      labelled("About z (°)", rotation),
    );
  }

  function objectRow(object) {
    object.typed ??= {};
    const name = nameEntry("Name of the object", object, () => [...draft.objects, ...draft.surfaces], onChange);
    const discard = removeButton(() => draft.objects, object, onChange);
    const title = h("span.row", name, discard);
    const wall = wallRow(object, {
      caption: () => object.name,
      title,
      lacks: "pressure_release",
      materials,
      plan,
      onChange,
    });
    const row = group(
      null,
      wall,
      object.shape ? h("p.hint", "Its shape is kept as the program gave it.") : shapeEntries(object),
    );
    walls.set(object, wall);
    function update(_, index) {
      Object.assign(row, { field: `objects[${index}]`, subject: object.name });
      discard.ariaLabel = `Remove ${object.name}`;
      wall.update();
    }
    return { element: row, update };
  }

  const show = keyedList(rows, (object) => object, objectRow);
  element.update = () => {
    [hint.hidden, heads.hidden] = [draft.objects.length > 0, !draft.objects.length];
    show(draft.objects);
  };
  element.showFitted = (fitted) =>
    draft.objects.forEach((each) => walls.get(each)?.update(fitted.get(each.name)?.absorption));
  return element;
}
