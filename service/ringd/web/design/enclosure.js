// Finds the walls around a draft's source. A mesh's bounds may also hold other rooms, or the space above a ceiling.

import { AXES, axesIn, planeThrough } from "../draw/plane.js";
import { sectionOf } from "../ui/walls.js";

const CEILING_PROBES = [0.2, 0.5, 0.8]; // shares of the room's length, at which a sloping ceiling is measured

/** The box around the source, as `[low, high]`, and the height of the `ceiling` where that is lowest. */
export async function enclosureOf(draft) {
  const [{ position }] = draft.sources;
  const [top, [a, b]] = [AXES.indexOf(draft.up), axesIn({ axis: draft.up })];
  const room = { mesh: draft.mesh?.id, size: draft.size };
  const planes = [draft.up, AXES[b]].map((axis) => planeThrough(position, axis));
  const [level, upright] = await Promise.all(
    planes.map(async (plane) => segmentsOf(await sectionOf(room, plane), plane)),
  );
  const [low, high] = structuredClone(draft.bounds);
  for (const [axis, other] of [
    [a, b],
    [b, a],
  ]) {
    const walls = crossings(level, axis, other, position[other]);
    low[axis] = Math.max(low[axis], ...walls.filter((metres) => metres < position[axis]));
    high[axis] = Math.min(high[axis], ...walls.filter((metres) => metres > position[axis]));
  }
  const overhead = CEILING_PROBES.flatMap((share) => crossings(upright, top, a, low[a] + share * (high[a] - low[a])));
  return { bounds: [low, high], ceiling: Math.min(high[top], ...overhead.filter((metres) => metres > position[top])) };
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
