// A plane through a room, `{axis, position}` in metres, and the control that chooses one.

import { choice, slider } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";
import { fixed } from "../ui/format.js";
import { clamp } from "./axes.js";

export const AXES = ["x", "y", "z"];

// For each axis that may point up: the room's right, back and top, as `[axis, sign]`. All three are right-handed.
const FRAMES = {
  x: [
    [1, 1],
    [2, 1],
    [0, 1],
  ],
  y: [
    [0, 1],
    [2, -1],
    [1, 1],
  ],
  z: [
    [0, 1],
    [1, 1],
    [2, 1],
  ],
};

/** The `[axis, sign]` that is drawn across a plane, and the one that is drawn up it. */
export const viewOf = ({ axis }, up) => FRAMES[up].filter(([index]) => AXES[index] !== axis);

/** The level direction that lies so many degrees to the left of the floor plan's right. */
export function facingOf(degrees, up) {
  const [[right], [back, sign]] = FRAMES[up];
  const angle = (degrees * Math.PI) / 180;
  return [0, 0, 0].with(right, +Math.cos(angle).toFixed(6)).with(back, sign * Math.sin(angle).toFixed(6));
}

export function degreesOf(facing, up, decimals = 0) {
  const [[right], [back, sign]] = FRAMES[up];
  return Number(((Math.atan2(sign * facing[back], facing[right]) * 180) / Math.PI).toFixed(decimals));
}

export const unitAlong = (axis) => AXES.map((each) => Number(each === axis));

export const sizeOf = ([low, high]) => high.map((side, axis) => side - low[axis]);

/** Guesses that a mesh's up is whichever of y and z it is shorter along. */
export const likelyUp = ([, depth, height]) => (depth < height ? "y" : "z");

/** The axis that points up in a simulation: that of its first receiver with an `up`, or else a guess. */
export function upOf({ request, mesh, size }) {
  const given = request.receivers?.find(({ up }) => up)?.up.map(Math.abs);
  if (given) return AXES[given.indexOf(Math.max(...given))];
  return mesh ? likelyUp(size) : "z";
}

/** The indices of the two axes that lie in a plane, in the order of the daemon's arrays and sections. */
export const axesIn = ({ axis }) => [0, 1, 2].filter((index) => AXES[index] !== axis);

/** The lowest and the highest corner of a simulation's grid. */
export const boundsOf = ({ origin, size }) => [origin, origin.map((low, axis) => low + size[axis])];

export const centreOf = ([low, high]) => low.map((side, axis) => (side + high[axis]) / 2);

/** The number of decimals for a position within these bounds: two, or more for a very small room. */
export const decimalsFor = ([low, high]) =>
  clamp(2 - Math.floor(Math.log10(Math.max(...high.map((side, axis) => side - low[axis])))), 2, 9);

export const planeThrough = (point, axis) => ({ axis, position: point[AXES.indexOf(axis)] });

/** The query for the layer of a simulation's cells that holds a plane. */
export function layerOf({ origin, cell_size, shape }, { axis, position }) {
  const number = AXES.indexOf(axis);
  return { axis, index: clamp(Math.floor((position - origin[number]) / cell_size), 0, shape[number] - 1) };
}

/** The control that chooses a plane. When the axis changes, the new plane passes through `focus()`. */
export function planeControl([low, high], plane, focus, onChange) {
  const output = h("output");
  const range = slider("Position of the plane", { min: 0.005, max: 0.995, step: 0.005 }, (share) => {
    const axis = AXES.indexOf(plane.axis);
    change({ ...plane, position: low[axis] + share * (high[axis] - low[axis]) });
  });
  function show() {
    const axis = AXES.indexOf(plane.axis);
    range.value = (plane.position - low[axis]) / (high[axis] - low[axis]);
    setText(output, (range.ariaValueText = `${fixed(plane.position, decimalsFor([low, high]))} m`));
  }
  function change(chosen) {
    plane = chosen;
    show();
    onChange(plane);
  }
  show();
  const options = AXES.map((axis) => [axis, axis]);
  const normal = choice("Axis that the plane cuts", options, plane.axis, (axis) => change(planeThrough(focus(), axis)));
  return h("div.row.plane", h("span.caption", "Cut"), normal, range, output);
}
