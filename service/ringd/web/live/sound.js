// The card that chooses what the source plays, and listens to a receiver that may turn.

import { rowOf } from "../daemon/npy.js";
import { degreesOf, facingOf, upOf } from "../draw/plane.js";
import { keepFile, keptFile } from "../shell/files.js";
import { recall, remember } from "../shell/memory.js";
import { card, field, fileButton, select, slider } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";
import { takeDrops } from "../ui/drops.js";
import { fixed, pace, si } from "../ui/format.js";
import { refuse } from "../ui/parse.js";
import { audibleRows, peakOf } from "../ui/sounds.js";
import { feedRate, isHybrid } from "./feeder.js";
import { melody, noise, pulses, recording, silence, tone } from "./signals.js";
import { Speaker } from "./speaker.js";

const SIGNALS = { pulses: "Pulses", melody: "Melody", tone: "Tone", noise: "Noise", silence: "Nothing" };
const TONES = { lowest: 20, highest: 2000 };
const VOLUME = { min: -40, max: 20, value: -6 }; // dB; at 0, one pascal is full scale
const RATES = [8000, 16000, 24000, 48000];
const SILENT = { pascals: 1e-5, milliseconds: 2000 };
const BROKEN = { speed: 0.8, readings: 5 }; // a room that was slower, over so many readings of its clock, has gaps
const MAX_STREAMED = 64; // a stream has every channel, and a browser cannot take thousands

const topOf = (info) => (isHybrid(info) ? info.bandwidth : info.max_frequency);

/** A rate that carries all of a simulation's band, and that every browser plays. */
export const streamRate = (info) => RATES.find((rate) => rate >= 4 * topOf(info)) ?? RATES.at(-1);

export const isAudible = ({ channels }) => channels.length > 0 && channels.length <= MAX_STREAMED;

export class Sound {
  playing = null; // the name of the signal that this page gives the source
  #link;
  #places;
  #feeder;
  #signals;
  #speaker = null;
  #receiver;
  #gain;
  #heardAt = 0;
  #readings = []; // `[seconds, simulated seconds]`, while the room is running and listened to
  #list = select("What the source plays", Object.entries(SIGNALS), null, (name) => this.play(name));
  #file = h("option", { value: "file", hidden: true });
  #reason = h("p.notice", { role: "status" });
  #tuning;

