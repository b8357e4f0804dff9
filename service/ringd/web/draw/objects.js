// The shapes of a request's `objects`.

import { tidy } from "../ui/parse.js";
import { centreOf, sizeOf } from "./plane.js";

const AROUND = [
  [-1, -1],
  [1, -1],
  [1, 1],
  [-1, 1],
];

/** The corners of a cuboid's face, which is normal to `axis` on the `side` −1 or 1. It turns about z by `rotation`. */
export function faceOf({ position, size, rotation = 0 }, axis, side) {
  const [cos, sin] = [Math.cos, Math.sin].map((ratio) => ratio((rotation * Math.PI) / 180));
  return AROUND.map((signs) => {
    const [x, y, z] = signs.toSpliced(axis, 0, side).map((sign, index) => (sign * size[index]) / 2);
    return [x * cos - y * sin, x * sin + y * cos, z].map((offset, index) => tidy(position[index] + offset));
  });
}

/** An object's faces, as lists of corners. A mesh has none here, and shows in sections alone. */
export function facesOf({ box, polygon, rotation }) {
  if (!box) return polygon ? [polygon] : [];
  const cuboid = { position: centreOf(box), size: sizeOf(box), rotation };
  return [0, 1, 2].flatMap((axis) => [-1, 1].map((side) => faceOf(cuboid, axis, side)));
}
