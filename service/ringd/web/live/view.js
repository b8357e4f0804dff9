// The view of a live room. A room that this tab did not start is only watched, until the user presses Run.

import { get, simulationPath } from "../daemon/api.js";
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
import { Sound, streamRate } from "./sound.js";
import { Stage, isClap } from "./stage.js";
import { Traces } from "./traces.js";
import { Feeder } from "./feeder.js";
import { Walls } from "./walls.js";

const SPEEDS = [
  [1 / 500, "1/500"],
  [1 / 150, "1/150"],
  [1 / 20, "1/20"],
  [1, "Real time"],
];
const FIRST_SPEED = 1 / 150;
const MAX_STREAMED = 64; // a stream has every receiver, and a browser cannot take thousands

export async function liveView(info, signal) {
  const path = simulationPath(info.id, "/places");
  const [materials, places] = await Promise.all([getMaterials(signal), get(path, { signal })]);
  places.sources = places.sources.filter((source) => !isClap(source));
  return new LiveRoom(new Link(info, signal), materials, places, signal).element;
}

class LiveRoom {
  #link;
  #driver;
  #feeder;
  #source;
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
    const memory = recall(link.info.id);
    const speed = () => this.#driver.speed ?? 1;
    const period = () => Math.min(12 * speed(), 1); // slow enough for each pulse to be seen, or heard, by itself
    [this.#link, this.#places] = [link, places];
    this.#source = places.sources[0] ?? memory.source ?? { name: "Source", position: centreOf(boundsOf(link.info)) };
    this.#driver = new Driver(link, signal);
    this.#feeder = new Feeder(link, this.#source, speed, signal);
    // In slow motion a move's fade would take many seconds.
    const onMoved = (place) => place === this.#source && speed() < 1 && this.#feeder.restart();
    this.#stage = new Stage(link, places, { onDoor: (door) => walls.toggleDoor(door), onMoved }, signal);
    this.#traces = new Traces(link);
    this.#sound = new Sound(link, this.#feeder, { period, onChoose: (name) => this.#choose(name) }, signal);
    const walls = new Walls(link, materials, this.#stage.plan, signal);
    const buttons = h("div.row.even", this.#listen, this.#hold);
    const playback = card("Playback", null, buttons, this.#speeds, clock(link), this.#warnings);
    this.#controls = h("fieldset.stack", playback, this.#sound.element, walls.element);
    const figures = h("div.stack", this.#stage.element, this.#traces.element);
    this.element = h("div.view", heading(link), h("div.columns", figures, this.#controls));

    link.on("state", () => this.#show());
    link.on("error", (event) => this.#showError(event, signal));
    link.on("connected", () => this.#subscribe());
    if (memory.driving && !hasEnded(link.info)) {
      this.#drive(memory.speed ?? FIRST_SPEED);
      if (memory.source || memory.signal) this.#play(memory.signal ?? "pulses");
    }
    this.#show();
  }

  async #subscribe() {
    const { info } = this.#link;
    if (isAudible(info)) await this.#link.send({ type: "subscribe", receivers: { sample_rate: streamRate(info) } });
  }

  /** Sets the speed. Real time shows levels, because pressures would flicker. Other speeds mute the sound. */
  async #drive(speed) {
    const slowed = speed < this.#driver.speed;
    if (speed !== 1) this.#sound.listening = false;
    this.#stage.show(speed === 1 ? "level" : "pressure");
    this.#traces.span = Math.min(15 * speed, 2);
    remember(this.#link.info.id, { driving: true, speed });
    const driving = this.#driver.drive(speed);
    this.#show();
    await Promise.all([driving, slowed && this.#feeder.restart()]);
  }

  async #toggleRun() {
    const { state } = this.#link.info;
    if (state === "idle" && !this.#driver.speed) await this.#drive(FIRST_SPEED);
    else await this.#link.send({ type: state === "paused" ? "resume" : "pause" });
  }

  async #toggleListening() {
    this.#sound.listening = !this.#sound.listening;
    this.#show();
    if (!this.#sound.listening || this.#othersRun) return;
    const { source, signal } = recall(this.#link.info.id);
    if (source && !signal) this.#play("melody");
    if (this.#driver.speed !== 1) await this.#drive(1);
    if (this.#link.info.state === "paused") await this.#link.send({ type: "resume" });
  }

  async #choose(name) {
    remember(this.#link.info.id, { signal: name });
    await this.#play(name);
  }

  async #play(name) {
    if (!this.#places.sources.length) this.#places.sources.push(this.#source);
    this.#stage.showPlaces();
    await this.#sound.play(name);
  }

  async #showError(event, signal) {
    if (event.code === "behind_pace")
      await this.#link.refresh(signal); // it is among the warnings
    else report(new Problem(event));
  }

  /** Whether another client queued the current run, which this page must then leave alone. */
  get #othersRun() {
    return !this.#driver.speed && this.#link.info.steps_remaining > 0;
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

const isAudible = ({ receivers }) => receivers.length > 0 && receivers.length <= MAX_STREAMED;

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
