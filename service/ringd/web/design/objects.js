// A draft's objects, and the usual treatments.
//
// An object is `{name, wall, position, size, rotation}`: a block around its `position`, or a sheet if a side is 0.
// One of a program's that has another form has its `shape`, as in the request, in place of the last three.
// One that the page made also has its `layout`, and `by` and `sizeBy`, which are like the `by` of a place.

import { faceOf } from "../draw/objects.js";
import { AXES, axesIn, centreOf, sizeOf } from "../draw/plane.js";
import { tidy } from "../ui/parse.js";
import { WOOL } from "../ui/walls.js";
import { freeName, placeAt, toCentimetres } from "./draft.js";
import { enclosureOf } from "./enclosure.js";

const CEILING = { share: 0.6, drop: 0.2 }; // of the room's length and width; metres below the ceiling
const PANEL = { share: 0.5, height: 1.2, centre: 1.5 };
const TRAP = { side: 0.5, wall: { porous: { thickness: 0.4, flow_resistivity: 5000, gap: 0 } } };
const BLOCK_SIDE = 0.8;
const SNAP = 0.015; // metres; a point on the plan stays a centimetre inside the room

/** Rounds a length so that it fits its field. The daemon takes things within a millimetre of each other as touching. */
const toMillimetres = (metres) => Number(metres.toFixed(3));

export function requestedObject(object) {
  const { name, wall, shape, position, size, rotation } = object;
  if (shape) return { ...shape, name, wall };
  if (size.includes(0)) return { name, wall, polygon: faceOf(object, size.indexOf(0), 1) };
  const corner = (side) => position.map((middle, axis) => tidy(middle + (side * size[axis]) / 2));
  return { name, wall, box: [corner(-1), corner(1)], rotation };
}

/** The inverse of `requestedObject`. */
export function draftedObject({ name, wall, ...shape }) {
  const corners = shape.box ?? shape.polygon ?? [];
  const bounds = [Math.min, Math.max].map((most) => AXES.map((_, axis) => most(...corners.map((at) => at[axis]))));
  const isCorner = (point) => point.every((metres, axis) => bounds.some((end) => end[axis] === metres));
  const isRectangle = corners.length === 4 && sizeOf(bounds).includes(0) && corners.every(isCorner);
  if (!shape.box && !isRectangle) return { name, wall, shape };
  return {
    name,
    wall,
    position: centreOf(bounds).map(tidy),
    size: sizeOf(bounds).map(tidy),
    rotation: shape.rotation ?? 0,
  };
}

/** What each kind of object looks like in a room that has been measured: a list of `[position, size]`. */
const LAYOUTS = {
  "Ceiling absorber"({ bounds, ceiling, size, top }) {
    const position = centreOf(bounds).with(top, ceiling - Math.min(CEILING.drop, size[top] / 10));
    const sides = size.map((side) => CEILING.share * side).with(top, 0);
    return [[position.map(toCentimetres), sides.map(toCentimetres)]];
  },
  // A column in each corner.
  Trap({ bounds, corners, size, top, level: [a, b] }) {
    const side = toCentimetres(Math.min(TRAP.side, size[a] / 4, size[b] / 4));
    const sides = [side, side, side].with(top, size[top]);
    return corners(side).map((corner) => [corner.with(top, centreOf(bounds)[top]), sides]);
  },
  // A sheet that lies on the wall to the right of the plan.
  Panel({ bounds, size, top, level: [a, b] }) {
    const height = bounds[0][top] + Math.min(PANEL.centre, size[top] / 2);
    const sides = [0, 0, 0].with(b, PANEL.share * size[b]).with(top, Math.min(PANEL.height, size[top] / 2));
    return [[centreOf(bounds).with(a, bounds[1][a]).with(top, height), sides.map(toCentimetres)]];
  },
  // A cube that stands on the floor.
  Block({ bounds, size, top }) {
    const side = toCentimetres(Math.min(BLOCK_SIDE, Math.min(...size) / 3));
    return [[centreOf(bounds).with(top, bounds[0][top] + side / 2), [side, side, side]]];
  },
};

async function measure(draft) {
  const enclosure = await enclosureOf(draft);
  return {
    ...enclosure,
    size: sizeOf(enclosure.bounds),
    top: AXES.indexOf(draft.up),
    level: axesIn({ axis: draft.up }),
  };
}

/** Adds the objects of a `kind` of the `LAYOUTS`. */
export async function addObjects(draft, kind) {
  for (const [index, [position, size]] of LAYOUTS[kind](await measure(draft)).entries()) {
    draft.objects.push({
      ...placeAt(freeName(kind, [...draft.objects, ...draft.surfaces]), position.map(toMillimetres)),
      wall: kind === "Trap" ? TRAP.wall : WOOL,
      size: size.map(toMillimetres),
      sizeBy: ["guess", "guess", "guess"],
      rotation: 0,
      layout: { kind, index },
    });
  }
}

/** Adds a block that stands on the floor at a point. */
export async function addBlock(draft, point) {
  await addObjects(draft, "Block");
  const block = draft.objects.at(-1);
  for (const axis of axesIn({ axis: draft.up })) [block.position[axis], block.by[axis]] = [point[axis], "plan"];
}

/** Lays the objects out again after the room has changed, so that a trap stays in its corner. Only guesses change. */
export async function refitObjects(draft) {
  const objects = draft.objects.filter(({ layout }) => layout);
  const room = objects.length && (await measure(draft));
  const renewed = (values, by, fresh) =>
    values.map((value, axis) => (by[axis] === "guess" ? toMillimetres(fresh[axis]) : value));
  for (const object of objects) {
    const [position, size] = LAYOUTS[object.layout.kind](room)[object.layout.index];
    object.position = renewed(object.position, object.by, position);
    object.size = renewed(object.size, object.sizeBy, size);
  }
}

/** Where an object goes that is dragged to a point. It stops at the room's bounds, and lies against one that is near. */
export function restingPoint({ bounds }, { size, rotation }, point) {
  return point.map((metres, axis) => {
    const [low, high] = [bounds[0][axis] + size[axis] / 2, bounds[1][axis] - size[axis] / 2];
    if (rotation || low > high + SNAP) return metres;
    return metres < low + SNAP ? toMillimetres(low) : metres > high - SNAP ? toMillimetres(high) : metres;
  });
}
