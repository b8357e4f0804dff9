// Downloads an impulse response's files.

import { request, simulationPath } from "../daemon/api.js";
import figures from "../figures.json" with { type: "json" };
import { titleOf } from "../shell/heading.js";
import { card } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { speechLevels, speechQuery } from "./speech.js";

const KEEP_MILLISECONDS = 60_000; // how long the browser has to save a file

const FILES = [
  ["Parameters", "/acoustics", "application/json", "acoustics.json"],
  ["Impulse response", "/response", "audio/wav", "response.wav"],
  ["Impulse response", "/response", "application/x-npy", "response.npy"],
  ["Impulse response", "/response", "application/x-sofa", "response.sofa"],
  ["Decay curves", "/decay", "application/json", "decay.json"],
  ["Spectrum", "/spectrum", "text/csv", "spectrum.csv"],
  ["Resonances", "/modes", "application/json", "modes.json"],
];

/** The card of the last side's files, and of every side's parameters. A link could not carry the token. */
export function downloadsCard(sides) {
  const { id, receivers, maps, shape } = sides.at(-1).info;
  const button = (text, name, read) =>
    h(
      "button",
      { onclick: async () => save(await read(), `ringd-${id}-${name}`) },
      `${text} `,
      h("span.tag", name.split(".").at(-1)),
    );
  const withSti = ["/acoustics", ...maps.map(({ parameters }, n) => parameters?.includes("sti") && `/maps/${n}`)];
  const fetching = ([text, route, type, name]) =>
    button(text, name, async () => {
      const query = withSti.includes(route) ? speechQuery() : null;
      return (await request(simulationPath(id, route), { query, headers: { Accept: type } })).blob();
    });
  const planes = maps.flatMap(({ parameters }, n) =>
    shape || parameters ? [[`Map ${n + 1}`, `/maps/${n}`, "application/x-npy", `map-${n + 1}.npy`]] : [],
  );
  const table = button("Parameters", "parameters.csv", () => new Blob([parametersCsv(sides)], { type: "text/csv" }));
  const files = receivers.length ? [table, FILES.filter(([, route]) => shape || route !== "/modes").map(fetching)] : [];
  const hint = sides.length > 1 && h("p.hint", "The CSV of parameters has both responses. The other files are B's.");
  const element = card("Downloads", hint, h("div.row.wrapping", files, planes.map(fetching)));
  element.classList.add("wide");
  return element;
}

function save(blob, name) {
  const url = URL.createObjectURL(blob);
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), KEEP_MILLISECONDS);
}

/** A row for each response, receiver and octave. The byte order mark tells a spreadsheet that it is UTF-8. */
function parametersCsv(sides) {
  const { parameters } = figures;
  const { speech, noise } = speechLevels();
  const heads = parameters.map(({ name, unit }) => (unit ? `${name} (${unit})` : name));
  const rows = sides.flatMap(({ info, acoustics: { bands, items } }) =>
    items.flatMap((item) =>
      bands.map((band, index) => [
        titleOf(info),
        item.receiver,
        band,
        ...parameters.map(({ field }) => item[field]?.[index]),
        item.sti,
        speech,
        noise?.[Math.round(Math.log2(band / 125))],
        info.created_at,
        info.id,
      ]),
    ),
  );
  const last = ["STI", "Speech (dB(A))", "Noise (dB)", "Created", "Id"];
  const lines = [["Response", "Receiver", "Octave (Hz)", ...heads, ...last], ...rows].map((row) =>
    row.map(cell).join(","),
  );
  return `\ufeff${lines.join("\r\n")}\r\n`;
}

/** Quotes text, and keeps a spreadsheet from taking it for a formula. */
const cell = (value) =>
  typeof value === "string" ? `"${value.replace(/^(?=\s*[=+@-])/, "'").replaceAll('"', '""')}"` : value;
