// Reads what people type. Each parser returns a value, or throws a `Problem` that says in plain words what is wrong.

import { Problem } from "../shell/notices.js";

export const METRES = { m: 1, cm: 0.01, mm: 0.001, in: 0.0254, ft: 0.3048 };

const NUMBER = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i;
const THOUSANDS = /^[+-]?[1-9]\d{0,2},\d{3}$/;

export function refuse(detail) {
  throw new Problem({ detail });
}

/** Removes the noise that arithmetic leaves in the last digits. */
export const tidy = (value) => Number(value.toPrecision(10));

/** A number with a decimal point or a decimal comma. */
export function parseNumber(text) {
  const plain = text.trim().replace("−", "-");
  if (THOUSANDS.test(plain)) {
    refuse(`“${plain}” can be read in two ways. Type ${plain.replace(",", ".")} or ${plain.replace(",", "")}.`);
  }
  const value = NUMBER.test(plain) ? Number(plain.replace(",", ".")) : NaN;
  return Number.isFinite(value) ? value : refuse(plain ? `“${plain}” is not a number.` : "Type a number.");
}

/** A parser of a number that may be followed by one of the `units`, each of which is a factor. */
const quantity = (units) => (text) => {
  const [, number, unit] = text.toLowerCase().match(/^(.*\d)\s*([a-z]+)\s*$/) ?? [];
  return Object.hasOwn(units, unit) ? tidy(parseNumber(number) * units[unit]) : parseNumber(text);
};

export const parseLength = quantity(METRES);
export const parseMillimetres = quantity(
  Object.fromEntries(Object.entries(METRES).map(([unit, metres]) => [unit, 1000 * metres])),
);
export const parseHertz = quantity({ hz: 1, khz: 1000, k: 1000 });
export const parseSeconds = quantity({ s: 1, ms: 0.001 });

/**
 * Numbers between spaces or semicolons. A comma separates too, if a space follows it or its numbers have points.
 * It refuses a word that matches `ambiguous`.
 */
export function parseNumbers(text, ambiguous = THOUSANDS) {
  const words = text.split(/[\s;]+/).map((word) => word.replace(/,$/, ""));
  const parts = words.flatMap((word) => (word.includes(".") ? word.split(",") : [word])).filter(Boolean);
  if (parts.some((part) => /,.*,/.test(part))) refuse("Put spaces between the numbers, since a comma may be decimal.");
  const unclear = parts.find((part) => ambiguous.test(part));
  if (unclear) refuse(`“${unclear}” is unclear. Put spaces between numbers, and use a point for decimals.`);
  return parts.map(parseNumber);
}

/** A parser of numbers from `low` to `high`. */
export const between =
  (low, high, unit, parse = parseNumber) =>
  (text) => {
    const value = parse(text);
    return value >= low && value <= high ? value : refuse(`This should be from ${low} to ${high} ${unit}.`);
  };

/** A parser that gives null for an empty field. */
export const optional = (parse) => (text) => (text.trim() ? parse(text) : null);

export const parseName = (text) => text.trim() || refuse("Type a name.");
