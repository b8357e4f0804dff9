// Scales, ticks and axes, for plans and charts alike.

import { svg } from "../ui/dom.js";
import { significant } from "../ui/format.js";

const PIXELS_PER_TICK = { across: 50, up: 30 };
const PIXELS_PER_DIGIT = 6;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** A function from a value in `domain` to a pixel in `range`, with `invert` and `ticks`. */
export function scale(domain, range, logarithmic = false) {
  const [warp, unwarp] = logarithmic ? [Math.log, Math.exp] : [Number, Number];
  const low = warp(domain[0]);
  const slope = (range[1] - range[0]) / (warp(domain[1]) - low);
  return Object.assign((value) => range[0] + (warp(value) - low) * slope, {
    range,
    invert: (pixel) => unwarp(low + (pixel - range[0]) / slope),
    ticks: (gap) =>
      (logarithmic ? decadeTicks : roundTicks)(
        domain.toSorted((a, b) => a - b),
        Math.abs(range[1] - range[0]) / gap,
      ),
  });
}

/** Rounds `value` up to 1, 2 or 5 times a power of ten. */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= value * (1 - 1e-9));
}

function roundTicks([low, high], most) {
  if (!(high > low && most > 0)) return [];
  const step = roundUp((high - low) / Math.max(most, 2));
  const [first, last] = [Math.ceil(low / step - 1e-6), Math.floor(high / step + 1e-6)];
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

function decadeTicks([low, high]) {
  const ticks = [];
  for (let tick = roundUp(low); tick <= high; tick = roundUp(1.5 * tick)) ticks.push(tick);
  return ticks;
}

const tickText = (value) => significant(value, 9).replace(/(?<=[1-9]\d?)000$/, "k");

/** Grid lines and ticks for two scales, and a title for each. */
export function axes(x, y, [xTitle, yTitle], xTicks = x.ticks(PIXELS_PER_TICK.across)) {
  const [[left, right], [bottom, top]] = [x.range, y.range];
  const across = xTicks.map((tick) => [
    svg("line.grid", { x1: x(tick), x2: x(tick), y1: top, y2: bottom + 4 }),
    svg("text.middle", { x: x(tick), y: bottom + 15 }, tickText(tick)),
  ]);
  const yTicks = y.ticks(PIXELS_PER_TICK.up);
  const up = yTicks.map((tick) => [
    svg("line.grid", { x1: left - 4, x2: right, y1: y(tick), y2: y(tick) }),
    svg("text.end", { x: left - 9, y: y(tick) }, tickText(tick)),
  ]);
  const digits = Math.max(4, ...yTicks.map((tick) => tickText(tick).length));
  const aside = Math.max(left - 20 - PIXELS_PER_DIGIT * digits, 10); // clear of the ticks, but within the figure
  const titles = [
    svg("text.title.middle", { x: (left + right) / 2, y: bottom + 31 }, xTitle),
    svg("text.title.middle", { transform: `translate(${aside} ${(top + bottom) / 2}) rotate(-90)` }, yTitle),
  ];
  return svg("g.axes", across, up, titles);
}
