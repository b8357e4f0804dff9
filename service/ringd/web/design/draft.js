// The room that the user is editing. It is plain data, which is saved after every change.

import { find, request } from "../daemon/api.js";
import { dropMesh, formatOf, reuploadMesh, uploadMesh, usedMesh } from "../daemon/meshes.js";
import { AXES, axesIn, likelyUp, planeThrough, sizeOf } from "../draw/plane.js";
import { recall, remember } from "../shell/memory.js";
import { confirmed } from "../shell/question.js";
import { METRES, tidy } from "../ui/parse.js";
import { wordsOf } from "../ui/walls.js";
import { storeyAt } from "./enclosure.js";

const KEY = `draft ${location.pathname}`;
const MAX_SURFACES = 40; // the largest get a material each, and `*` covers the rest
const EAR_HEIGHT = 1.4;
const MATERIAL_GUESSES = [
  [/\b(absorb|acoustic|wool|foam)/i, "mineral_wool"],
  [/\bdoor/i, "wood_door"],
  [/\b(window|glass|glaz)/i, "glass_window"],
  [/\b(carpet|rugs?\b)/i, "carpet"],
  [/\b(curtain|drape)/i, "curtain_heavy"],
  [/\b(seat|sofa|chair)/i, "seats_upholstered"],
  [/\bconcrete/i, "concrete"],
  [/\bbrick/i, "brick"],
  [/\btile/i, "tiles"],
  [/\bplaster\b(?!.?board)/i, "plaster"],
  [/\b(floor|parquet)/i, "wood_floor"],
  [/\b(wood|panel)/i, "wood_panelling"],
];

/** What a new room starts with. */
const blank = () => ({
  name: null, // null stands for one that is made from the `title`
  frequency: null, // the highest of the waves; null lets the estimate choose it
  mapFrequencies: null,
  mapAxis: null, // across the plane of the maps; null stands for up
  mapPosition: null, // along that axis; null stands for the first receiver's
  spacing: null, // of the map of parameters
  rays: null,
  duration: 1,
  size: null, // of a box
  up: "z",
  upIsGuessed: false,
  surfaces: [], // `{name, wall, guessed}`
  objects: [], // see objects.js
  extra: {}, // fields of a program's request that the page has no control for
  typed: {}, // see ui/entry.js
  edited: false, // whether the user has changed it since it was loaded or computed
  response: null, // the id of the response that it was last computed as, or opened from
});

/**
 * A place is `{name, position, by}`, where `by` says how each coordinate came about. One that was "typed" never
 * changes by itself. One from the "plan" stays on its spot of the model, and a "guess" follows the room's shape.
 * A guess keeps its `shares` of the room's sides, so that rounding it in a tiny room does not move it for good.
 */
export const placeAt = (name, position, by = "guess") => ({ name, position, by: [by, by, by], typed: {} });

class Draft {
  mode = "live"; // or "response"
  methods = { live: "wave", response: "hybrid" };
  device = null;
  mesh = null; // as daemon/meshes.js describes it
  #loads = 0;
  #isRestored = false;

  constructor() {
    const saved = [sessionStorage, localStorage].map((storage) => recall(KEY, storage)).find(({ title }) => title);
    Object.assign(this, blank(), saved);
    this.#isRestored = Boolean(saved);
  }

  get bounds() {
    return this.mesh?.bounds ?? [[0, 0, 0], this.size];
  }

  /** The plane that is shown. It is the `cut` that was chosen, whenever the room reaches that far. */
  get plane() {
    const normal = AXES.indexOf(this.cut.axis);
    const [low, high] = this.bounds.map((corner) => corner[normal]);
    const position = [this.cut.position, this.sources[0].position[normal]].find((at) => at > low && at < high);
    return { axis: this.cut.axis, position: position ?? (low + high) / 2 };
  }

  set plane(plane) {
    this.cut = plane;
  }

  /** The plane of a response's maps. */
  get mapPlane() {
    const { axis, position } = planeThrough((this.receivers[0] ?? this.sources[0]).position, this.mapAxis ?? this.up);
    return { axis, position: this.mapPosition ?? position };
  }

