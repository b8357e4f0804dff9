// The room that the user is editing, and the request that creates it.

import { get, remove, request, upload } from "../daemon/api.js";
import { AXES, axesIn, planeThrough } from "../draw/plane.js";
import { Problem } from "../shell/notices.js";
import { FACES } from "../ui/walls.js";

const FORMATS = ["obj", "stl", "glb", "ply", "dxf"];
const MAX_SURFACES = 40; // the largest get a material each, and `*` covers the rest
const EAR_HEIGHT = 1.4;
const MAP_FREQUENCIES = [31.5, 40, 50, 63, 80, 100, 125, 160, 250, 500, 1000];
// Points per wavelength. With 6, the same grid reaches 1.3 times as high, and its top frequency is up to 1.5% too low.
const POINTS = { live: 6, response: 7.7 };
const MIN_POINTS = 4; // along each axis of the face-centred grid
const SOUND_SPEED = 343;
const MATERIAL_GUESSES = [
  [/door/i, "wood_door"],
  [/window|glass|glaz/i, "glass_window"],
  [/carpet|rug/i, "carpet"],
  [/curtain|drape/i, "curtain_heavy"],
  [/seat|sofa|chair/i, "seats_upholstered"],
  [/absorb|wool|foam/i, "mineral_wool"],
  [/floor/i, "wood_floor"],
  [/wood|panel/i, "wood_panelling"],
  [/concrete/i, "concrete"],
  [/brick/i, "brick"],
  [/tile/i, "tiles"],
];

export const MESH_FILES = FORMATS.map((format) => `.${format}`).join(",");

export class Draft {
  mode = "live"; // or "response"
  frequency = null; // the highest frequency; null lets the estimate choose it
  mapFrequencies = null; // null means `MAP_FREQUENCIES`
  duration = 1;
  device = null;
  mesh = null; // as the daemon describes it, with its `file`, `unit` and `up` axis
  #loads = 0;

  get bounds() {
    return this.mesh?.bounds ?? [[0, 0, 0], this.size];
  }

  async loadPreset(preset) {
    const { file, title, size, walls, source, receivers, duration } = structuredClone(preset);
    const example = async () => new File([await (await request(`static/example/${file}`)).blob()], file);
    await this.#replaceMesh(file && example(), { unit: "m", up: "z" });
    Object.assign(this, { title, size, duration, walls: new Map(Object.entries(walls)) });
    this.#setPlaces(source, receivers, "z");
  }

  /** Loads a mesh, and guesses materials from its surfaces' names. Reloading a file keeps its materials. */
  async loadFile(file, { unit = "m", up = formatOf(file) === "glb" ? "y" : "z" } = {}) {
    const kept = this.mesh?.file === file ? this.walls : new Map();
    await this.#replaceMesh(file, { unit, up });
    const names = this.mesh.surfaces.toSorted((one, other) => other.area - one.area).map(({ name }) => name);
    const editable = names.length > MAX_SURFACES ? [...names.slice(0, MAX_SURFACES), "*"] : names;
    const likely = (name) => ({ material: MATERIAL_GUESSES.find(([words]) => words.test(name))?.[1] ?? "plasterboard" });
    this.title = file.name;
    this.walls = new Map(editable.map((name) => [name, kept.get(name) ?? likely(name)]));
    this.#setPlaces(this.#pointAt(0.3, 0.4), { Listener: this.#pointAt(0.65, 0.6) }, up);
  }

  /** Resizes the box. The source and the receivers keep their relative positions, and their heights if those fit. */
  resize(size) {
    for (const place of [...this.sources, ...this.receivers]) {
      const [x, y, z] = place.position.map((metres, axis) => (metres * size[axis]) / this.size[axis]);
      place.position = [x, y, place.position[2] < size[2] ? place.position[2] : z].map(toCentimetres);
    }
    Object.assign(this, { size, title: "Box room", plane: planeThrough(this.sources[0].position, this.plane.axis) });
  }

  addReceiver(position) {
    let number = this.receivers.length + 1;
    while (this.receivers.some(({ name }) => name === `Receiver ${number}`)) number++;
    this.receivers.push({ name: `Receiver ${number}`, position });
  }

  wallOf(surface) {
    return this.walls.get(surface) ?? this.walls.get("*");
  }

