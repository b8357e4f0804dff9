// The card that plays a sound as a response's receiver hears it.
//
// Two responses play in step and at one gain, and the switch only chooses which is heard. So the one that is louder
// in the room is louder here.

import { getArray, simulationPath } from "../daemon/api.js";
import { rowOf } from "../daemon/npy.js";
import { melody } from "../live/signals.js";
import { keepFile, keptFile } from "../shell/files.js";
import { recall, remember } from "../shell/memory.js";
import { card, choice, field, fileButton, select } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";
import { takeDrops } from "../ui/drops.js";
import { refuse } from "../ui/parse.js";
import { audibleRows, decodeSound, peakOf } from "../ui/sounds.js";

const RATE = 48_000;
const PEAK = 0.7;
const MAX_SECONDS = 60; // of a file
const MELODY_SECONDS = 4.48;
const FADE_SECONDS = 0.005; // the time constant of the switch
const MEMORY = "listening";

export function listeningCard(sides, signal) {
  const { sound = "impulse", file: key, name } = recall(MEMORY);
  const own = h("option", { value: "file", hidden: !key }, name);
  const list = select(
    "Sound to play",
    [
      ["impulse", "The impulse"],
      ["melody", "A melody"],
    ],
    null,
    choose,
  );
  const button = h("button.primary.large", { onclick: () => (playing ? stop() : play()) }, "Play");
  const letters = sides.map(({ letter }, index) => [index, letter]);
  const switcher = sides.length > 1 && choice("Response to hear", letters, 1, (index) => fade((heard = index)));
  const hint = h("p.hint");
  let [context, playing, heard] = [null, null, sides.length - 1];
  list.append(own);
  list.value = sound;

  async function choose(sound) {
    remember(MEMORY, { sound: (list.value = sound) });
    if (playing) await play();
  }

  async function open(file) {
    await decodeSound(file, RATE);
    remember(MEMORY, { file: await keepFile(file), name: file.name, sound: "file" });
    Object.assign(own, { textContent: file.name, hidden: false, selected: true });
    await play();
  }

  async function play() {
    stop();
    context ??= new AudioContext();
    const voices = (playing = []);
    setText(button, "Stop");
    button.ariaBusy = "true";
    try {
      const dry = await drySound(list.value);
      const buffers = await Promise.all(sides.map((side) => auralize(dry, side, longestOf(sides), signal)));
      if (playing !== voices) return;
      const peak =
        Math.max(...buffers.flatMap((buffer) => channelsOf(buffer).map(peakOf))) ||
        refuse("No sound reaches this receiver.");
      const level = new GainNode(context, { gain: PEAK / peak });
      const [loop, time] = [list.value !== "impulse" || sides.length > 1, context.currentTime + 0.05];
      level.connect(context.destination);
      for (const [index, buffer] of buffers.entries()) {
        const source = new AudioBufferSourceNode(context, { buffer, loop });
        const gate = new GainNode(context, { gain: Number(index === heard) });
        source.onended = () => playing === voices && stop();
        source.connect(gate).connect(level);
        source.start(time);
        voices.push({ source, gate });
      }
    } catch (error) {
      if (playing === voices) stop();
      throw error;
    } finally {
      button.ariaBusy = "false";
    }
  }

  function stop() {
    playing?.forEach(({ source }) => source.stop());
    playing = null;
    setText(button, "Play");
  }

  function fade() {
    playing?.forEach(({ gate }, index) =>
      gate.gain.setTargetAtTime(Number(index === heard), context.currentTime, FADE_SECONDS),
    );
  }

  async function show() {
    const notes = [
      sides.some(({ item }) => item.iacc) && "This receiver is a head, so wear headphones.",
      sides.some(({ info }) => !info.rays) && "Waves alone give only the bass.",
      switcher ? "A and B play at one gain." : `A file plays for up to ${MAX_SECONDS} s.`,
    ];
    setText(hint, notes.filter(Boolean).join(" "));
    if (playing) await play();
  }

  signal.addEventListener("abort", () => context?.close());
  const controls = [
    field("Sound", list, fileButton("Your file…", "audio/*", open)),
    h("div.row.even.transport", button, switcher),
  ];
  const element = card("Listen", null, controls, hint);
  takeDrops(element, open, signal);
  return Object.assign(element, { show });
}

const longestOf = (sides) => Math.max(...sides.map(({ info }) => info.duration));

const channelsOf = (buffer) => Array.from({ length: buffer.numberOfChannels }, (_, ear) => buffer.getChannelData(ear));

async function drySound(name) {
  if (name === "impulse") return Float32Array.of(1);
  if (name === "melody") {
    const tune = melody(RATE / 2);
    return Float32Array.from({ length: MELODY_SECONDS * RATE }, (_, index) => tune(index / RATE));
  }
  const file = (await keptFile(recall(MEMORY).file)) || refuse("The sound file is no longer here. Choose it again.");
  return (await decodeSound(file, RATE)).subarray(0, MAX_SECONDS * RATE);
}

/** Convolves a sound with a side's response, without normalising. It rings on for `seconds`. */
async function auralize(dry, { info, receiver }, seconds, signal) {
  const query = { receiver, sample_rate: RATE };
  const response = await getArray(simulationPath(info.id, "/response"), { query, signal });
  const rows = audibleRows(Array.from({ length: response.shape[0] }, (_, row) => rowOf(response, row).values));
  const context = new OfflineAudioContext(rows.length, dry.length + Math.round(seconds * RATE) - 1, RATE);
  const source = new AudioBufferSourceNode(context, { buffer: bufferOf([dry]) });
  const room = new ConvolverNode(context, { disableNormalization: true, buffer: bufferOf(rows) });
  source.connect(room).connect(context.destination);
  source.start();
  return context.startRendering();
}

function bufferOf(rows) {
  const buffer = new AudioBuffer({ length: rows[0].length, numberOfChannels: rows.length, sampleRate: RATE });
  rows.forEach((row, channel) => buffer.copyToChannel(row, channel));
  return buffer;
}
