// The meshes that the page uploads. One stays on the daemon while a draft shows it or a simulation was made from it.

import { keepFile, keptFile } from "../shell/files.js";
import { recall, remember } from "../shell/memory.js";
import { refuse } from "../ui/parse.js";
import { everySimulation, find, remove, upload } from "./api.js";

const FORMATS = ["obj", "stl", "glb", "ply", "dxf"];
const MAX_NAME = 200;

export const MESH_FILES = FORMATS.map((format) => `.${format}`).join(",");

export const labelOf = (text) => [...text].slice(0, MAX_NAME).join("");

export function formatOf({ name }) {
  const format = name.split(".").at(-1).toLowerCase();
  if (FORMATS.includes(format)) return format;
  refuse(`"${name}" is not named like a mesh; export the room as OBJ, STL, GLB, PLY or DXF`);
}

/** Uploads a file. It returns the daemon's description, with the `unit` and the key of the kept `file`. */
export async function uploadMesh(file, unit) {
  const info = await upload("v1/meshes", { format: formatOf(file), unit, name: labelOf(file.name) }, file);
  return { ...info, unit, file: await keepFile(file), used: false };
}

/** Uploads a mesh's file again. */
export async function reuploadMesh({ name, file, unit }) {
  const gone = `The file of ${name ?? "this room's mesh"} is no longer here. Drop it on the page again.`;
  return uploadMesh((await keptFile(file)) || refuse(gone), unit);
}

/** The mesh that a simulation was made from, or a new upload of its file if it was deleted. */
export async function usedMesh(id) {
  const [info, origin] = [await find(`v1/meshes/${id}`), recall(id, localStorage)];
  return info ? { ...info, ...origin, used: true } : reuploadMesh(origin);
}

export function markUsed(mesh) {
  mesh.used = true;
  if (mesh.file) remember(mesh.id, { name: mesh.name, file: mesh.file, unit: mesh.unit }, localStorage);
}

/** Deletes a draft's mesh, unless a simulation was made from it. */
export async function dropMesh(mesh) {
  if (mesh && !mesh.used) await remove(`v1/meshes/${mesh.id}`, { keepalive: true });
}

/** Deletes a mesh that this browser uploaded, once its last simulation is gone. */
export async function releaseMesh(id) {
  if (!id || !recall(id, localStorage).file) return;
  if (!(await everySimulation()).some(({ mesh }) => mesh === id)) await remove(`v1/meshes/${id}`);
}