  /** The items of the room's section on the plane. */
  async section(signal) {
    if (this.mesh) return (await get(`v1/meshes/${this.mesh.id}/section`, { query: this.plane, signal })).items;
    const [across, up] = axesIn(this.plane);
    const [a, b] = [this.size[across], this.size[up]];
    const sides = [
      [0, 0, 0, b],
      [a, 0, a, b],
      [0, 0, a, 0],
      [0, b, a, b],
    ];
    const faces = [2 * across, 2 * across + 1, 2 * up, 2 * up + 1];
    return faces.map((face, side) => ({ surface: FACES[face], segments: [sides[side]] }));
  }

  /** The body of the request that creates the room, with `frequency` as its `max_frequency`. */
  spec(frequency) {
    const walls = Object.fromEntries(this.walls);
    const room = this.mesh ? { mesh: this.mesh.id, materials: walls } : { size: this.size, walls };
    const cells = { max_frequency: frequency, points_per_wavelength: POINTS[this.mode] };
    const grid = { grid: "fcc", fit_grid: this.#isFitted(frequency), ...cells };
    const { sources, receivers } = this.placesAt(frequency);
    const common = { ...room, ...grid, receivers, device: this.device };
    if (this.mode === "live") return common;
    const frequencies = this.mapFrequencies ?? MAP_FREQUENCIES.filter((each) => each <= frequency);
    const maps = frequencies.length ? [{ ...this.plane, frequencies }] : [];
    return { ...common, source: sources[0].position, duration: this.duration, maps };
  }

  /** The `sources` and `receivers`, moved inside the box if rounding it to whole cells would leave them outside. */
  placesAt(frequency) {
    const cell = this.#cellSize(frequency);
    const isRounded = !this.mesh && !this.#isFitted(frequency);
    const rounded = (side) => Math.max(Math.round(side / cell - 1e-9), 1) * cell; // a tie goes down, to be safe
    const inside = (metres, axis) =>
      isRounded && metres <= this.size[axis] ? Math.min(metres, rounded(this.size[axis])) : metres;
    const moved = (place) => ({ ...place, position: place.position.map(inside) });
    return { sources: this.sources.map(moved), receivers: this.receivers.map(moved) };
  }

  /** Deletes the draft's mesh from the daemon. Simulations that were created from it are not affected. */
  async dropMesh() {
    if (this.mesh) await remove(`v1/meshes/${this.mesh.id}`, { keepalive: true });
  }

  /** Uploads a mesh in place of the current one. It throws an `AbortError` if another room is chosen meanwhile. */
  async #replaceMesh(source, { unit, up }) {
    const load = ++this.#loads;
    const file = await source;
    const mesh = file
      ? { ...(await upload("v1/meshes", { format: formatOf(file), unit }, file)), file, unit, up }
      : null;
    if (load !== this.#loads) {
      if (mesh) await remove(`v1/meshes/${mesh.id}`);
      throw new DOMException("another room was chosen", "AbortError");
    }
    this.dropMesh();
    this.mesh = mesh;
  }

  /** Fitting could cost a live room its real time, so that is fitted only if it would have too few points. */
  #isFitted(frequency) {
    const [low, high] = this.bounds;
    const thinnest = Math.min(...high.map((end, axis) => end - low[axis]));
    return this.mode !== "live" || thinnest < MIN_POINTS * this.#cellSize(frequency);
  }

  #cellSize(frequency) {
    return SOUND_SPEED / frequency / POINTS[this.mode];
  }

  #setPlaces(source, receivers, up) {
    this.sources = [{ name: "Source", position: source }];
    this.receivers = Object.entries(receivers).map(([name, position]) => ({ name, position }));
    this.plane = planeThrough(source, up);
  }

  /** A point at ear height, at these shares of the floor's length and width. */
  #pointAt(...shares) {
    const [low, high] = this.bounds;
    const offset = (side, axis) =>
      AXES[axis] === this.mesh.up ? Math.min(EAR_HEIGHT, side / 2) : side * shares.shift();
    return low.map((start, axis) => toCentimetres(start + offset(high[axis] - start, axis)));
  }
}

const toCentimetres = (metres) => Number(metres.toFixed(2));

function formatOf({ name }) {
  const format = name.split(".").at(-1).toLowerCase();
  if (FORMATS.includes(format)) return format;
  throw new Problem({ detail: `"${name}" is not named like a mesh; export the room as OBJ, STL, GLB, PLY or DXF` });
}
