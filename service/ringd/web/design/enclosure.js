// Finds the walls around a draft's places. A mesh's bounds may also hold other rooms, the space above a ceiling, or
// that under a raked floor.

import { clamp } from "../draw/axes.js";
import { AXES, axesIn, centreOf, planeThrough } from "../draw/plane.js";
import { sectionOf } from "../ui/walls.js";

const CEILING_PROBES = [0.2, 0.5, 0.8]; // shares of the room's length, at which a sloping ceiling is measured
const GRAZE = 0.002; // metres by which a wall may reach into a square that slides along it
const HEAD_STARTS = [1, 0.5]; // shares of the way to the first wall, after which a sliding square turns
const TURNS = 6;

/**
 * The box around the source, as `[low, high]`, the height of the `ceiling` where that is lowest, and the four
 * `corners(side)` in which a column of that side can stand.
 */
export async function enclosureOf(draft) {
  const {
    bounds,
    sources: [source],
  } = draft;
  const isInside = source.position.every((metres, axis) => metres > bounds[0][axis] && metres < bounds[1][axis]);
  const position = isInside ? source.position : centreOf(bounds);
  const [top, [a, b]] = [AXES.indexOf(draft.up), axesIn({ axis: draft.up })];
  const room = { mesh: draft.mesh?.id, size: draft.size };
  const planes = [draft.up, AXES[b]].map((axis) => planeThrough(position, axis));
  const [level, upright] = await Promise.all(
    planes.map(async (plane) => segmentsOf(await sectionOf(room, plane), plane)),
  );
  const [low, high] = structuredClone(bounds);
  for (const [axis, other] of [
    [a, b],
    [b, a],
  ]) {
    const walls = crossings(level, axis, other, position[other]);
    low[axis] = Math.max(low[axis], ...walls.filter((metres) => metres < position[axis]));
    high[axis] = Math.min(high[axis], ...walls.filter((metres) => metres > position[axis]));
  }
  const overhead = CEILING_PROBES.flatMap((share) => crossings(upright, top, a, low[a] + share * (high[a] - low[a])));
  const ceiling = Math.min(high[top], ...overhead.filter((metres) => metres > position[top]));
  function corners(side) {
    const start = position.map((metres, axis) => clamp(metres, low[axis] + side / 2, high[axis] - side / 2));
    const floor = { segments: level, bounds, axes: [a, b], half: side / 2 };
    return [-1, 1].flatMap((first) => [-1, 1].map((second) => cornerOf(floor, start, { [a]: first, [b]: second })));
  }
  return { bounds: [low, high], ceiling, corners };
}

/** The heights `[floor, ceiling]` of the tallest space above or below a point. It is undefined outside the walls. */
export async function storeyAt({ mesh, up }, point) {
  const [top, [a, b]] = [AXES.indexOf(up), axesIn({ axis: up })];
  const plane = planeThrough(point, AXES[b]);
  const segments = segmentsOf(await sectionOf({ mesh: mesh.id }, plane), plane);
  const heights = crossings(segments, top, a, point[a]).sort((one, other) => one - other);
  const spaces = heights.slice(1).map((ceiling, index) => [heights[index], ceiling]);
  return spaces.filter(tallness).sort((one, other) => tallness(other) - tallness(one))[0];
}

const tallness = ([floor, ceiling]) => ceiling - floor;

/** Slides a square from `start` along each axis in turn, and gives the furthest centre that it reaches by any route. */
function cornerOf(floor, start, signs) {
  const ends = [floor.axes, floor.axes.toReversed()].flatMap((axes) =>
    HEAD_STARTS.map((share) => {
      const centre = [...start];
      for (let turn = 0; turn < TURNS; turn++) {
        const axis = axes[turn % 2];
        centre[axis] += signs[axis] * (turn ? 1 : share) * clearance(floor, centre, axis, signs[axis]);
      }
      return centre;
    }),
  );
  const progress = (centre) => floor.axes.reduce((sum, axis) => sum + signs[axis] * centre[axis], 0);
  return ends.reduce((best, centre) => (progress(centre) > progress(best) ? centre : best));
}

/** How far a square can move along an axis before it meets a wall or the bounds. */
function clearance({ segments, bounds, axes, half }, centre, axis, sign) {
  const other = axes.find((each) => each !== axis);
  const edges = [centre[other] - half + GRAZE, centre[other] + half - GRAZE];
  const obstacles = [
    ...bounds.map((corner) => corner[axis]),
    ...edges.flatMap((edge) => crossings(segments, axis, other, edge)),
    ...segments.flat().flatMap((end) => (end[other] > edges[0] && end[other] < edges[1] ? end[axis] : [])),
  ];
  const distances = obstacles.map((metres) => sign * (metres - centre[axis])).filter((distance) => distance > 0);
  return distances.reduce((least, distance) => Math.min(least, distance), distances[0] ?? half) - half;
}

/** A section's segments, as pairs of points that are indexed by the room's axes. */
function segmentsOf(items, plane) {
  const [first, second] = axesIn(plane);
  const point = (a, b) => ({ [first]: a, [second]: b });
  return items.flatMap(({ segments }) => segments.map(([a0, b0, a1, b1]) => [point(a0, b0), point(a1, b1)]));
}

/** Where along `axis` the segments cross the line on which the `other` coordinate is `at`. */
const crossings = (segments, axis, other, at) =>
  segments
    .filter(([from, to]) => from[other] <= at !== to[other] <= at)
    .map(
      ([from, to]) =>
        +(from[axis] + ((to[axis] - from[axis]) * (at - from[other])) / (to[other] - from[other])).toFixed(4),
    );
