// Reads the user's sound files.

import { refuse } from "./parse.js";

/** A sound file's channels at `rate`, mixed and scaled to a peak of 1. */
export async function decodeSound(file, rate) {
  const audio = await new OfflineAudioContext(1, 1, rate)
    .decodeAudioData(await file.arrayBuffer())
    .catch(() => refuse(`"${file.name}" is not a sound file that this browser can read`));
  const mix = new Float32Array(audio.length);
  for (let channel = 0; channel < audio.numberOfChannels; channel++) {
    audio.getChannelData(channel).forEach((value, index) => (mix[index] += value));
  }
  const peak = peakOf(mix) || refuse(`"${file.name}" is silent`);
  return mix.map((value) => value / peak);
}

export const peakOf = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);

/** The rows of an array of channels that loudspeakers can play: two ears, or else the first, which is the pressure. */
export const audibleRows = (channels) => (channels.length === 2 ? channels : channels.slice(0, 1));
