// The view that makes a room: a box or a mesh, its materials and objects, and its source and receivers on a plan.

import { get } from "../daemon/api.js";
import { MESH_FILES, formatOf } from "../daemon/meshes.js";
import { leakMarkers, markersOf } from "../draw/markers.js";
import { Plan } from "../draw/plan.js";
import { planeControl } from "../draw/plane.js";
import { clearAlerts, report } from "../shell/notices.js";
import { choice, fileButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { takeDrops } from "../ui/drops.js";
import { refreshEntries } from "../ui/entry.js";
import { latestOnly } from "../ui/timing.js";
import { getMaterials, planWalls, sectionOf, wallsOf } from "../ui/walls.js";
import { boxCard, materialsCard, meshCard } from "./cards.js";
import { draft } from "./draft.js";
import { launchCard } from "./launch.js";
import { addBlock, refitObjects, requestedObject, restingPoint } from "./objects.js";
import { placesCard } from "./places.js";
import { PRESETS } from "./presets.js";
import { receiverOf } from "./request.js";
import { treatmentCard } from "./treatment.js";

const TOOLS = {
  "Moves the source": (point) => draft.move(draft.sources[0], point),
  "Adds a receiver": (point) => draft.addReceiver(point),
  "Adds a block": (point) => addBlock(draft, point),
};

export async function designView(signal) {
  const [materials, { items: devices }] = await Promise.all([getMaterials(signal), get("v1/devices", { signal })]);
  if (draft.title) await draft.findMesh().catch(report);
  else await draft.loadPreset(PRESETS[0]);
  if (!devices.some(({ id }) => id === draft.device)) draft.device = null;
  return new Design(materials, devices, signal).element;
}

class Design {
  element = h("div.view", { onchange: (event) => this.#keep(event.target) });
  #tool = Object.values(TOOLS)[0];
  #plan = new Plan("Plan of the room. Arrow keys move the cursor, and Enter places.", {
    onPick: async (point) => this.#edited(await this.#tool(point)),
    onMove: ({ kind, place }, point) =>
      this.#edited(draft.move(place, kind === "object" ? restingPoint(draft, place, point) : point)),
  });
  #presets = PRESETS.map((preset) =>
    h("button.preset", { onclick: () => this.#choose(preset) }, h("b", preset.title), h("span", preset.about)),
  );
  #cut = h("div");
  #left = h("div.contents");
  #right = h("div.stack.beside");
  #cards;
  #leaks = [];
  #materials;
  #devices;
  #signal;

  constructor(materials, devices, signal) {
    [this.#materials, this.#devices, this.#signal] = [materials, devices, signal];
    const open = (file) => this.#open(file);
    const own = fileButton([h("b", "Your own mesh…"), h("span", "OBJ, STL, GLB, PLY or DXF")], MESH_FILES, open);
    const options = Object.entries(TOOLS).map(([text, tool]) => [tool, text]);
    const tools = choice("What a click does", options, this.#tool, (tool) => (this.#tool = tool));
    own.querySelector("button").classList.add("preset", "own");
    const stage = h(
      "section.card.stage",
      h("header", h("div.row", h("span.caption", "A click"), tools), this.#cut),
      this.#plan.element,
    );
    fill(
      this.element,
      h(
        "header.heading",
        h(
          "div",
          h("h1", "Design a room"),
          h("p.hint", "Choose a room and treat it. Then play it live, or measure it."),
        ),
      ),
      h("div.presets", this.#presets, own),
      h("div.columns", h("div.stack", stage, this.#left), this.#right),
    );
    takeDrops(this.element, open, signal);
    this.#showRoom();
  }

  async #choose(preset) {
    if (await draft.mayReplace()) await this.#load(draft.loadPreset(preset));
  }

  async #open(file) {
    formatOf(file); // there is nothing to ask about a file that is no mesh
    if (draft.has(file) || (await draft.mayReplace())) await this.#reshape(draft.loadFile(file));
  }

  /** Waits for a change of the mesh, and lays the objects out in it again. */
  async #reshape(changing) {
    await this.#load(changing.then(() => refitObjects(draft)));
  }

  async #load(loading) {
    clearAlerts();
    const focused = document.activeElement.ariaLabel;
    this.element.ariaBusy = this.#right.inert = true; // otherwise Start would run the previous room
    try {
      await loading;
    } finally {
      this.element.ariaBusy = this.#right.inert = false;
      this.#showRoom();
      [...this.#right.querySelectorAll("select")].find((list) => list.ariaLabel === focused)?.focus();
    }
  }

  /** Makes the cards for a room that has just been loaded. */
  #showRoom() {
    const [materials, plan, onChange] = [this.#materials, this.#plan, () => this.#edited()];
    const onResize = async () => {
      this.#showBounds();
      this.#edited(await refitObjects(draft));
    };
    const reloads = {
      onUnit: (unit) => this.#reshape(draft.setUnit(unit)),
      onUp: (up) => this.#reshape(draft.setUp(up)),
    };
    const onEstimate = (result) => cards === this.#cards && this.#showEstimate(result);
    const cards = {
      shape: draft.mesh ? meshCard(draft, reloads) : boxCard(draft, materials, onResize),
      places: placesCard(draft, onChange),
      treatment: treatmentCard(draft, materials, plan, onChange),
      surfaces: materialsCard(draft, materials, plan, () => this.#edited(this.#showWalls())),
      launch: launchCard(
        draft,
        this.#devices,
        { form: this.element, onChange: () => this.#show(), onEstimate },
        this.#signal,
      ),
    };
    [this.#cards, this.#leaks] = [cards, []];
    fill(this.#left, cards.places, cards.treatment, cards.surfaces);
    fill(this.#right, cards.shape, cards.launch);
    this.#showBounds();
    this.#show();
  }

  #showBounds() {
    const show = () => {
      this.#plan.setView(draft.bounds, draft.plane, draft.up);
      this.#showWalls();
    };
    const isShown = ({ title, size = null }) => title === draft.title && String(size) === String(draft.size);
    PRESETS.forEach((preset, index) => (this.#presets[index].ariaPressed = String(isShown(preset))));
    fill(
      this.#cut,
      planeControl(
        draft.bounds,
        draft.plane,
        () => draft.sources[0].position,
        (plane) => show((draft.plane = plane)),
      ),
    );
    show();
  }

  #showWalls = latestOnly(async () => {
    const items = await sectionOf({ mesh: draft.mesh?.id, size: draft.size }, draft.plane, this.#signal);
    this.#plan.setWalls(planWalls(items, (surface) => draft.wallOf(surface)));
  });

  /** Saves the draft after any control has changed, even if its text could not be used. */
  #keep(control) {
    if (!control.matches(".entry")) return draft.save();
    if (control.fault) this.#edited();
    else Object.assign(draft, { edited: true }).save();
  }

  #edited() {
    draft.edited = true;
    this.#show();
  }

  #show() {
    for (const card of Object.values(this.#cards)) card.update?.();
    refreshEntries(this.element);
    this.#plan.setObjects(draft.objects.map(requestedObject));
    this.#showMarkers();
    draft.save();
  }

  #showEstimate(result) {
    this.#leaks = result.leaks;
    for (const card of [this.#cards.surfaces, this.#cards.treatment]) card.showFitted(wallsOf(result));
    this.#showMarkers();
  }

  #showMarkers() {
    const facingOf = ({ kind, place }) => (kind === "receiver" ? receiverOf(draft, place).facing : place.extra?.facing);
    const objects = draft.objects
      .filter(({ position }) => position)
      .map((place, index) => ({ ...place, key: `object ${index}`, kind: "object", colour: "var(--object)", place }));
    const places = markersOf(draft).map((marker) => ({ ...marker, facing: facingOf(marker) }));
    this.#plan.setMarkers([...objects, ...leakMarkers(this.#leaks), ...places]);
  }
}
