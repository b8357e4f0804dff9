// What a wall is made of: its name, its choice among the materials, and its look on a plan.

import { get } from "../daemon/api.js";
import { Problem } from "../shell/notices.js";
import { h } from "./dom.js";

export const FACES = ["x0", "x1", "y0", "y1", "z0", "z1"];
const BANDS = ["125", "250", "500", "1000", "2000", "4000"];
const FACE_NAMES = { z0: "Floor", z1: "Ceiling", x0: "Left", x1: "Right", y0: "Front", y1: "Back" };
const IDEALS = { rigid: "Rigid", anechoic: "Anechoic", transparent: "Open", pressure_release: "Pressure release" };
const CUSTOM = "custom";

export const getMaterials = async (signal) => (await get("v1/materials", { signal })).items;

export const isDoor = (surface) => /door|gate|hatch/i.test(surface);

/** The wall of a simulation's surface, or of a box's face. */
export function wallOf({ mesh, materials, walls }, name) {
  if (!mesh) return walls[name].wall;
  return materials[Object.hasOwn(materials, name) ? name : "*"].wall;
}

/** A section's items as a plan takes them. `wallOf(surface)` says what each is made of. */
export const planWalls = (items, wallOf) =>
  items.map((item) => ({
    ...item,
    open: ["transparent", "anechoic"].includes(wallOf(item.surface)),
    door: isDoor(item.surface),
  }));

/** A row that chooses the wall of a box's face or, if `meshed`, of a mesh's surface. `.set(wall)` shows another. */
export function wallRow({ name, note, meshed, materials, plan, onChange }) {
  const caption = meshed ? (name === "*" ? "All the rest" : name) : FACE_NAMES[name];
  const ideals = Object.keys(IDEALS).filter((ideal) => ideal !== (meshed ? "pressure_release" : "transparent"));
  const list = h(
    "select",
    { "aria-label": caption, onchange: () => (list.value === CUSTOM ? enter() : change(JSON.parse(list.value))) },
    h(
      "optgroup",
      { label: "Ideal" },
      ideals.map((ideal) => option(ideal, IDEALS[ideal])),
    ),
    h(
      "optgroup",
      { label: "Materials" },
      materials.map(({ name }) => option({ material: name }, sentence(name))),
    ),
    h("option", { value: CUSTOM }, "Custom…"),
  );
  const hint = `One coefficient, or one for each of ${BANDS.join(", ")} Hz`;
  const figures = h("input", { "aria-label": `Absorption of ${caption}`, title: hint, onchange: () => enter() });
  const bars = h(
    "span.bars",
    { "aria-hidden": "true" },
    BANDS.map(() => h("i")),
  );
  const lighting = { onpointerenter: () => plan.highlight(name), onpointerleave: () => plan.highlight(null) };
  const label = h("span.name", { title: caption }, caption, note && h("small", note));
  const element = h("div.wall-row", lighting, label, list, bars, figures);

  async function enter() {
    figures.hidden = false;
    await change(parseAbsorption(figures.value || "0.2"));
  }
  async function change(wall) {
    element.set(wall);
    await onChange(wall);
  }
  element.set = (wall) => {
    list.value = JSON.stringify(wall);
    figures.hidden = list.selectedIndex >= 0;
    if (!figures.hidden) list.value = CUSTOM;
    const absorption = absorptionOf(wall, materials);
    figures.value = (typeof wall.absorption === "number" ? [wall.absorption] : absorption).join(" ").trim();
    bars.title = absorption.map((value, band) => `${BANDS[band]} Hz: ${value ?? "–"}`).join("\n");
    absorption.forEach((value, band) => bars.children[band].style.setProperty("--share", value ?? 0));
  };
  return element;
}

const option = (wall, text) => h("option", { value: JSON.stringify(wall) }, text);

const sentence = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

/** A wall's absorption in each octave band from 125 Hz to 4 kHz. It is undefined where it is not known. */
export function absorptionOf(wall, materials) {
  const ideal = { rigid: 0, pressure_release: 0, anechoic: 1, transparent: 1 }[wall];
  const table = ideal ?? wall.absorption ?? materials.find(({ name }) => name === wall.material)?.absorption;
  return BANDS.map((band) => (typeof table === "number" ? table : table?.[band]));
}

/** Parses one coefficient or six. A comma between digits is a decimal comma, unless the text has decimal points. */
function parseAbsorption(text) {
  const pointed = text.includes(".") ? text : text.replace(/(\d),(\d)/g, "$1.$2");
  const values = pointed
    .split(/[\s,;]+/)
    .filter(Boolean)
    .map(Number);
  if (!values.every(Number.isFinite) || ![1, BANDS.length].includes(values.length)) {
    throw new Problem({ detail: `absorption: "${text}" should be one number, or six for 125 to 4000 Hz` });
  }
  if (values.length === 1) return { absorption: values[0] };
  return { absorption: Object.fromEntries(BANDS.map((band, index) => [band, values[index]])) };
}