  /** Whether this page uploaded or looked up the mesh. A restored draft's may be another tab's. */
  get ownsMesh() {
    return !this.#isRestored;
  }

  get method() {
    return this.methods[this.mode];
  }

  /** Saves it for this tab, and for the next one that is opened. */
  save() {
    if (this.title) for (const storage of [sessionStorage, localStorage]) remember(KEY, this, storage);
  }

  /** Resolves with whether another room may take this one's place, asking if that would lose any work. */
  async mayReplace() {
    const isKept = !this.edited && (!this.response || (await find(`v1/responses/${this.response}`)));
    const detail = `No response has your changes to “${this.title}”, so they would be lost.`;
    return Boolean(isKept) || confirmed("Replace your draft?", detail, "Replace it");
  }

  /** Makes sure that the daemon has the mesh, which an earlier page or a deletion may have taken with it. */
  async findMesh() {
    if (this.mesh?.used) this.mesh = await usedMesh(this.mesh.id);
    else if (this.mesh && this.#isRestored) this.mesh = await reuploadMesh(this.mesh);
    this.#isRestored = false;
  }

  /** Starts again with the room of `fields`, once `mesh` has resolved. */
  async replace(mesh, fields) {
    await this.#replaceMesh(mesh);
    Object.assign(this, blank(), fields);
  }

  async loadPreset(preset) {
    const { file, title, size = null, walls, source, receivers, duration } = structuredClone(preset);
    const example = async () =>
      new File([await (await request(`static/example/${file}`)).blob()], file, { lastModified: 0 });
    const surfaces = Object.entries(walls).map(([name, wall]) => ({ name, wall }));
    await this.replace(file && example().then((file) => uploadMesh(file, "m")), { title, size, duration, surfaces });
    this.#setPlaces(source, receivers);
  }

  /** Whether a file is a version of the room's own mesh. */
  has(file) {
    return file.name === this.mesh?.name;
  }

  /** Loads a mesh. Another version of the present one keeps everything that was entered. */
  async loadFile(file) {
    const before = this.has(file) && this.bounds;
    if (before) await this.#replaceMesh(uploadMesh(file, this.mesh.unit ?? "m"));
    else {
      await this.replace(uploadMesh(file, "m"), { title: file.name });
      this.up = formatOf(file) === "glb" ? "y" : likelyUp(sizeOf(this.bounds));
      this.upIsGuessed = true;
      this.#setPlaces(this.#pointAt(0.3, 0.4), { Listener: this.#pointAt(0.65, 0.6) });
    }
    const kept = new Map(this.surfaces.map((surface) => [surface.name, surface]));
    const names = this.mesh.surfaces.toSorted((one, other) => other.area - one.area).map(({ name }) => name);
    const listed = names.filter((name, rank) => rank < MAX_SURFACES || kept.has(name));
    if (listed.length < names.length) listed.push("*");
    this.surfaces = listed.map((name) => kept.get(name) ?? { name, wall: likelyWall(name), guessed: true });
    if (String(before) !== String(this.bounds)) await this.#refitMesh(before || this.bounds, 1);
  }

  async setUnit(unit) {
    const [before, ratio] = [this.bounds, METRES[unit] / METRES[this.mesh.unit]];
    await this.#replaceMesh(reuploadMesh({ ...this.mesh, unit }));
    this.edited = true;
    await this.#refitMesh(before, ratio);
  }

  async setUp(up) {
    [this.up, this.upIsGuessed, this.edited] = [up, false, true];
    await this.#refitMesh(this.bounds, 1);
  }

  resize(size) {
    const before = this.bounds;
    this.size = size;
    this.#refit(before, 1);
  }

  /** Moves a place to a point on the plan. It keeps its coordinate across the plane. */
  move(place, point) {
    for (const axis of axesIn(this.plane)) {
      if (place.by && place.position[axis] !== point[axis]) place.by[axis] = "plan";
      place.position = place.position.with(axis, point[axis]);
    }
  }

  addReceiver(point) {
    const receiver = placeAt(freeName("Receiver", this.receivers, this.receivers.length + 1), point, "plan");
    if (this.plane.axis === this.up) receiver.by[AXES.indexOf(this.up)] = "guess";
    this.receivers.push(receiver);
  }

  wallOf(name) {
    const named = (wanted) => this.surfaces.find((surface) => surface.name === wanted);
    return (named(name) ?? named("*"))?.wall;
  }

  /** It throws an `AbortError` if another room is chosen while `loading`. */
  async #replaceMesh(loading) {
    const load = ++this.#loads;
    const mesh = (await loading) ?? null;
    if (load !== this.#loads) {
      await dropMesh(mesh);
      throw new DOMException("another room was chosen", "AbortError");
    }
    if (this.ownsMesh) dropMesh(this.mesh);
    [this.mesh, this.#isRestored] = [mesh, false];
  }

  /** Follows a change of the mesh. A guessed height becomes that of an ear above the floor at its place. */
  async #refitMesh(before, ratio) {
    const top = AXES.indexOf(this.up);
    this.#refit(before, ratio);
    const [bounds, places] = [
      this.bounds,
      [...this.sources, ...this.receivers].filter(({ by }) => by[top] === "guess"),
    ];
    const storeys = await Promise.all(places.map(({ position }) => storeyAt(this, position)));
    for (const [index, place] of places.entries()) {
      const [floor, ceiling] = storeys[index] ?? bounds.map((corner) => corner[top]);
      place.position = place.position.with(top, earHeight(floor, ceiling));
    }
    this.plane = planeThrough(this.sources[0].position, this.up);
  }

