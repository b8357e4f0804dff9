// Formats numbers for display.

const minus = (text) => text.replace(/^-(?=[0.]*$)/, "").replace(/^-/, "−");

export const fixed = (value, decimals) => (Number.isFinite(value) ? minus(value.toFixed(decimals)) : "–");

export const significant = (value, digits = 3) => minus(String(Number(value.toPrecision(digits))));

const PREFIXES = ["p", "n", "µ", "m", "", "k", "M", "G", "T"];

/** Formats a value with an SI prefix: `si(1400, "Hz")` is "1.4 kHz". */
export function si(value, unit, digits = 3) {
  const power = value ? Math.floor(Math.log10(Math.abs(value.toPrecision(digits))) / 3) : 0;
  const held = Math.min(Math.max(power, -4), 4);
  return `${significant(value / 1000 ** held, digits)} ${PREFIXES[held + 4]}${unit}`;
}

export function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(count || 1) / 10), 4);
  return `${significant(count / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 120) return si(seconds, "s", 2);
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${significant(seconds / 3600, 2)} h`;
}

/** Formats a speed, given in simulated seconds per second. */
export const pace = (speed) =>
  `${speed < 0.1 ? `1/${significant(1 / speed, 2)}` : `${significant(speed, 2)}×`} real time`;

export const metres = (size) => `${size.map((side) => significant(side, side < 10 ? 2 : 3)).join(" × ")} m`;

export const signed = (value, decimals) => fixed(value, decimals).replace(/^(?=[\d.]*[1-9])/, "+");

/** Formats an RFC 3339 time in the user's zone and language. The seconds tell two quick tries apart. */
export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

export const cellCount = ({ shape: [x, y, z], grid }) => (x * y * z) / (grid === "fcc" ? 2 : 1);
