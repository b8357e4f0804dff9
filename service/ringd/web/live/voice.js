// Plays a signal through a source, by feeding it a little ahead of the run.

import { latestOnly } from "../ui/timing.js";

const LEADS = { least: 0.4, most: 2 }; // seconds of wall time. Each time that the source runs dry, it leads by more.
const EXTRA_PERIODS = 6; // of the highest frequency, so that in slow motion a whole pulse is ahead
const REST_MILLISECONDS = 80;
const LOWEST = 0.04; // of the highest frequency
const BUTTERWORTH = { second: [Math.SQRT1_2], fourth: [0.5412, 1.3066] }; // each section's Q

export class Voice {
  #link;
  #source;
  #speed;
  #filters;
  #signal = null;
  #lead = LEADS.least;
  #time = 0; // of the signal
  #fedUntil = null; // a step; null until the source is set

  /** `source` is `{name, position}`, and `speed()` says how fast the room runs. */
  constructor(link, source, speed, signal) {
    const top = link.info.max_frequency * link.info.dt;
    [this.#link, this.#source, this.#speed] = [link, source, speed];
    // The high-pass leaves no mean however a signal is cut off, and a mean would pump the room up.
    this.#filters = [
      ...BUTTERWORTH.second.map((q) => biquad("high", LOWEST * top, q)),
      ...BUTTERWORTH.fourth.map((q) => biquad("low", top, q)),
    ];
    link.on("connected", () => this.restart());
    for (const type of ["progress", "slice", "samples"]) link.on(type, () => this.#wanted() && this.#feed());
    signal.addEventListener("abort", () => (this.#signal = null));
  }

  async play(signal) {
    [this.#signal, this.#time] = [signal, 0];
    await this.#feed();
  }

  /** Drops what has been fed and not yet played. */
  async restart() {
    this.#fedUntil = null;
    await this.play(this.#signal);
  }

  /** How many values to feed now: none, or enough to be worth a command. */
  #wanted() {
    if (!this.#signal || !this.#link.connected) return 0;
    const { dt, max_frequency } = this.#link.info;
    const lead = Math.ceil((this.#lead * this.#speed() + EXTRA_PERIODS / max_frequency) / dt);
    const missing = lead - Math.max((this.#fedUntil ?? 0) - this.#link.step, 0);
    return missing >= lead / 4 ? missing : 0;
  }

  #feed = latestOnly(async () => {
    const values = Array.from({ length: this.#wanted() }, () => this.#next());
    if (!values.length) return;
    const { name, position } = this.#source;
    const fresh = this.#fedUntil === null;
    this.#fedUntil ??= 0;
    const { step } = await this.#link.send(
      fresh
        ? { type: "set_source", name, position, signal: { type: "samples", values } }
        : { type: "feed", name, values },
    );
    if (this.#fedUntil === null) return; // it was restarted meanwhile
    if (!fresh && step > this.#fedUntil) this.#lead = Math.min(1.5 * this.#lead, LEADS.most);
    this.#fedUntil = Math.max(this.#fedUntil, step) + values.length;
  }, REST_MILLISECONDS);

  #next() {
    const value = this.#filters.reduce((input, filter) => filter(input), this.#signal(this.#time));
    this.#time += this.#link.info.dt;
    return Math.round(value * 1e7) / 1e7; // which halves the JSON
  }
}

/** A second-order low-pass or high-pass, by the bilinear transform. `corner` is in cycles a sample. */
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