  /** Follows a change of the room's bounds. `ratio` is what a new unit has done to the model's lengths. */
  #refit(before, ratio) {
    const [[low], size, sizeBefore] = [this.bounds, sizeOf(this.bounds), sizeOf(before)];
    for (const place of [...this.sources, ...this.receivers]) {
      const shares = (place.shares ??= {});
      const guess = (metres, axis) => {
        if (AXES[axis] === this.up) return metres;
        shares[axis] ??= (metres - before[0][axis]) / sizeBefore[axis];
        return toCentimetres(low[axis] + shares[axis] * size[axis]);
      };
      place.position = place.position.map(
        (metres, axis) => ({ typed: metres, plan: tidy(metres * ratio), guess: guess(metres, axis) })[place.by[axis]],
      );
    }
    for (const object of this.objects.filter(({ by }) => by)) {
      object.position = object.position.map((metres, axis) =>
        object.by[axis] === "plan" ? tidy(metres * ratio) : metres,
      );
    }
  }

  #setPlaces(source, receivers) {
    this.sources = [placeAt("Source", source)];
    this.receivers = Object.entries(receivers).map(([name, position]) => placeAt(name, position));
    this.plane = planeThrough(source, this.up);
  }

  /** A point at ear height, at these shares of the floor's length and width. */
  #pointAt(...shares) {
    const [low, high] = this.bounds;
    return AXES.map((letter, axis) =>
      letter === this.up
        ? earHeight(low[axis], high[axis])
        : toCentimetres(low[axis] + (high[axis] - low[axis]) * shares.shift()),
    );
  }
}

export const toCentimetres = (metres) => Number(metres.toFixed(2));

const earHeight = (floor, ceiling) => toCentimetres(floor + Math.min(EAR_HEIGHT, (ceiling - floor) / 2));

/** The first of "Stem 1", "Stem 2" and so on that none of `things` has. */
export function freeName(stem, things, number = 1) {
  while (things.some(({ name }) => name === `${stem} ${number}`)) number++;
  return `${stem} ${number}`;
}

const likelyWall = (name) => ({
  material: MATERIAL_GUESSES.find(([words]) => words.test(wordsOf(name)))?.[1] ?? "plasterboard",
});

export const draft = new Draft(); // it outlives the view, so that one can come back and change a room

addEventListener("pagehide", (event) => {
  document.querySelector(".entry:focus")?.dispatchEvent(new Event("change", { bubbles: true })); // takes what is still being typed
  if (!event.persisted && draft.ownsMesh) dropMesh(draft.mesh);
});
