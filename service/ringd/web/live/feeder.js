// Plays a signal through a source, by feeding it a little ahead of the run.
//
// A source's values must sum to zero, or they leave a steady pressure in the room. A high-pass filter ensures that,
// unless values are dropped before they are played. In that case the next values cancel the sum so far.

import { recall, remember } from "../shell/memory.js";
import { latestOnly } from "../ui/timing.js";

const LEADS = { least: 0.4, most: 2 }; // seconds of wall time to feed ahead, which grows after each underrun
const EXTRA_PERIODS = 6; // of the highest frequency, so that in slow motion a whole pulse is ahead
const REST_MILLISECONDS = 80;
const LOWEST = 0.04; // of the highest frequency
const BUTTERWORTH = { second: Math.SQRT1_2, fourth: [0.5412, 1.3066] }; // each section's Q

export class Feeder {
  #link;
  #source;
  #speed;
  #makeSignal = null;
  #signal = null;
  #time = 0; // of the signal
  #filter = null; // null until `set_source` has been sent
  #lead = LEADS.least;
  #fed; // the `sum` of all values, the step at which they `end`, and the `last` ones, which may be unplayed

  /** `source` is `{name, position}`, and `speed()` says how fast the room runs. */
  constructor(link, source, speed, signal) {
    [this.#link, this.#source, this.#speed] = [link, source, speed];
    this.#fed = recall(link.info.id).fed ?? { sum: 0, end: 0, last: [] };
    link.on("connected", () => this.restart());
    for (const type of ["progress", "slice", "samples"]) link.on(type, () => this.#wanted() && this.#feed());
    addEventListener("pagehide", () => this.#save(), { signal });
    signal.addEventListener("abort", () => {
      this.#makeSignal = this.#signal = null;
      this.#save();
    });
  }

  /** Plays what `makeSignal()` gives, after what has been fed. */
  async play(makeSignal) {
    [this.#makeSignal, this.#signal, this.#time] = [makeSignal, makeSignal?.(), 0];
    await this.#feed();
  }

  /** Plays the signal from its start, at once and at the source's present position. */
  async restart() {
    this.#filter = null;
    await this.play(this.#makeSignal);
  }

  #save() {
    remember(this.#link.info.id, { fed: this.#fed });
  }

  /** How many values to feed now: none, or enough to be worth a command. */
  #wanted() {
    if (!this.#signal || !this.#link.connected) return 0;
    const { dt, max_frequency } = this.#link.info;
    const lead = Math.ceil((this.#lead * this.#speed() + EXTRA_PERIODS / max_frequency) / dt);
    const missing = this.#filter ? lead - Math.max(this.#fed.end - this.#link.step, 0) : lead;
    return missing >= lead / 4 ? missing : 0;
  }

  #feed = latestOnly(async () => {
    if (!this.#filter && this.#wanted()) await this.#setSource();
    const values = Array.from({ length: this.#wanted() }, () => this.#next());
    if (!values.length) return;
    const before = this.#fed;
    this.#fed = extended(before, values, this.#link.step); // in case the page is left before the reply
    const { step } = await this.#link.send({ type: "feed", name: this.#source.name, values });
    this.#fed = extended(before, values, step);
    if (before.last.length && step > before.end) this.#lead = Math.min(1.5 * this.#lead, LEADS.most);
  }, REST_MILLISECONDS);

  async #setSource() {
    const { name, position } = this.#source;
    const signal = { type: "samples", values: [] };
    const { step } = await this.#link.send({ type: "set_source", name, position, signal });
    const sum = this.#fed.sum - total(unplayed(this.#fed, step));
    this.#fed = { sum, end: step, last: [] };
    this.#filter = bandPass(this.#link.info.max_frequency * this.#link.info.dt, -sum);
    if (position !== this.#source.position) await this.#setSource(); // it was dragged on meanwhile
  }

  #next() {
    const value = this.#filter(this.#signal(this.#time));
    this.#time += this.#link.info.dt;
    return Math.round(value * 1e7) / 1e7; // rounding halves the size of the JSON
  }
}

const total = (values) => values.reduce((sum, value) => sum + value, 0);

const unplayed = ({ end, last }, step) => (end > step ? last.slice(step - end) : []);

function extended(fed, values, step) {
  const last = [...unplayed(fed, step), ...values];
  return { sum: fed.sum + total(values), end: step + last.length, last };
}

/** A band-pass filter up to `top`, in cycles per sample. Its output eventually sums to `sum`. */
function bandPass(top, sum) {
  const high = biquad("high", LOWEST * top, BUTTERWORTH.second);
  const lows = BUTTERWORTH.fourth.map((q) => biquad("low", top, q));
  return (input) => {
    const passed = high(input) + sum;
    sum = 0;
    return lows.reduce((value, low) => low(value), passed);
  };
}

/** A second-order low-pass or high-pass, by the bilinear transform. `corner` is in cycles per sample. */
function biquad(kind, corner, q) {
  const k = Math.tan(Math.PI * Math.min(corner, 0.45));
  const norm = 1 / (1 + k / q + k * k);
  const [b0, b1] = kind === "low" ? [k * k * norm, 2 * k * k * norm] : [norm, -2 * norm];
  const [a1, a2] = [2 * (k * k - 1) * norm, (1 - k / q + k * k) * norm];
  let [first, second] = [0, 0];
  return (input) => {
    const output = b0 * input + first;
    [first, second] = [b1 * input - a1 * output + second, b0 * input - a2 * output];
    return output;
  };
}
