// The card that puts absorbers and other objects into a draft.

import { AXES } from "../draw/plane.js";
import { card } from "../ui/controls.js";
import { h, keyedList } from "../ui/dom.js";
import { entry, group } from "../ui/entry.js";
import { bandHeads, wallRow } from "../ui/materials.js";
import { between } from "../ui/parse.js";
import { parseSide } from "./cards.js";
import { addCeilingAbsorber, addCornerTraps, addWallPanel } from "./objects.js";
import { nameEntry, positionEntries, removeButton } from "./places.js";

const TREATMENTS = [
  ["Ceiling absorber", addCeilingAbsorber],
  ["Corner traps", addCornerTraps],
  ["Wall panel", addWallPanel],
];

/** Call `.update()` after the objects change. `.showFitted(walls)` takes the daemon's figures for their walls. */
export function treatmentCard(draft, materials, plan, onChange) {
  const buttons = TREATMENTS.map(([text, add]) =>
    h("button", { onclick: async () => onChange(await add(draft)) }, `+ ${text}`),
  );
  const [rows, heads, walls] = [h("div.objects"), bandHeads(), new WeakMap()];
  const hint = h(
    "p.hint",
    "Add absorbers, then drag them on the plan. Compute a response before and after to compare the two.",
  );
  const element = card("Treatment", h("div.row", buttons), hint, h("div.wall-rows.whole", heads, rows));

  function shapeEntries(object) {
    const { typed } = object;
    const check = () =>
      object.size.filter((side) => !side).length > 1 && "One side may be 0, for a sheet, but not two.";
    const sides = AXES.map((letter, axis) => {
      const resize = (side) => onChange((object.size = object.size.with(axis, side)));
      const options = { parse: parseSide, check, typed, key: `size ${letter}` };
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
      row.field = `objects[${index}]`;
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
