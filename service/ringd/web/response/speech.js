// The levels of speech and noise that STI is for. They hold for every response in this tab, so that any two compare.

import { recall, remember } from "../shell/memory.js";
import { h } from "../ui/dom.js";
import { entry, group } from "../ui/entry.js";
import { between, optional, parseNumbers, refuse } from "../ui/parse.js";

const MEMORY = "speech";
const OCTAVES = 7; // from 125 Hz to 8 kHz
const NORMAL_VOICE = 60; // dB(A) at 1 m
const LOUDEST = 140;

/** The `speech` in dB(A) at 1 m and the `noise` in dB for each octave. Both are null if only the room counts. */
export function speechLevels() {
  const { speech = null, noise = null } = recall(MEMORY);
  return {
    speech: speech ?? (noise && NORMAL_VOICE),
    noise: noise?.length === 1 ? Array(OCTAVES).fill(noise[0]) : noise,
  };
}

export function speechQuery() {
  const { speech, noise } = speechLevels();
  return speech === null ? [] : [["speech", speech], ...(noise ?? []).map((level) => ["noise", level])];
}

/** What STI is for, as the end of a sentence. */
export function speechCaption() {
  const { speech, noise } = speechLevels();
  return speech === null ? "for the room alone" : `for speech of ${speech} dB(A), ${noise ? "with" : "without"} noise`;
}

export function speechFields(onChange) {
  const { typed = {} } = recall(MEMORY);
  const level = (label, key, parse, options) =>
    entry(
      label,
      () => recall(MEMORY)[key],
      (value) => onChange(remember(MEMORY, { [key]: value })),
      { parse: optional(parse), typed, key, ...options },
    );
  const speech = level("Level of the speech", "speech", between(0, LOUDEST, "dB(A)"));
  const noise = level("Level of the noise", "noise", parseNoise, {
    format: (levels) => levels.join(" "),
    placeholder: "none; one level, or seven",
  });
  const labelled = (text, input) => h("label", h("span.caption", text), input);
  const fields = [labelled("Speech at 1 m, dB(A)", speech), labelled("Noise by octave, 125 Hz to 8 kHz, dB", noise)];
  const element = group(null, h("div.speech", fields));
  function show() {
    speech.placeholder = speechLevels().speech ?? "any";
  }
  element.addEventListener("change", () => show(remember(MEMORY, { typed })));
  show();
  return element;
}

function parseNoise(text) {
  const levels = parseNumbers(text);
  if (![1, OCTAVES].includes(levels.length)) {
    refuse(`Type one level for every octave, or seven for 125 Hz to 8 kHz. There are ${levels.length} here.`);
  }
  return levels.every((level) => Math.abs(level) <= 100) ? levels : refuse("A level should be from -100 to 100 dB.");
}
