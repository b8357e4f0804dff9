// Turns a draft into the request that creates it, and a response's request back into a draft.

import { get, simulationPath } from "../daemon/api.js";
import { labelOf, usedMesh } from "../daemon/meshes.js";
import { roundUp } from "../draw/axes.js";
import { axesIn, degreesOf, facingOf, planeThrough, sizeOf, unitAlong, upOf } from "../draw/plane.js";
import { titleOf } from "../shell/heading.js";
import { tidy } from "../ui/parse.js";
import { wallsOf } from "../ui/walls.js";
import { placeAt } from "./draft.js";
import { draftedObject, requestedObject } from "./objects.js";

const MAP_FREQUENCIES = [31.5, 40, 50, 63, 80, 100, 125, 160, 250, 500, 1000];
// Each parameter that is mapped, and the top of the highest octave that it needs, in hertz.
const MAP_PARAMETERS = { sti: 11_220, t30: 1413, edt: 1413, c50: 1413, c80: 1413, d50: 1413, g: 1413 };
const MAP_POINTS = { cuda: 1500, cpu: 120 }; // at most, unless a spacing is typed
// Points per wavelength. With 6, the same grid reaches 1.3 times as high, and its top frequency is up to 1.5% too low.
const POINTS = { live: 6, response: 7.7 };
const DAEMON_POINTS = { cubic: 10.5, fcc: 7.7 }; // for a request that gives none
const MIN_POINTS = 4; // along each axis of the face-centred grid
const SOUND_SPEED = 343;
const HISTORY_SECONDS = 10;
const OF_WAVES = ["grid", "fit_grid", "points_per_wavelength", "courant", "damping", "options"];
const CONTROLLED = [
  "name",
  "method",
  "size",
  "shape",
  "mesh",
  "materials",
  "objects",
  "source",
  "receivers",
  "duration",
  "maps",
  "max_frequency",
  "cell_size",
  "rays",
  "device",
];

export const defaultName = ({ title, objects }) => (objects.length ? `${title}, treated` : title);

/** The fields of a program's request that the page has no control for. Rays alone take none that are about waves. */
export const extraOf = ({ extra, method }) =>
  Object.fromEntries(Object.entries(extra).filter(([field]) => method !== "geometric" || !OF_WAVES.includes(field)));

export const defaultTones = (frequency) => MAP_FREQUENCIES.filter((each) => each <= frequency);

export function defaultSpacing({ bounds, mapPlane }, backend) {
  const [width, height] = axesIn(mapPlane).map((axis) => sizeOf(bounds)[axis]);
  return tidy(Math.max(roundUp(Math.sqrt((width * height) / MAP_POINTS[backend])), 0.1));
}

/**
 * The body of the request. The `grid` has its `frequency`, which null leaves to the daemon, and says whether the room
 * is `rounded` to whole cells, which is quicker than fitting the cells to it.
 */
export function requestOf(draft, grid, backend) {
  const { mode, method, mapPlane: plane } = draft;
  const walls = Object.fromEntries(draft.surfaces.map(({ name, wall }) => [name, wall]));
  const common = {
    name: labelOf(draft.name ?? defaultName(draft)),
    method,
    ...(draft.mesh ? { mesh: draft.mesh.id, materials: walls } : { size: draft.size, walls }),
    objects: draft.objects.map(requestedObject),
    receivers: draft.receivers.map((place) => ({
      ...receiverOf(draft, place),
      position: positionOf(draft, place, grid),
    })),
    ...gridFields(draft, grid),
    ...(method !== "wave" && draft.rays && { rays: draft.rays }),
    device: draft.device,
    ...extraOf(draft),
  };
  if (mode === "live") return { ...common, history: HISTORY_SECONDS };
  const frequencies = method === "geometric" ? [] : (draft.mapFrequencies ?? defaultTones(grid.frequency));
  const { bandwidth = Infinity } = draft.extra;
  const parameters = Object.keys(MAP_PARAMETERS).filter(
    (name) => method !== "wave" && MAP_PARAMETERS[name] <= bandwidth,
  );
  const maps = [
    frequencies.length && { ...plane, frequencies },
    parameters.length && { ...plane, parameters, spacing: draft.spacing ?? defaultSpacing(draft, backend) },
  ];
  const [{ position, extra }] = draft.sources;
  return {
    ...common,
    source: extra ? { ...extra, position } : position,
    duration: draft.duration,
    maps: maps.filter(Boolean),
  };
}

/** A receiver's type, which is a head by default, except where waves alone are computed. */
export const typeOf = ({ method }, { type }) => type ?? (method === "wave" ? "omni" : "binaural");

/** Where a receiver faces, in degrees: as typed, or else towards the source. */
export const degreesFor = ({ sources: [source], up }, { degrees, position }) =>
  degrees ??
  degreesOf(
    source.position.map((metres, axis) => metres - position[axis]),
    up,
  );

