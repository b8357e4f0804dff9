// The card that edits a draft's source and receivers.

import { SOURCE, seriesColour } from "../draw/colours.js";
import { swatch } from "../draw/legend.js";
import { AXES } from "../draw/plane.js";
import { card, onceOnly, select } from "../ui/controls.js";
import { h, keyedList } from "../ui/dom.js";
import { entry, group } from "../ui/entry.js";
import { significant } from "../ui/format.js";
import { between, optional, parseLength, parseName } from "../ui/parse.js";
import { degreesFor, typeOf } from "./request.js";

const SLACK = 1e-3; // metres; objects are laid out to the millimetre
const TYPES = { binaural: "Head", omni: "Omni", cardioid: "Cardioid", figure8: "Figure 8", ambisonic: "Ambisonic" };

/** The entry for the name of a thing, which must differ from those of the `others()`. */
export function nameEntry(label, thing, others, onChange) {
  const check = (name) => others().some((other) => other !== thing && other.name === name) && `“${name}” is taken.`;
  const rename = (name) => onChange((thing.name = name));
  return entry(label, () => thing.name, rename, {
    parse: parseName,
    check,
    typed: thing.typed,
    key: "name",
    class: "entry text",
  });
}

/** What is wrong with a coordinate of the thing of that name, if it lies outside the room. */
export function outsideFault({ bounds }, name, axis, metres) {
  const [low, high] = bounds.map((corner) => corner[axis]);
  const span = `${AXES[axis]} runs from ${significant(low, 6)} to ${significant(high, 6)} m`;
  return (metres < low - SLACK || metres > high + SLACK) && `${name} is outside the room, where ${span}.`;
}

/** The entries for the position of a thing, which must lie in the room. */
export function positionEntries(draft, thing, onChange) {
  return AXES.map((letter, axis) => {
    function write(metres) {
      thing.position = thing.position.with(axis, metres);
      if (thing.by) thing.by[axis] = "typed";
      onChange();
    }
    const check = (metres) => outsideFault(draft, thing.name, axis, metres);
    const options = { parse: parseLength, check, typed: thing.typed, key: letter };
    return entry(
      () => `${letter} of ${thing.name}`,
      () => thing.position[axis],
      write,
      options,
    );
  });
}

/** A button that takes a thing out of its list, and leaves the focus nearby. */
export function removeButton(list, thing, onChange) {
  function onclick({ target }) {
    const section = target.closest(".card");
    list().splice(list().indexOf(thing), 1);
    onChange();
    section.querySelector("input, button").focus();
  }
  return h("button.icon", { onclick: onceOnly(onclick) }, "×");
}

/** Call `.update()` after the places change. */
export function placesCard(draft, onChange) {
  const rows = h("div.stack");
  const heads = ["", "", ...AXES.map((axis) => `${axis} (m)`), "Type", "Faces (°)"].map((text) => h("span", text));
  const element = card("Source and receivers", null, h("div.place.heads", { "aria-hidden": "true" }, heads), rows);

  function sourceRow(place) {
    const name = h("span.fixed", place.name);
    return {
      element: group("source", h("div.place", swatch(SOURCE), name, positionEntries(draft, place, onChange))),
      update() {},
    };
  }

  function receiverRow(place) {
    const edit = (changes) => onChange(Object.assign(place, changes));
    const name = nameEntry("Name of the receiver", place, () => draft.receivers, onChange);
    const type = select("Type", Object.entries(TYPES), null, (type) => edit({ type, extra: null }));
    const turn = (degrees) => {
      delete place.extra?.facing;
      edit({ degrees });
    };
    const options = { parse: optional(between(-360, 360, "degrees")), typed: place.typed, key: "degrees" };
    const facing = entry(
      () => `Facing of ${place.name}`,
      () => place.degrees,
      turn,
      { ...options, title: "Empty faces the source" },
    );
    const [dot, discard] = [swatch(""), removeButton(() => draft.receivers, place, onChange)];
    const row = group(null, h("div.place", dot, name, positionEntries(draft, place, onChange), type, facing, discard));
    function update(_, index) {
      Object.assign(row, { field: `receivers[${index - 1}]`, subject: place.name });
      dot.style.setProperty("--colour", seriesColour(index - 1));
      Object.assign(type, { value: typeOf(draft, place), ariaLabel: `Type of ${place.name}` });
      Object.assign(facing, { hidden: type.value === "omni", placeholder: degreesFor(draft, place) });
      discard.ariaLabel = `Remove ${place.name}`;
    }
    return { element: row, update };
  }

  const show = keyedList(
    rows,
    (place) => place,
    (place) => (draft.sources.includes(place) ? sourceRow : receiverRow)(place),
  );
  element.update = () => show([...draft.sources, ...draft.receivers]);
  return element;
}
