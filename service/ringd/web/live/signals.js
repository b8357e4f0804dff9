// What a source can play. Each signal is a function from seconds to pascals at 1 m, called with rising times.

import { decodeSound } from "../ui/sounds.js";

const TURN = 2 * Math.PI;
const TUNE = [0, 7, 12, 7, 10, 7, 5, null, 3, 7, 10, 7, 5, 3, 0, null]; // semitones
const BEAT_SECONDS = 0.28;
const DECODING_RATES = [8000, 96000]; // the range that every browser supports

/** The peak frequency of the shortest pulse that a grid carries cleanly. */
export const pulseFrequency = (top) => 0.6 * top;

export const silence = () => 0;

/** Ricker wavelets, `period()` seconds apart. */
export function pulses(top, period) {
  const frequency = pulseFrequency(top);
  let last = -Infinity;
  return (time) => {
    if (time - last > Math.max(period(), 4 / frequency)) last = time;
    const a = (Math.PI * (frequency * (time - last) - 1.2)) ** 2;
    return (1 - 2 * a) * Math.exp(-a);
  };
}

/** A sine whose phase stays continuous when `frequency()` changes. */
export function tone(frequency) {
  let [phase, before] = [0, 0];
  return (time) => {
    phase += TURN * frequency() * (time - before);
    before = time;
    return 0.4 * Math.sin(phase);
  };
}

/** A melody of plucked notes, transposed down if it would not fit below `top`. */
export function melody(top) {
  const root = Math.min(top / 2.1, 196);
  return (time) => {
    const beat = Math.floor(time / BEAT_SECONDS);
    const [note, since] = [TUNE[beat % TUNE.length], time - beat * BEAT_SECONDS];
    if (note === null) return 0;
    const phase = TURN * root * 2 ** (note / 12) * since;
    const partials = [1, 2, 3, 4].map((number) => (Math.sin(number * phase) * Math.exp(-12 * number * since)) / number);
    return 0.7 * partials.reduce((sum, partial) => sum + partial);
  };
}

export const noise = () => 2 * Math.random() - 1;

/** A sound file's channels, mixed, normalised and looped. `rate` is the sample rate at which it will be read. */
export async function recording(file, rate) {
  const decoding = Math.round(Math.min(Math.max(rate, DECODING_RATES[0]), DECODING_RATES[1]));
  const mix = await decodeSound(file, decoding);
  return (time) => {
    const place = time * decoding;
    const [before, after] = [0, 1].map((offset) => mix[(Math.floor(place) + offset) % mix.length]);
    return before + (place % 1) * (after - before);
  };
}
