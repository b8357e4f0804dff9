// The cards of a response's maps. In a comparison, two maps of one plane stand side by side on one scale.

import { find, get, getArray, simulationPath } from "../daemon/api.js";
import { rowOf } from "../daemon/npy.js";
import { LEVEL } from "../draw/colours.js";
import { colourScale } from "../draw/legend.js";
import { leakMarkers, markersOf } from "../draw/markers.js";
import { Plan } from "../draw/plan.js";
import { axesIn, boundsOf, layerOf, upOf } from "../draw/plane.js";
import figures from "../figures.json" with { type: "json" };
import { card, choice, slider } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";
import { fixed, si, significant } from "../ui/format.js";
import { latestOnly } from "../ui/timing.js";
import { planWalls, sectionOf, wallOf } from "../ui/walls.js";
import { speechCaption, speechQuery } from "./speech.js";
import { parameterOf, sideName } from "./tables.js";

const { range_db, top_step_db, top_percentile } = figures.map;
const TRIMMED = 0.02; // of a parameter's values at each end, so that the few by the source do not stretch its scale
const LEAST_SPAN = 10; // of its scale, in units of its last decimal, or noise would fill it

const layersOf = (map) => map.parameters ?? map.frequencies;

/** A card for each of the last side's maps, with the other side's map of the same kind and axis if it has one. */
export function mapCards(sides, signal) {
  const mapsOf = (side) =>
    side.info.maps.map((map, number) => ({ side, map, number })).filter(({ map }) => side.info.shape || map.parameters);
  const others = sides.length > 1 ? mapsOf(sides[0]) : [];
  const cards = mapsOf(sides.at(-1)).map((own) => {
    const distance = ({ map }) => Math.abs(map.position - own.map.position);
    const isLike = ({ map }) =>
      map.axis === own.map.axis && layersOf(map).some((layer) => layersOf(own.map).includes(layer));
    const panes = [
      ...others
        .filter(isLike)
        .sort((one, other) => distance(one) - distance(other))
        .slice(0, 1),
      own,
    ];
    const layers = layersOf(own.map).filter((layer) => layersOf(panes[0].map).includes(layer));
    return (own.map.parameters ? parametersMap : tonesMap)(
      panes.map((pane) => planOf(pane, signal)),
      layers,
    );
  });
  if (cards.length % 2) cards[0].classList.add("wide"); // the last one, which has no neighbour
  return cards.reverse();
}

/** One side's plan, with `read(query)` for a layer of its map and `paint(layer, shading)`. */
function planOf({ side, map, number }, signal) {
  const { info, places } = side;
  const where = `${map.axis} = ${fixed(map.position, 2)} m`;
  const plan = new Plan(`Map of the plane ${where}`);
  const framing = (map.parameters ? roomBounds(info, signal) : Promise.resolve(boundsOf(info))).then((bounds) => {
    plan.setView(bounds, map, upOf(info));
    plan.setMarkers([...leakMarkers(info.leaks), ...markersOf(places)]);
    plan.setObjects(info.request.objects ?? []);
    return bounds;
  });
  const section = info.shape
    ? get(simulationPath(info.id, "/section"), { query: layerOf(info, map), signal }).then(({ items }) => items)
    : sectionOf(info, map, signal);
  section.then((items) => plan.setWalls(planWalls(items, (surface) => wallOf(info, surface))));
  async function paint(layer, shading) {
    const [low, high] = await framing;
    const [a, b] = axesIn(map);
    const reach = (axis, count) => (map.spacing ? low[axis] + count * map.spacing : high[axis]);
    plan.setField(layer, shading, [low, high.with(a, reach(a, layer.shape[0])).with(b, reach(b, layer.shape[1]))]);
  }
  return {
    element: h("figure", h("figcaption.hint", side.letter && sideName(side), `At ${where}`), plan.element),
    read: async (query) => rowOf(await getArray(simulationPath(info.id, `/maps/${number}`), { query, signal }), 0),
    paint,
  };
}

/** The room's own bounds, from which a map of parameters starts. Those of a deleted mesh are taken from its grid. */
async function roomBounds(info, signal) {
  if (!info.mesh) return [[0, 0, 0], info.request.size ?? info.size];
  return (await find(`v1/meshes/${info.mesh}`, { signal }))?.bounds ?? boundsOf(info);
}

/** The card for some plans. `.show(query, shade)` paints them, and `shade` gets all their finite values in order. */
function mapCard(title, tools, plans, hint) {
  const scale = colourScale();
  const element = card(
    title,
    tools,
    h(
      "div.pair",
      plans.map((plan) => plan.element),
    ),
    h("footer", hint, scale),
  );
  element.classList.add("map", ...(plans.length > 1 ? ["wide"] : []));
  element.show = latestOnly(async (query, shade) => {
    const layers = await Promise.all(plans.map(({ read }) => read(query)));
    const shading = shade(
      Float32Array.from(layers.flatMap(({ values }) => [...values.filter(Number.isFinite)])).sort(),
    );
    await Promise.all(plans.map(({ paint }, index) => paint(layers[index], shading)));
    scale.set(shading);
  });
  return element;
}

function tonesMap(plans, frequencies) {
  const [hertz, middle] = [h("output"), Math.floor(frequencies.length / 2)];
  const tuner = slider("Frequency of the map", { min: 0, max: frequencies.length - 1, value: middle }, show);
  const element = mapCard(
    "Map of a tone",
    h("div.row", tuner, hertz),
    plans,
    h("p.hint", "Level re the free field at 1 m."),
  );
  function shade(sorted) {
    const top =
      top_step_db * Math.ceil((sorted[Math.floor((top_percentile / 100) * sorted.length)] ?? 0) / top_step_db);
    const read = (level) => Number.isFinite(level) && `${fixed(level, 1)} dB`;
    return { palette: LEVEL, domain: [top - range_db, top], describe: (level) => `${significant(level)} dB`, read };
  }
  function show(index) {
    setText(hertz, (tuner.ariaValueText = si(frequencies[index], "Hz", 4)));
    element.show({ frequency: frequencies[index] }, shade);
  }
  show(middle);
  return element;
}

function parametersMap(plans, fields) {
  const hint = h("p.hint");
  const tabs = choice(
    "Parameter of the map",
    fields.map((field) => [field, parameterOf(field).name]),
    fields[0],
    show,
  );
  const element = mapCard("Map", tabs, plans, hint);
  function show(parameter) {
    const { name, unit, decimals, meaning } = parameterOf(parameter);
    const describe = (value) => `${fixed(value, decimals)} ${unit}`.trim();
    const read = (value) => Number.isFinite(value) && `${name} ${describe(value)}`;
    setText(hint, `${name}: ${meaning}, ${parameter === "sti" ? speechCaption() : "at 500 Hz and 1 kHz"}.`);
    element.showSpeech = () => parameter === "sti" && show(parameter);
    element.show([["parameter", parameter], ...(parameter === "sti" ? speechQuery() : [])], (sorted) => {
      const skipped = Math.floor(TRIMMED * sorted.length);
      const [low = 0, high = 0] = [sorted[skipped], sorted.at(-1 - skipped)];
      const margin = Math.max(LEAST_SPAN * 10 ** -decimals - (high - low), 0) / 2;
      return { palette: LEVEL, domain: [low - margin, high + margin], describe, read, tiled: true };
    });
  }
  show(fields[0]);
  return element;
}
