// Sources and receivers as a plan shows them.

import { SOURCE, seriesColour } from "./colours.js";

const MOST = 64; // of each kind; more would hide the room

/** From two lists of `{name, position}`. A marker's `place` is its entry there. */
export const markersOf = ({ sources, receivers }) => [
  ...sources.slice(0, MOST).map((place) => marker("source", place.name, place, SOURCE)),
  ...receivers.slice(0, MOST).map((place, index) => marker("receiver", index, place, seriesColour(index))),
];

const marker = (kind, id, place, colour) => ({ ...place, key: `${kind} ${id}`, kind, colour, place });
