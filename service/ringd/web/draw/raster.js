// Paints a plane of values on a canvas.

import { clamp } from "./axes.js";

const SMOOTH_PIXELS = 90_000; // a coarser plane is interpolated up to about this many
const MAX_ZOOM = 6;

/** Paints a plane of values, spreading `domain` over `palette`. `tiled` gives each value one pixel, or none if NaN. */
export function paint(canvas, { shape: [across, up], values }, { palette, domain: [low, high], tiled }) {
  const zoom = tiled ? 1 : clamp(Math.floor(Math.sqrt(SMOOTH_PIXELS / values.length)), 1, MAX_ZOOM);
  const [width, height, last] = [across * zoom, up * zoom, palette.length - 1];
  const shades = values.map((value) => clamp(((value - low) / (high - low)) * last || 0, 0, last));
  const smooth = stretch(stretch(shades, up, zoom), across, zoom);
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let column = 0; column < width; column++) {
    for (let row = 0; row < height; row++) {
      if (tiled && Number.isNaN(values[column * height + row])) continue;
      pixels[(height - 1 - row) * width + column] = palette[clamp(Math.round(smooth[column * height + row]), 0, last)];
    }
  }
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

/** Lays a plane of the daemon's out for a view, whose axes may be swapped or reversed. */
export function oriented({ shape, values }, [[first, right], [second, above]]) {
  if (first < second && right > 0 && above > 0) return { shape, values };
  const [[across, up], strides] = first < second ? [shape, [shape[1], 1]] : [shape.toReversed(), [1, shape[1]]];
  const pick = (_, index) => {
    const [i, j] = [Math.floor(index / up), index % up];
    return values[strides[0] * (right > 0 ? i : across - 1 - i) + strides[1] * (above > 0 ? j : up - 1 - j)];
  };
  return { shape: [across, up], values: values.map(pick) };
}

/** Interpolates rows of `length` values with a Catmull–Rom spline, and returns them transposed. */
function stretch(values, length, zoom) {
  const rows = values.length / length;
  const stretched = new Float32Array(values.length * zoom);
  for (let index = 0; index < length * zoom; index++) {
    const place = (index + 0.5) / zoom - 0.5;
    const t = place - Math.floor(place);
    const [i0, i1, i2, i3] = [-1, 0, 1, 2].map((offset) => clamp(Math.floor(place) + offset, 0, length - 1));
    const [w0, w3] = [(-t * (1 - t) ** 2) / 2, (-t * t * (1 - t)) / 2];
    const w1 = 1 + t * t * (1.5 * t - 2.5);
    const w2 = 1 - w0 - w1 - w3;
    for (let row = 0, at = 0; row < rows; row++, at += length) {
      stretched[index * rows + row] =
        w0 * values[at + i0] + w1 * values[at + i1] + w2 * values[at + i2] + w3 * values[at + i3];
    }
  }
  return stretched;
}
