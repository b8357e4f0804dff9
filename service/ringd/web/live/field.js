// Shades the streamed slices: as pressure, or as a level that is averaged over the last few. A steady pressure is not
// sound, so both leave it out.

import { LEVEL, PRESSURE } from "../draw/colours.js";
import { colourScale } from "../draw/legend.js";
import figures from "../figures.json" with { type: "json" };
import { si, significant } from "../ui/format.js";
import { oncePerFrame } from "../ui/timing.js";

const REFERENCE_PASCALS = 2e-5;
const CREST = 3.2; // the end of the colour scale, as a multiple of the slice's RMS
const RELEASE = 0.992; // that end shrinks by this factor per slice, slowly enough for a decay to be visible
const AVERAGING = 0.18; // the newest slice's share of the mean square
const SETTLING_SECONDS = 0.3; // simulated time that a pressure must last to count as steady
const LEAST_AIR = 1 / 3; // a pressure in a smaller share of the slice is a pulse in still air
const QUIETEST = 1e-4; // pascals

export class Field {
  scale = colourScale();
  #plan;
  #quantity = "pressure";
  #slice = null;
  #seconds = 0;
  #steady = null;
  #squares = null;
  #limit = QUIETEST;

  constructor(plan) {
    this.#plan = plan;
  }

  /** Chooses what the colours show: "pressure" or "level". */
  set quantity(quantity) {
    this.#quantity = quantity;
    this.#paint();
  }

  /** Forgets the slices so far. Call it when the plane changes. */
  clear() {
    this.#slice = this.#steady = this.#squares = null;
  }

  /** Shows a new slice. `seconds` is its simulated time. */
  take(slice, seconds) {
    const { values } = slice;
    const offset = offsetOf(values);
    this.#slice = { ...slice, values: values.map((value) => value && value - offset) };
    const squares = (this.#squares ??= values.map((value) => value * value));
    const settling = this.#steady ? Math.min((seconds - this.#seconds) / SETTLING_SECONDS, AVERAGING) : 0;
    const steady = (this.#steady ??= new Float32Array(values.length));
    this.#seconds = seconds;
    let sum = 0;
    for (let cell = 0; cell < values.length; cell++) {
      const pressure = Number.isFinite(values[cell]) ? values[cell] : 0;
      const sound = pressure - steady[cell];
      steady[cell] += settling * sound;
      squares[cell] += AVERAGING * (sound ** 2 - squares[cell]);
      sum += (this.#quantity === "pressure" ? pressure && pressure - offset : sound) ** 2;
    }
    this.#limit = Math.max(CREST * Math.sqrt(sum / values.length), RELEASE * this.#limit, QUIETEST);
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
    return [this.#slice.values, { palette: PRESSURE, domain: [-this.#limit, this.#limit], describe }];
  }

  #levels() {
    const decibels = (square) => 10 * Math.log10(square / REFERENCE_PASCALS ** 2);
    const { range_db, top_step_db } = figures.map;
    const top = top_step_db * Math.round(decibels(this.#limit ** 2) / top_step_db);
    const describe = (level) => `${significant(level)} dB SPL`;
    return [this.#squares.map(decibels), { palette: LEVEL, domain: [top - range_db, top], describe }];
  }
}

/** The pressure that all the air of a slice shares. It is next to 0 unless it outweighs the waves. */
function offsetOf(values) {
  let [count, sum, squares] = [0, 0, 0];
  for (const value of values) {
    if (!value || !Number.isFinite(value)) continue; // a cell outside the air stays 0
    count++;
    sum += value;
    squares += value * value;
  }
  return squares && count > LEAST_AIR * values.length ? (sum / count) * ((sum * sum) / (count * squares)) : 0;
}
