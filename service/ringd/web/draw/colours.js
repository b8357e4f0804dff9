// The colours of fields and of series.

const SHADES = 511; // odd, so that one stands for silence

/** Spreads RGB stops evenly over opaque pixels, as `ImageData` holds them. */
function palette(...stops) {
  const pixels = new Uint8ClampedArray(4 * SHADES).fill(255);
  for (let shade = 0; shade < SHADES; shade++) {
    const place = (shade / (SHADES - 1)) * (stops.length - 1);
    const below = Math.min(Math.floor(place), stops.length - 2);
    const mixed = stops[below].map((value, channel) => value + (place - below) * (stops[below + 1][channel] - value));
    pixels.set(mixed, 4 * shade);
  }
  return new Uint32Array(pixels.buffer);
}

/** From rarefaction through a dark silence to compression. */
export const PRESSURE = palette(
  [205, 240, 255],
  [74, 168, 240],
  [32, 84, 164],
  [13, 17, 25],
  [160, 62, 38],
  [245, 145, 60],
  [255, 236, 180],
);

/** From quiet to loud, and steadily lighter. */
export const LEVEL = palette(
  [13, 17, 25],
  [54, 34, 112],
  [142, 48, 128],
  [214, 78, 92],
  [248, 152, 66],
  [252, 238, 170],
);

export const SOURCE = "#ffb454";

const SERIES = ["#5fd4c0", "#b49cff", "#ff8fab", "#6cb8ff", "#c3e26b", "#ffd479", "#f2925c", "#d8dee9"];

export const seriesColour = (index) => SERIES[index % SERIES.length];
