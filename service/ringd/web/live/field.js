// Shades the streamed slices: as pressure, or as a level that is averaged over the last few.

import { LEVEL, PRESSURE } from "../draw/colours.js";
import { colourScale } from "../draw/legend.js";
import { si, significant } from "../ui/format.js";
import { oncePerFrame } from "../ui/timing.js";

const REFERENCE_PASCALS = 2e-5;
const LEVEL_RANGE = 40; // dB
const CREST = 3.2; // the scale's end, over the slice's RMS
const RELEASE = 0.992; // of that end, a slice: slowly, so that a decay shows as one
const AVERAGING = 0.18; // the newest slice's share of the mean square
const QUIETEST = 1e-4; // pascals

export class Field {
  scale = colourScale();
  #plan;
  #quantity = "pressure";
  #slice = null;
  #squares = null;
  #reach = QUIETEST;

  constructor(plan) {
    this.#plan = plan;
  }

  /** "pressure" or "level". */
  set quantity(quantity) {
    this.#quantity = quantity;
    this.#paint();
  }

  /** Forgets the slices so far, which were of another plane. */
  clear() {
    this.#slice = this.#squares = null;
  }

  take(slice) {
    const { values } = (this.#slice = slice);
    const squares = (this.#squares ??= values.map((value) => value * value));
    let sum = 0;
    for (let cell = 0; cell < values.length; cell++) {
      const square = Number.isFinite(values[cell]) ? values[cell] ** 2 : 0;
      squares[cell] += AVERAGING * (square - squares[cell]);
      sum += square;
    }
    this.#reach = Math.max(CREST * Math.sqrt(sum / values.length), RELEASE * this.#reach, QUIETEST);
    this.#paint();
  }

  #paint = oncePerFrame(() => {
    if (!this.#slice) return;
    const [values, shading] = this.#quantity === "pressure" ? this.#pressures() : this.#levels();
    this.#plan.setField({ shape: this.#slice.shape, values }, shading);
    this.scale.set(shading);
  });

  #pressures() {
    const describe = (pascals) => `${pascals > 0 ? "+" : ""}${si(pascals, "Pa", 2)}`;
    return [this.#slice.values, { palette: PRESSURE, domain: [-this.#reach, this.#reach], describe }];
  }

  #levels() {
    const decibels = (square) => 10 * Math.log10(square / REFERENCE_PASCALS ** 2);
    const top = 5 * Math.round(decibels(this.#reach ** 2) / 5);
    const describe = (level) => `${significant(level)} dB SPL`;
    return [this.#squares.map(decibels), { palette: LEVEL, domain: [top - LEVEL_RANGE, top], describe }];
  }
}