/** A receiver as it is requested. Its `up` also tells the views of the result which way to draw the room. */
export function receiverOf(draft, place) {
  const [type, { name, position, extra }] = [typeOf(draft, place), place];
  const aim = type !== "omni" && { type, facing: facingOf(degreesFor(draft, place), draft.up) };
  return { name, position, up: unitAlong(draft.up), ...aim, ...extra };
}

function gridFields(draft, grid) {
  if (draft.method === "geometric") return {};
  if (draft.method === "hybrid")
    return {
      ...(grid.frequency && { max_frequency: grid.frequency }),
      ...(!isFitted(draft, grid) && { fit_grid: false }),
    };
  const cells = { max_frequency: grid.frequency, points_per_wavelength: pointsOf(draft) };
  return { grid: "fcc", fit_grid: isFitted(draft, grid), ...cells };
}

/** A room that would be rounded to too few points is fitted after all. */
const isFitted = (draft, grid) => !grid.rounded || Math.min(...sizeOf(draft.bounds)) < MIN_POINTS * cellOf(draft, grid);

const pointsOf = ({ mode, method }) => (method === "wave" ? POINTS[mode] : POINTS.response);

const cellOf = (draft, { frequency }) => SOUND_SPEED / frequency / pointsOf(draft);

/** A place's position, moved inside the box if rounding that to whole cells would leave it outside. */
export function positionOf(draft, { position }, grid) {
  if (draft.mesh || isFitted(draft, grid)) return position;
  const cell = cellOf(draft, grid);
  const rounded = (side) => Math.max(Math.round(side / cell - 1e-9), 1) * cell; // a tie goes down, to be safe
  return position.map((metres, axis) =>
    metres <= draft.size[axis] ? Math.min(metres, rounded(draft.size[axis])) : metres,
  );
}

/** Makes the draft a copy of a response. */
export async function copyResponse(draft, info) {
  const { request, method } = info;
  const [up, places] = [upOf(info), await get(simulationPath(info.id, "/places"))];
  const objects = (request.objects ?? []).map(draftedObject);
  const { position, ...emitter } = Array.isArray(info.source) ? { position: info.source } : info.source;
  const receivers = (request.receivers ?? []).map(
    ({ name, position, cell, type = "omni", facing = [1, 0, 0], ...extra }, row) => {
      const degrees = degreesOf(facing, up, 3);
      const isLevel = facing[unitAlong(up).indexOf(1)] === 0;
      const place = placeAt(name, position ?? places.receivers[row].position, "typed");
      if (String(extra.up) === String(unitAlong(up))) delete extra.up;
      return {
        ...place,
        type,
        degrees: type === "omni" ? null : degrees,
        extra: isLevel || type === "omni" ? extra : { ...extra, facing },
      };
    },
  );
  const pages = method === "wave" ? { grid: "fcc", fit_grid: true, points_per_wavelength: POINTS.response } : {};
  const daemons = method === "wave" && {
    grid: info.grid,
    fit_grid: false,
    points_per_wavelength: DAEMON_POINTS[info.grid],
  };
  const given = Object.entries(request).filter(([, value]) => value !== null);
  const isExtra = ([field, value]) =>
    !CONTROLLED.includes(field) && pages[field] !== value && (field !== "walls" || info.mesh);
  const [map] = info.maps;
  const tones = info.maps.find((each) => each.frequencies)?.frequencies;
  await draft.replace(info.mesh && usedMesh(info.mesh), {
    title: titleOf(info).replace(/, treated$/, ""),
    mode: "response",
    methods: { ...draft.methods, response: method },
    frequency: info.max_frequency && tidy(info.max_frequency),
    mapFrequencies: tones && String(tones) !== String(defaultTones(info.max_frequency)) ? tones : null,
    mapAxis: map && map.axis !== up ? map.axis : null,
    mapPosition: map?.position ?? null,
    spacing: info.maps.find((each) => each.spacing)?.spacing ?? null,
    rays: request.rays ?? null,
    duration: info.duration,
    size: info.mesh ? null : (request.size ?? info.size),
    up,
    surfaces: [...wallsOf(info)]
      .filter(([name]) => !objects.some((each) => each.name === name))
      .map(([name, { wall }]) => ({ name, wall })),
    objects,
    sources: [{ ...placeAt("Source", position, "typed"), extra: Object.keys(emitter).length ? emitter : null }],
    receivers,
    plane: map ? { axis: map.axis, position: map.position } : planeThrough(position, up),
    extra: Object.fromEntries(Object.entries({ ...daemons, ...Object.fromEntries(given) }).filter(isExtra)),
    response: info.id,
  });
  draft.save();
}
