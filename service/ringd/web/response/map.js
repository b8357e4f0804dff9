// The card that shows one of a response's maps: the level at one frequency over a plane.

import { get, getArray, simulationPath } from "../daemon/api.js";
import { rowOf } from "../daemon/npy.js";
import { LEVEL } from "../draw/colours.js";
import { colourScale } from "../draw/legend.js";
import { markersOf } from "../draw/markers.js";
import { Plan } from "../draw/plan.js";
import { boundsOf, layerOf } from "../draw/plane.js";
import figures from "../figures.json" with { type: "json" };
import { card, slider } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";
import { fixed, si, significant } from "../ui/format.js";
import { latestOnly } from "../ui/timing.js";
import { planWalls, wallOf } from "../ui/walls.js";

const { range_db, top_step_db, top_percentile } = figures.map;

export function mapCard(info, number, places, signal) {
  const { frequencies, ...plane } = info.maps[number];
  const where = `${plane.axis} = ${fixed(plane.position, 2)} m`;
  const [plan, scale, hertz] = [new Plan(`Level over the plane ${where}`), colourScale(), h("output")];

  const show = latestOnly(async (index) => {
    const query = { frequency: frequencies[index] };
    const levels = rowOf(await getArray(simulationPath(info.id, `/maps/${number}`), { query, signal }), 0);
    const sorted = levels.values.filter(Number.isFinite).sort();
    const loudest = sorted[Math.floor((top_percentile / 100) * sorted.length)] ?? 0;
    const top = top_step_db * Math.ceil(loudest / top_step_db);
    const shading = { palette: LEVEL, domain: [top - range_db, top], describe: (level) => `${significant(level)} dB` };
    plan.setField(levels, shading);
    scale.set(shading);
    setText(hertz, (tuner.ariaValueText = si(frequencies[index], "Hz", 4)));
  });
  const middle = Math.floor(frequencies.length / 2);
  const tuner = slider("Frequency of the map", { min: 0, max: frequencies.length - 1, value: middle }, show);

  plan.setView(boundsOf(info), plane);
  plan.setMarkers(markersOf(places));
  get(simulationPath(info.id, "/section"), { query: layerOf(info, plane), signal }).then(({ items }) =>
    plan.setWalls(planWalls(items, (surface) => wallOf(info, surface))),
  );
  show(middle);
  const footer = h("footer", h("p.hint", `At ${where}, re the free field at 1 m.`), scale);
  const element = card("Map", h("div.row", tuner, hertz), plan.element, footer);
  element.classList.add("map");
  return element;
}
