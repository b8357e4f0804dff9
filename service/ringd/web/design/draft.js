// The room that is being made, and the request that it amounts to.

import { get, remove, request, upload } from "../daemon/api.js";
import { AXES, axesIn, planeThrough } from "../draw/plane.js";
import { Problem } from "../shell/notices.js";
import { FACES } from "../ui/walls.js";

const FORMATS = ["obj", "stl", "glb", "ply"];
const MOST_SURFACES = 40; // the largest get a material each, and `*` covers the rest
const EAR_HEIGHT = 1.4;
const MAP_FREQUENCIES = [31.5, 40, 50, 63, 80, 100, 125, 160, 250, 500, 1000];
const POINTS = { live: 7, response: 10.5 }; // a wavelength. At 7 the top is 2% flat, and half as high again.
const SOUND_SPEED = 343;
const NAMESAKES = [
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
  frequency = null; // the highest; null leaves it to the estimate
  mapFrequencies = null; // null takes the usual ones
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
    this.#furnish(source, receivers, "z");
  }

  /** A surface whose name suggests a material gets it. One that the file had before keeps its own. */
  async loadFile(file, { unit = "m", up = formatOf(file) === "glb" ? "y" : "z" } = {}) {
    const kept = this.mesh?.file === file ? this.walls : new Map();
    await this.#replaceMesh(file, { unit, up });
    const names = this.mesh.surfaces.toSorted((one, other) => other.area - one.area).map(({ name }) => name);
    const listed = names.length > MOST_SURFACES ? [...names.slice(0, MOST_SURFACES), "*"] : names;
    const likely = (name) => ({ material: NAMESAKES.find(([words]) => words.test(name))?.[1] ?? "plasterboard" });
    this.title = file.name;
    this.walls = new Map(listed.map((name) => [name, kept.get(name) ?? likely(name)]));
    this.#furnish(this.#pointAt(0.3, 0.4), { Listener: this.#pointAt(0.65, 0.6) }, up);
  }

  /** The source and the receivers keep their places within the box, and their heights if they fit. */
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

  /** The body that creates it, up to `frequency`. */
  spec(frequency) {
    const walls = Object.fromEntries(this.walls);
    const room = this.mesh ? { mesh: this.mesh.id, materials: walls } : { size: this.size, walls };
    const grid = { max_frequency: frequency, points_per_wavelength: POINTS[this.mode] };
    const { sources, receivers } = this.placesAt(frequency);
    const common = { ...room, ...grid, receivers, device: this.device };
    if (this.mode === "live") return common;
    const frequencies = this.mapFrequencies ?? MAP_FREQUENCIES.filter((each) => each <= frequency);
    const maps = frequencies.length ? [{ ...this.plane, frequencies }] : [];
    return { ...common, source: sources[0].position, duration: this.duration, maps };
  }

  /** The `sources` and `receivers`. A box is rounded to whole cells, and one that this would shut out moves in. */
  placesAt(frequency) {
    const cell = SOUND_SPEED / frequency / POINTS[this.mode];
    const rounded = (side) => Math.max(Math.round(side / cell - 1e-9), 1) * cell; // a tie goes down, to be safe
    const inside = (metres, axis) =>
      this.mesh || metres > this.size[axis] ? metres : Math.min(metres, rounded(this.size[axis]));
    const moved = (place) => ({ ...place, position: place.position.map(inside) });
    return { sources: this.sources.map(moved), receivers: this.receivers.map(moved) };
  }

  /** A simulation needs its mesh only to be created, so the draft's goes with the draft. */
  async dropMesh() {
    if (this.mesh) await remove(`v1/meshes/${this.mesh.id}`, { keepalive: true });
  }

  /** It aborts if another room is chosen meanwhile. */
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

  #furnish(source, receivers, up) {
    this.sources = [{ name: "Source", position: source }];
    this.receivers = Object.entries(receivers).map(([name, position]) => ({ name, position }));
    this.plane = planeThrough(source, up);
  }

  /** At ear height, and at these shares of the floor's sides. */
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
  throw new Problem({ detail: `"${name}" is not named like a mesh; export the room as OBJ, STL, GLB or PLY` });
}
