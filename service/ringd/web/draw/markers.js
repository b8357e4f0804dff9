// Sources, receivers and leaks as a plan shows them.

import { significant } from "../ui/format.js";
import { SOURCE, seriesColour } from "./colours.js";

const MAX_MARKERS = 64; // of each kind; more would hide the room

/** Makes markers from two lists of `{name, position}`. A marker's `place` is its entry in the list. */
export const markersOf = ({ sources, receivers }) => [
  ...sources.slice(0, MAX_MARKERS).map((place) => marker("source", place.name, place, SOURCE)),
  ...receivers.slice(0, MAX_MARKERS).map((place, index) => marker("receiver", index, place, seriesColour(index))),
];

export const leakMarkers = (leaks) =>
  leaks.map(({ position, area }, index) => ({
    key: `leak ${index}`,
    kind: "leak",
    name: `Leak, ${significant(area, 2)} m²`,
    colour: "var(--bad)",
    position,
  }));

const marker = (kind, id, place, colour) => ({ ...place, key: `${kind} ${id}`, kind, colour, place });
