// Limits a signal to the band that a grid carries. Frequencies are in cycles per sample.

const LOWEST = 0.04; // of the highest frequency
const RINGING_PERIODS = 3; // of the lowest, in which the high-pass dies away by over 100 dB
const BUTTERWORTH = { second: Math.SQRT1_2, fourth: [0.5412, 1.3066] }; // each section's Q

/** The number of samples for which `bandPass` rings on. */
export const ringingOf = (top) => Math.ceil(RINGING_PERIODS / (LOWEST * top));

/** A band-pass filter up to `top`. Its output eventually sums to `sum`. */
export function bandPass(top, sum) {
  const high = biquad("high", LOWEST * top, BUTTERWORTH.second);
  const lows = BUTTERWORTH.fourth.map((q) => biquad("low", top, q));
  return (input) => {
    const passed = high(input) + sum;
    sum = 0;
    return lows.reduce((value, low) => low(value), passed);
  };
}

/** A second-order low-pass or high-pass, by the bilinear transform. */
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