  /** `period()` gives the seconds between pulses. */
  constructor(link, places, feeder, period, signal) {
    const { info } = link;
    const top = topOf(info);
    let { pitch = Math.round(info.max_frequency / 3) } = recall(info.id);
    const { receiver = 0, volume = VOLUME.value } = recall(info.id);
    [this.#link, this.#places, this.#feeder] = [link, places, feeder];
    this.#receiver = receiver;
    this.#setVolume(volume);
    this.#signals = {
      pulses: () => pulses(info.max_frequency, period),
      melody: () => melody(top),
      tone: () => tone(() => pitch),
      noise: () => noise,
      silence: () => silence,
    };
    this.#list.append(this.#file);
    const hertz = h("output", si(pitch, "Hz", 4));
    const highest = Math.floor(Math.min(top, Math.max(info.max_frequency, TONES.highest)));
    const pitches = { min: Math.min(TONES.lowest, pitch), max: highest, step: 0.5, value: pitch };
    const tuner = slider("Frequency of the tone", pitches, (value) => {
      remember(info.id, { pitch: (pitch = value) });
      setText(hertz, si(pitch, "Hz", 4));
    });
    this.#tuning = field("Pitch", tuner, hertz);
    const turning = this.#turning();
    const options = info.receivers.map((name, row) => [String(row), name]);
    const hear = select("Receiver to hear", options, String(receiver), (row) => {
      remember(info.id, { receiver: (this.#receiver = +row) });
      turning.show();
    });
    const band = isHybrid(info) ? "Headphones give a head its directions." : "A full-band room goes higher.";
    this.element = card(
      "Sound",
      null,
      field(
        "Source",
        this.#list,
        fileButton("File…", "audio/*", (file) => this.#open(file)),
      ),
      this.#tuning,
      options.length > 1 && field("Hear", hear),
      turning,
      field(
        "Volume",
        slider("Volume", { ...VOLUME, value: volume }, (decibels) => this.#setVolume(decibels)),
      ),
      this.#reason,
      h("p.hint", `This room carries sound up to ${si(top, "Hz")}. ${band}`),
    );
    this.show(null);
    takeDrops(this.element, (file) => this.#open(file), signal);
    link.on("samples", ({ array }) => this.#hear(array));
    const explaining = setInterval(() => this.#explain(), SILENT.milliseconds / 4);
    signal.addEventListener("abort", () => {
      clearInterval(explaining);
      this.listening = false;
    });
  }

  get listening() {
    return this.#speaker !== null;
  }

  set listening(wanted) {
    this.#speaker?.close();
    this.#speaker = wanted ? new Speaker(streamRate(this.#link.info), this.#gain) : null;
    this.#heardAt = performance.now();
  }

  /** Plays the signal of that name. One that the user has `chosen` comes back after a reload. */
  async play(name, { chosen = true } = {}) {
    const { id } = this.#link.info;
    if (!(name in this.#signals)) {
      await this.#load(
        (await keptFile(recall(id).file)) || refuse("The sound file is no longer here. Choose it again."),
      );
    }
    if (chosen) remember(id, { signal: name });
    this.show(name);
    await this.#feeder.play(this.#signals[name]);
  }

  /** Shows which signal is playing. Null is none of this page's. */
  show(name) {
    this.#list.value = this.playing = name;
    this.#tuning.hidden = name !== "tone";
  }

  /** The control that turns the receiver that is heard, if that has a direction. */
  #turning() {
    const [up, degrees] = [upOf(this.#link.info), h("output")];
    const place = () => this.#places.receivers[this.#receiver];
    const range = slider("Facing of the listener", { min: -180, max: 180, step: 5 }, (angle) =>
      this.#places.change(place(), { facing: facingOf(angle, up) }),
    );
    const element = field("Faces", range, degrees);
    element.show = () => {
      element.hidden = !place()?.facing;
      if (element.hidden) return;
      const angle = degreesOf(place().facing, up);
      if ((angle - range.valueAsNumber) % 360) range.value = angle;
      setText(degrees, `${fixed(angle, 0)}°`);
    };
    this.#places.onChange(element.show);
    element.show();
    return element;
  }

  #hear(array) {
    if (!this.#speaker) return;
    const { channels, receivers } = this.#link.info;
    const own = channels.flatMap(({ receiver }, row) =>
      receiver === receivers[this.#receiver] ? rowOf(array, row) : [],
    );
    const rows = audibleRows(own).map(({ values }) => values);
    if (peakOf(rows[0]) > SILENT.pascals) this.#heardAt = performance.now();
    this.#speaker.push(rows);
  }

  /** Says why there is no sound, if some is expected. */
  #explain() {
    const { info } = this.#link;
    const isSilent = this.listening && performance.now() - this.#heardAt > SILENT.milliseconds;
    const speed = this.#recentSpeed();
    const reasons = [
      [!isAudible(info), `Listening needs a receiver, and at most ${MAX_STREAMED} channels.`],
      [isSilent && info.state !== "running", `There is no sound while the room is ${info.state}.`],
      [
        isSilent && [null, "silence"].includes(this.playing),
        "Nothing is playing. Choose a signal for the source, or click to clap.",
      ],
      [speed > 0 && speed < BROKEN.speed, `The sound breaks up, because the room runs at only ${pace(speed)}.`],
      [isSilent, "No sound is reaching this receiver."],
    ];
    setText(this.#reason, reasons.find(([holds]) => holds)?.[1] ?? "");
  }

  /** Reads the room's clock, and gives its speed in simulated seconds per second. That is NaN until it is known. */
  #recentSpeed() {
    const { info, step } = this.#link;
    const now = [performance.now() / 1000, step * info.dt];
    this.#readings = this.listening && info.state === "running" ? [...this.#readings, now].slice(-BROKEN.readings) : [];
    const [first] = this.#readings;
    return this.#readings.length === BROKEN.readings ? (now[1] - first[1]) / (now[0] - first[0]) : NaN;
  }

  async #open(file) {
    await this.#load(file);
    remember(this.#link.info.id, { file: await keepFile(file) });
    await this.play("file");
  }

  async #load(file) {
    const signal = await recording(file, feedRate(this.#link.info));
    this.#signals.file = () => signal;
    Object.assign(this.#file, { textContent: file.name, hidden: false });
  }

  #setVolume(decibels) {
    remember(this.#link.info.id, { volume: decibels });
    this.#gain = 10 ** (decibels / 20);
    if (this.#speaker) this.#speaker.volume = this.#gain;
  }
}
