// A plane through a room, `{axis, position}` in metres, and the control that chooses one.

import { choice, slider } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";
import { fixed } from "../ui/format.js";
import { clamp } from "./axes.js";

export const AXES = ["x", "y", "z"];

/** The indices of the two axes that lie in a plane: the one drawn across, and the one drawn up. */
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
