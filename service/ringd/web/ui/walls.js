// What a wall is made of: its name, its absorption, and its look on a plan.

import { find, get } from "../daemon/api.js";
import { axesIn } from "../draw/plane.js";
import { significant } from "./format.js";
import { FACE_NAMES } from "./wording.js";

export const FACES = ["x0", "x1", "y0", "y1", "z0", "z1"];
export const BANDS = ["125", "250", "500", "1000", "2000", "4000"];
export const IDEALS = {
  rigid: "Rigid",
  anechoic: "Anechoic",
  transparent: "Open",
  pressure_release: "Pressure release",
};
export const WOOL = { porous: { thickness: 0.1, flow_resistivity: 10_000, gap: 0 } };

export const getMaterials = async (signal) => (await get("v1/materials", { signal })).items;

/** A name with its words apart, so that a pattern can tell "BackDoor" and "back_door" from "Outdoor". */
export const wordsOf = (name) => name.replace(/([a-z])([A-Z])/g, "$1 $2").replace(/[_\d]/g, " ");

export const isDoor = (surface) => /\b(door|gate|hatch)/i.test(wordsOf(surface));

/** What a user calls a surface. */
export const captionOf = (name, meshed) =>
  name === "*" ? "All the rest" : !meshed && FACES.includes(name) ? FACE_NAMES[name] : name;

/** The walls of a simulation or an estimate, by the name of their surface, face or object. */
export function wallsOf({ mesh, materials, walls }) {
  const faces = mesh || !walls ? [] : Object.keys(FACE_NAMES).map((face) => [face, walls[face]]);
  return new Map([...faces, ...Object.entries(materials ?? {})]);
}

export function wallOf(info, name) {
  const walls = wallsOf(info);
  return (walls.get(name) ?? walls.get("*")).wall;
}

/** The items of the section of a mesh, given by its id, or else of a box. A deleted mesh has none. */
export async function sectionOf({ mesh, size }, { axis, position }, signal) {
  if (mesh) return (await find(`v1/meshes/${mesh}/section`, { query: { axis, position }, signal }))?.items ?? [];
  const [across, up] = axesIn({ axis });
  const [a, b] = [size[across], size[up]];
  const sides = [
    [0, 0, 0, b],
    [a, 0, a, b],
    [0, 0, a, 0],
    [0, b, a, b],
  ];
  const faces = [2 * across, 2 * across + 1, 2 * up, 2 * up + 1];
  return faces.map((face, side) => ({ surface: FACES[face], segments: [sides[side]] }));
}

/** A section's items as a plan takes them. `wallOf(surface)` says what each is made of. */
export const planWalls = (items, wallOf) =>
  items.map((item) => ({
    ...item,
    open: ["transparent", "anechoic"].includes(wallOf(item.surface)),
    door: isDoor(item.surface),
  }));

/** A wall's absorption in each of the `BANDS`, where it is known. `fitted` is the daemon's table for it. */
export function absorptionOf(wall, materials, fitted) {
  const ideal = { rigid: 0, pressure_release: 0, anechoic: 1, transparent: 1 }[wall];
  const table = ideal ?? wall.absorption ?? materials.find(({ name }) => name === wall.material)?.absorption ?? fitted;
  return BANDS.map((band) => (typeof table === "number" ? table : table?.[band]));
}

export function describeWall(wall) {
  if (typeof wall === "string") return IDEALS[wall];
  if (wall.material) return wall.material[0].toUpperCase() + wall.material.slice(1).replaceAll("_", " ");
  if (!wall.porous)
    return wall.impedance ? "Impedance" : "admittance" in wall ? `Admittance ${wall.admittance}` : "Custom";
  const { thickness, flow_resistivity, gap } = wall.porous;
  const behind = gap ? `, ${significant(1000 * gap)} mm gap` : "";
  return `Porous, ${significant(1000 * thickness)} mm of ${significant(flow_resistivity / 1000)} kPa·s/m²${behind}`;
}
