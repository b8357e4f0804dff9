// The card that chooses what the source plays, and listens to a receiver.

import { rowOf } from "../daemon/npy.js";
import { card, field, fileButton, select, slider } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";
import { si } from "../ui/format.js";
import { melody, noise, pulses, recording, silence, tone } from "./signals.js";
import { Speaker } from "./speaker.js";

const SIGNALS = { pulses: "Pulses", melody: "Melody", tone: "Tone", noise: "Noise", silence: "Nothing" };
const LOWEST_TONE = 20;
const VOLUME = { min: -40, max: 20, value: -6 }; // dB; at 0, one pascal is full scale
const RATES = [8000, 16000, 24000, 48000];

/** A rate that carries all of a simulation's band, and that every browser plays. */
export const streamRate = ({ max_frequency }) => RATES.find((rate) => rate >= 4 * max_frequency) ?? RATES.at(-1);

export class Sound {
  #info;
  #feeder;
  #signals;
  #speaker = null;
  #receiver = 0;
  #gain = 10 ** (VOLUME.value / 20);
  #list;
  #tuning;
  #file = h("option", { value: "file", hidden: true });

  /** `period()` gives the seconds between pulses, and `onChoose(name)` is called when the user picks a signal. */
  constructor(link, feeder, { period, onChoose }, signal) {
    const { max_frequency: top, receivers } = (this.#info = link.info);
    let pitch = Math.round(top / 3);
    this.#feeder = feeder;
    this.#signals = {
      pulses: () => pulses(top, period),
      melody: () => melody(top),
      tone: () => tone(() => pitch),
      noise: () => noise,
      silence: () => silence,
    };
    this.#list = select("What the source plays", Object.entries(SIGNALS), null, onChoose);
    this.#list.append(this.#file);
    this.#list.selectedIndex = -1;
    const hertz = h("output", si(pitch, "Hz"));
    const pitches = { min: Math.min(LOWEST_TONE, pitch), max: Math.floor(top), step: 0.5, value: pitch };
    const tuner = slider("Frequency of the tone", pitches, (value) => setText(hertz, si((pitch = value), "Hz", 4)));
    this.#tuning = Object.assign(field("Pitch", tuner, hertz), { hidden: true });
    const open = fileButton("File…", "audio/*", (file) => this.#load(file).then(() => onChoose("file")));
    const options = receivers.map((name, row) => [String(row), name]);
    this.element = card(
      "Sound",
      null,
      field("Source", this.#list, open),
      this.#tuning,
      receivers.length > 1 &&
        field(
          "Hear",
          select("Receiver to hear", options, "0", (row) => (this.#receiver = +row)),
        ),
      field(
        "Volume",
        slider("Volume", VOLUME, (decibels) => this.#setVolume(decibels)),
      ),
      h("p.hint", `This room carries sound up to ${si(top, "Hz")}.${top < 500 ? " Headphones help." : ""}`),
    );
    link.on("samples", ({ array }) => this.#speaker?.push(rowOf(array, this.#receiver).values));
    signal.addEventListener("abort", () => (this.listening = false));
  }

  get listening() {
    return this.#speaker !== null;
  }

  set listening(wanted) {
    this.#speaker?.close();
    this.#speaker = wanted ? new Speaker(streamRate(this.#info), this.#gain) : null;
  }

  /** Plays the signal of that name. A file that was lost in a reload plays as silence. */
  async play(name) {
    const known = name in this.#signals ? name : "silence";
    this.#list.value = known;
    this.#tuning.hidden = known !== "tone";
    await this.#feeder.play(this.#signals[known]);
  }

  async #load(file) {
    const signal = await recording(file, 1 / this.#info.dt);
    this.#signals.file = () => signal;
    Object.assign(this.#file, { textContent: file.name, hidden: false });
  }

  #setVolume(decibels) {
    this.#gain = 10 ** (decibels / 20);
    if (this.#speaker) this.#speaker.volume = this.#gain;
  }
}
