// A draft's objects, and the usual treatments.
//
// An object is `{name, wall, position, size, rotation}`: a block around its `position`, or a sheet if a side is 0.
// One of a program's that has another form has its `shape`, as in the request, in place of the last three.

import { faceOf } from "../draw/objects.js";
import { AXES, axesIn, centreOf, sizeOf } from "../draw/plane.js";
import { tidy } from "../ui/parse.js";
import { WOOL } from "../ui/walls.js";
import { freeName, toCentimetres } from "./draft.js";
import { enclosureOf } from "./enclosure.js";

const CEILING = { share: 0.6, drop: 0.2 }; // of the room's length and width; metres below the ceiling
const PANEL = { share: 0.5, height: 1.2, centre: 1.5 };
const TRAP = { side: 0.5, wall: { porous: { thickness: 0.4, flow_resistivity: 5000, gap: 0 } } };
const BLOCK_SIDE = 0.8;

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

function add(draft, stem, position, size, wall = WOOL) {
  const name = freeName(stem, [...draft.objects, ...draft.surfaces]);
  draft.objects.push({ name, wall, position: position.map(tidy), size: size.map(tidy), rotation: 0 });
}

async function measure(draft) {
  const { bounds, ceiling } = await enclosureOf(draft);
  return { bounds, ceiling, size: sizeOf(bounds), top: AXES.indexOf(draft.up), level: axesIn({ axis: draft.up }) };
}

export async function addCeilingAbsorber(draft) {
  const { bounds, ceiling, size, top } = await measure(draft);
  const position = centreOf(bounds).with(top, ceiling - Math.min(CEILING.drop, size[top] / 10));
  const sides = size.map((side) => CEILING.share * side).with(top, 0);
  add(draft, "Ceiling absorber", position.map(toCentimetres), sides.map(toCentimetres));
}

/** Adds a column in each corner. */
export async function addCornerTraps(draft) {
  const {
    bounds,
    size,
    top,
    level: [a, b],
  } = await measure(draft);
  const side = toCentimetres(Math.min(TRAP.side, size[a] / 4, size[b] / 4));
  const ends = (axis) => [bounds[0][axis] + side / 2, bounds[1][axis] - side / 2];
  for (const first of ends(a)) {
    for (const second of ends(b)) {
      const position = centreOf(bounds).with(a, first).with(b, second);
      add(draft, "Trap", position, [side, side, side].with(top, size[top]), TRAP.wall);
    }
  }
}

/** Adds a sheet that lies on the wall to the right of the plan. */
export async function addWallPanel(draft) {
  const {
    bounds,
    size,
    top,
    level: [a, b],
  } = await measure(draft);
  const height = bounds[0][top] + Math.min(PANEL.centre, size[top] / 2);
  const sides = [0, 0, 0].with(b, PANEL.share * size[b]).with(top, Math.min(PANEL.height, size[top] / 2));
  add(draft, "Panel", centreOf(bounds).with(a, bounds[1][a]).with(top, height), sides.map(toCentimetres));
}

/** Adds a block that stands on the floor at a point. */
export function addBlock(draft, point) {
  const [{ bounds }, top] = [draft, AXES.indexOf(draft.up)];
  const side = toCentimetres(Math.min(BLOCK_SIDE, Math.min(...sizeOf(bounds)) / 3));
  add(draft, "Block", point.with(top, bounds[0][top] + side / 2), [side, side, side]);
}
