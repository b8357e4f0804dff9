// What the colours mean: a scale for a field, and a key for series.

import { fill, h, setText } from "../ui/dom.js";
import { paint } from "./raster.js";

const RAMP = { shape: [64, 1], values: Float32Array.from({ length: 64 }, (_, index) => index / 63) };

/** A colour bar. Update it with `.set({palette, domain, describe})`, where `describe` formats a value. */
export function colourScale() {
  const [canvas, low, high] = [h("canvas"), h("span"), h("span")];
  const element = h("div.colour-scale", { role: "group", "aria-label": "Colour scale" }, low, canvas, high);
  let shown = null;
  element.set = ({ palette, domain, describe }) => {
    if (palette !== shown) paint(canvas, RAMP, { palette: (shown = palette), domain: [0, 1] });
    setText(low, describe(domain[0]));
    setText(high, describe(domain[1]));
  };
  return element;
}

export const swatch = (colour) => h("i.swatch", { style: { "--colour": colour } });

/** A chart's legend. Update it with `.set(series)`, where each series has a `name` and a `colour`. */
export function key() {
  const element = h("ul.key");
  element.set = (series) =>
    fill(
      element,
      series.map(({ name, colour }) => h("li", swatch(colour), h("span", name))),
    );
  return element;
}
