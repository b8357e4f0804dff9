// The colours of fields and of series.

import figures from "../figures.json" with { type: "json" };

const SHADES = 511; // odd, so that the middle shade is exactly silence

/** Interpolates evenly between `#rrggbb` colours, and returns opaque pixels in the layout of `ImageData`. */
function palette(colours) {
  const stops = colours.map((colour) => colour.match(/\w\w/g).map((digits) => parseInt(digits, 16)));
  const pixels = new Uint8ClampedArray(4 * SHADES).fill(255);
  for (let shade = 0; shade < SHADES; shade++) {
    const place = (shade / (SHADES - 1)) * (stops.length - 1);
    const below = Math.min(Math.floor(place), stops.length - 2);
    const mixed = stops[below].map((value, channel) => value + (place - below) * (stops[below + 1][channel] - value));
    pixels.set(mixed, 4 * shade);
  }
  return new Uint32Array(pixels.buffer);
}

export const PRESSURE = palette(figures.palettes.pressure_on_dark);
export const LEVEL = palette(figures.palettes.level);
export const SOURCE = "#ffb454";

const SERIES = figures.palettes.series_on_dark;

export const seriesColour = (index) => SERIES[index % SERIES.length];
