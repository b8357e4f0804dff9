// The view of a live room. A room that this tab did not start is only watched, until the user presses Run or Listen.

import { Link, hasEnded } from "../daemon/link.js";
import { boundsOf, centreOf } from "../draw/plane.js";
import { heading } from "../shell/heading.js";
import { recall, remember } from "../shell/memory.js";
import { Problem, report } from "../shell/notices.js";
import { card, choice, definitionList, warningList } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";
import { fixed } from "../ui/format.js";
import { getMaterials } from "../ui/walls.js";
import { Driver } from "./driver.js";
import { Feeder, isHybrid } from "./feeder.js";
import { Places } from "./places.js";
import { Sound, isAudible, streamRate } from "./sound.js";
import { Stage } from "./stage.js";
import { Traces } from "./traces.js";
import { Walls } from "./walls.js";

const SPEEDS = [
  [1 / 500, "1/500"],
  [1 / 150, "1/150"],
  [1 / 20, "1/20"],
  [1, "Real time"],
];
const FIRST_SPEED = 1 / 150;
const OWN_SOURCE = "Source"; // what the page calls its source

export async function liveView(info, signal) {
  const materials = await getMaterials(signal);
  const link = new Link(info, signal);
  return new LiveRoom(link, materials, new Places(link, signal), signal).element;
}

class LiveRoom {
  #link;
  #driver;
  #feeder;
  #places;
  #stage;
  #traces;
  #sound;
  #hold = h("button.large", { onclick: () => this.#toggleRun() });
  #listen = h("button.primary.large", { onclick: () => this.#toggleListening() });
  #speeds = choice("Speed", SPEEDS, null, (speed) => this.#drive(speed));
  #warnings = warningList();
  #controls;

  constructor(link, materials, places, signal) {
    const speed = () => this.#driver.speed ?? 1;
    const period = () => Math.min(12 * speed(), 1); // slow enough for each pulse to be seen, or heard, by itself
    const onYield = () => {
      remember(link.info.id, { signal: null });
      this.#sound.show(null);
    };
    [this.#link, this.#places] = [link, places];
    this.#driver = new Driver(link, () => this.#show(), signal);
    this.#feeder = new Feeder(link, { source: () => this.#source, speed, onYield }, signal);
    // In slow motion a move's fade would take many seconds.
    places.onChange((moved) => moved === this.#source && speed() < 1 && this.#feeder.restart());
    this.#stage = new Stage(link, places, (door) => walls.toggleDoor(door), signal);
    this.#traces = new Traces(link);
    this.#sound = new Sound(link, places, this.#feeder, period, signal);
    const walls = new Walls(link, materials, this.#stage.plan, signal);
    const buttons = h("div.row.even", this.#listen, this.#hold);
    const playback = card("Playback", null, buttons, this.#speeds, clock(link), this.#warnings);
    this.#controls = h("fieldset.stack", playback, this.#sound.element, walls.element);
    const figures = h("div.stack", this.#stage.element, this.#traces.element);
    this.element = h("div.view", heading(link), h("div.columns", figures, this.#controls));

    link.on("state", () => this.#show());
    link.on("error", (event) => this.#showError(event, signal));
    link.on("connected", () => this.#catchUp());
    if (recall(link.info.id).source && !hasEnded(link.info))
      this.#drive(recall(link.info.id).speed ?? this.#firstSpeed);
    places.refresh();
    this.#show();
  }

  /** The source that the page plays through: the room's first, or else the one that it will make. */
  get #source() {
    const { info } = this.#link;
    return (
      this.#places.sources[0] ?? recall(info.id).source ?? { name: OWN_SOURCE, position: centreOf(boundsOf(info)) }
    );
  }

  /** A hybrid room is for hearing, and one of waves alone is for watching. */
  get #firstSpeed() {
    return isHybrid(this.#link.info) ? 1 : FIRST_SPEED;
  }

  /** Subscribes, and reads what others changed while there was no socket. Only then does the signal start again. */
  async #catchUp() {
    const { info } = this.#link;
    const receivers = isAudible(info) ? { sample_rate: streamRate(info) } : null;
    await this.#link.send({ type: "subscribe", changes: true, receivers });
    await this.#places.refresh();
    const { source, signal = this.#firstSpeed === 1 ? "melody" : "pulses" } = recall(info.id);
    if (this.#sound.playing) await this.#feeder.restart();
    else if (source && signal && this.#driver.speed) await this.#sound.play(signal, { chosen: false });
  }

  /** Sets the speed. Real time shows levels, because pressures would flicker. Other speeds mute the sound. */
  async #drive(speed) {
    const slowed = speed < this.#driver.speed;
    if (speed !== 1) this.#sound.listening = false;
    this.#stage.show(speed === 1 ? "level" : "pressure");
    this.#traces.span = Math.min(15 * speed, 2);
    remember(this.#link.info.id, { speed });
    const driving = this.#driver.drive(speed);
    this.#show();
    await Promise.all([driving, slowed && this.#feeder.restart()]);
  }

  async #toggleRun() {
    const { state } = this.#link.info;
    if (state === "idle" && !this.#driver.speed) await this.#drive(this.#firstSpeed);
    else await this.#link.send({ type: state === "paused" ? "resume" : "pause" });
  }

  async #toggleListening() {
    this.#sound.listening = !this.#sound.listening;
    this.#show();
    if (!this.#sound.listening || this.#othersRun) return;
    const { source, signal } = recall(this.#link.info.id);
    const isOwn = source || this.#source.name === OWN_SOURCE; // a program's source keeps its signal
    if (signal ? !this.#sound.playing : isOwn) this.#sound.play(signal ?? "melody", { chosen: false });
    if (this.#driver.speed !== 1) await this.#drive(1);
    if (this.#link.info.state === "paused") await this.#link.send({ type: "resume" });
  }

  async #showError(event, signal) {
    if (event.code === "behind_pace")
      await this.#link.refresh(signal); // it is among the warnings
    else report(new Problem(event));
  }

  /** Whether another client queued the current run, which this page must then leave alone. */
  get #othersRun() {
    return !this.#driver.speed && this.#link.end > this.#link.step;
  }

  #show() {
    const { info } = this.#link;
    const waiting = info.state === "idle" && !this.#driver.speed;
    setText(this.#hold, info.state === "paused" ? "Resume" : waiting ? "Run" : "Pause");
    setText(this.#listen, this.#sound.listening ? "Mute" : "Listen");
    this.#listen.disabled = !isAudible(info);
    this.#speeds.set(this.#driver.speed);
    this.#speeds.disabled = this.#othersRun;
    this.#controls.disabled = this.#stage.element.inert = hasEnded(info);
    this.#warnings.set(info.warnings);
  }
}

function clock(link) {
  const [time, step] = [h("span"), h("span")];
  function show() {
    setText(time, `${fixed(link.step * link.info.dt, 4)} s`);
    setText(step, link.step.toLocaleString("en"));
  }
  for (const type of ["slice", "state"]) link.on(type, show);
  show();
  return definitionList([
    ["Time", time],
    ["Step", step],
  ]);
}
