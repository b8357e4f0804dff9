// Plays a signal through a source, by feeding it a little ahead of the run.
//
// In a room of waves alone, a source's values must sum to zero, or they leave a steady pressure. A high-pass filter
// ensures that, if it may ring out when the page is left. If values are dropped before they are played, the next
// values cancel the sum so far. A hybrid room does its own filtering.

import { recall, remember } from "../shell/memory.js";
import { latestOnly } from "../ui/timing.js";
import { bandPass, ringingOf } from "./filters.js";

const LEADS = { least: 0.4, most: 2 }; // seconds of wall time to feed ahead, which grows after each underrun
const EXTRA_PERIODS = 6; // of the highest frequency, so that a whole pulse is ahead, and a hybrid room's filters too
const REST_MILLISECONDS = 80;
const HYBRID_RATE = 44_100;

export const isHybrid = ({ method }) => method === "hybrid";

/** Values per second. */
export const feedRate = (info) => (isHybrid(info) ? HYBRID_RATE : 1 / info.dt);

export class Feeder {
  #link;
  #source;
  #speed;
  #makeSignal = null;
  #signal = null;
  #time = 0; // of the signal
  #filter = null; // null until `set_source` has been sent
  #echoes = 0; // the `change` events to come of this page's own `set_source`
  #lead = LEADS.least;
  #fed; // the `sum` of all values, the sample at which they `end`, and the `last` ones, which may be unplayed

  /**
   * `source()` gives `{name, position}`, and `speed()` says how fast the room runs. It calls `onYield()` when another
   * client has given the source a signal.
   */
  constructor(link, { source, speed, onYield }, signal) {
    [this.#link, this.#source, this.#speed] = [link, source, speed];
    this.#fed = recall(link.info.id).fed ?? { sum: 0, end: 0, last: [] };
    for (const type of ["progress", "slice", "samples"]) link.on(type, () => this.#wanted() && this.#feed());
    link.on("connected", () => ([this.#echoes, this.#signal] = [0, null])); // until the view restarts it
    link.on("change", ({ command }) => {
      if (command.type !== "set_source" || command.name !== source().name) return;
      if (this.#echoes) this.#echoes--;
      else onYield((this.#makeSignal = this.#signal = this.#filter = null));
    });
    addEventListener("pagehide", () => this.#leave(), { signal });
    signal.addEventListener("abort", () => this.#leave());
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

  #leave() {
    const { info, connected } = this.#link;
    if (!isHybrid(info)) {
      if (this.#signal && this.#filter && connected) {
        this.#send(Array.from({ length: ringingOf(info.max_frequency * info.dt) }, () => this.#filter(0)));
      }
      remember(info.id, { fed: this.#fed });
    }
    this.#signal = this.#filter = null;
  }

  #sampleAt(step) {
    return Math.round(step * this.#link.info.dt * feedRate(this.#link.info));
  }

  /** How many values to feed now: none, or enough to be worth a command. */
  #wanted() {
    const { info, connected, step } = this.#link;
    if (!this.#signal || !connected) return 0;
    const lead = Math.ceil((this.#lead * this.#speed() + EXTRA_PERIODS / info.max_frequency) * feedRate(info));
    const missing = this.#filter ? lead - Math.max(this.#fed.end - this.#sampleAt(step), 0) : lead;
    return missing >= lead / 4 ? missing : 0;
  }

  #feed = latestOnly(async () => {
    if (!this.#filter && this.#wanted()) await this.#setSource();
    const values = Array.from({ length: this.#wanted() }, () => this.#next());
    if (values.length) await this.#send(values);
  }, REST_MILLISECONDS);

  async #send(values) {
    const before = this.#fed;
    this.#fed = extended(before, values, this.#sampleAt(this.#link.step)); // in case the page is left before the reply
    const { step } = await this.#link.send({ type: "feed", name: this.#source().name, values });
    this.#fed = extended(before, values, this.#sampleAt(step));
    if (before.last.length && this.#sampleAt(step) > before.end) this.#lead = Math.min(1.5 * this.#lead, LEADS.most);
  }

  async #setSource() {
    const [{ info }, { name, position }] = [this.#link, this.#source()];
    const signal = { type: "samples", values: [], sample_rate: isHybrid(info) ? HYBRID_RATE : null };
    this.#echoes++;
    const { step } = await this.#link.send({ type: "set_source", name, position, signal }).catch((error) => {
      [this.#echoes, this.#signal] = [Math.max(this.#echoes - 1, 0), null];
      throw error;
    });
    const sum = this.#fed.sum - total(unplayed(this.#fed, this.#sampleAt(step)));
    this.#fed = { sum, end: this.#sampleAt(step), last: [] };
    this.#filter = isHybrid(info) ? Number : bandPass(info.max_frequency * info.dt, -sum);
    if (String(position) !== String(this.#source().position)) await this.#setSource(); // it was dragged on meanwhile
  }

  #next() {
    const value = this.#filter(this.#signal(this.#time));
    this.#time += 1 / feedRate(this.#link.info);
    return Math.round(value * 1e7) / 1e7; // rounding halves the size of the JSON
  }
}

const total = (values) => values.reduce((sum, value) => sum + value, 0);

const unplayed = ({ end, last }, sample) => (end > sample ? last.slice(sample - end) : []);

function extended(fed, values, sample) {
  const last = unplayed(fed, sample).concat(values);
  return { sum: fed.sum + total(values), end: sample + last.length, last };
}
