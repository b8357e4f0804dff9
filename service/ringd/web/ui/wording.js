// Puts the daemon's messages, which name the fields of a request, into the words of the page.

export const FACE_NAMES = { z0: "Floor", z1: "Ceiling", x0: "Left", x1: "Right", y0: "Front", y1: "Back" };
export const METHOD_NAMES = { hybrid: "Full band", wave: "Waves only", geometric: "Rays only" };

const FIELDS = {
  bandwidth: "the top of the band",
  duration: "the duration",
  fit_grid: "fitting the grid",
  g: "G",
  level: "Level",
  max_frequency: "the top of the waves",
  rays: "the number of rays",
  seed: "random seed",
};
const LISTS = { maps: "Map", objects: "Object", receivers: "Receiver" };

const field = (name) => (Object.hasOwn(FIELDS, name) ? FIELDS[name] : name.replaceAll("_", " "));

// Phrases that are replaced in a whole message, since they have quotes of their own or begin it.
const PHRASES = [
  [/; to fit the cells to the room, .*|, or "grid": "cubic"$/, ""], // advice for which the page has no control
  [/"method": "(hybrid|wave|geometric)"/g, (_, method) => `“${METHOD_NAMES[method]}”`],
  [/^(maps|objects|receivers)\[(\d+)\][\w.]*/, (_, list, index) => `${LISTS[list]} ${Number(index) + 1}`],
  [/^walls\.([xyz][01])[\w.]*/, (_, face) => FACE_NAMES[face]],
  [/^materials\./, "Surface "],
];
// Words that are replaced outside quotes.
const WORDS = [
  [/\b(max_frequency|fit_grid)\b(?!`)/g, "`$1`"],
  [/\b(the|its|this|a|a lower) `(\w+)`/g, (_, article, name) => `${article} ${field(name).replace(/^the /, "")}`],
  [/`(\w+)`/g, (_, name) => field(name)],
  [/(?<=^| )(sti|t30|edt|c50|c80|d50)(?= )/g, (name) => name.toUpperCase()],
  [/(?<=^|\s)[1-9]\d{4,9}(?=[\s,;]|$)/g, (digits) => Number(digits).toLocaleString("en")],
];

const rewritten = (text, rules) => rules.reduce((result, rule) => result.replace(...rule), text);

/** A message as a sentence. What it quotes, which may be a user's name for something, stays as it is. */
export function plainly(message) {
  return rewritten(message, PHRASES)
    .split(/((?<!\w)'[^']*'|"[^"]*")/)
    .map((part, index) => (index % 2 ? part : rewritten(part, WORDS)))
    .join("")
    .replace(/^[a-z]/, (letter) => letter.toUpperCase());
}
