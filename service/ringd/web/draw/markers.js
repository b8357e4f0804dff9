// Sources and receivers as a plan shows them.

import { SOURCE, seriesColour } from "./colours.js";

const MAX_MARKERS = 64; // of each kind; more would hide the room

/** Makes markers from two lists of `{name, position}`. A marker's `place` is its entry in the list. */
export const markersOf = ({ sources, receivers }) => [
  ...sources.slice(0, MAX_MARKERS).map((place) => marker("source", place.name, place, SOURCE)),
  ...receivers.slice(0, MAX_MARKERS).map((place, index) => marker("receiver", index, place, seriesColour(index))),
];

const marker = (kind, id, place, colour) => ({ ...place, key: `${kind} ${id}`, kind, colour, place });
