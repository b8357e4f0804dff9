// The view that makes a room: a box or a mesh, its materials, and its source and receivers on a plan.

import { get } from "../daemon/api.js";
import { markersOf } from "../draw/markers.js";
import { Plan } from "../draw/plan.js";
import { planeControl } from "../draw/plane.js";
import { clearAlerts } from "../shell/notices.js";
import { choice, fileButton } from "../ui/controls.js";
import { fill, h } from "../ui/dom.js";
import { latestOnly } from "../ui/timing.js";
import { getMaterials, planWalls } from "../ui/walls.js";
import { boxCard, materialsCard, meshCard, placesCard } from "./cards.js";
import { Draft, MESH_FILES } from "./draft.js";
import { launchCard } from "./launch.js";
import { PRESETS } from "./presets.js";

const TOOLS = [
  ["source", "Moves the source"],
  ["receiver", "Adds a receiver"],
];

const draft = new Draft(); // it outlives the view, so that one can come back and change a room
addEventListener("pagehide", (event) => event.persisted || draft.dropMesh());

export async function designView(signal) {
  const [materials, devices] = await Promise.all([getMaterials(signal), get("v1/devices", { signal })]);
  if (!draft.title) await draft.loadPreset(PRESETS[0]);
  return new Design(materials, devices.items, signal).element;
}

class Design {
  #tool = "source";
  #plan = new Plan("Plan of the room. Arrow keys move the cursor, and Enter places.", {
    onPick: (point) => this.#pick(point),
    onMove: ({ place }, position) => this.#place(place, position),
  });
  #places = placesCard(draft, () => this.#showPlaces());
  #presets = PRESETS.map((preset) =>
    h(
      "button.preset",
      { onclick: () => this.#load(draft.loadPreset(preset)) },
      h("b", preset.title),
      h("span", preset.about),
    ),
  );
  #cut = h("div");
  #shape = h("div.contents");
  #surfaces = h("div.contents");
  #launch;
  #materials;
  #showWalls;

  constructor(materials, devices, signal) {
    this.#materials = materials;
    this.#launch = launchCard(draft, devices, signal);
    this.#showWalls = latestOnly(async () => {
      this.#plan.setWalls(planWalls(await draft.section(signal), (surface) => draft.wallOf(surface)));
    });
    const open = (file) => this.#load(draft.loadFile(file));
    const own = fileButton([h("b", "Your own mesh…"), h("span", "Drop an OBJ, STL, GLB, PLY or DXF")], MESH_FILES, open);
    const tools = choice("What a click does", TOOLS, this.#tool, (tool) => (this.#tool = tool));
    own.querySelector("button").classList.add("preset", "own");
    this.element = h(
      "div.view",
      h(
        "header.heading",
        h("div", h("h1", "New room"), h("p.hint", "Choose a room, then play it live or measure it.")),
      ),
      h("div.presets", this.#presets, own),
      h(
        "div.columns",
        h(
          "div.stack",
          h(
            "section.card.stage",
            h("header", h("div.row", h("span.caption", "A click"), tools), this.#cut),
            this.#plan.element,
          ),
          h("div.pair", this.#shape, this.#places),
        ),
        h("div.stack", this.#launch, this.#surfaces),
      ),
    );
    takeDrops(this.element, open, signal);
    this.#showRoom();
  }

  async #load(loading) {
    clearAlerts();
    const focused = document.activeElement.ariaLabel;
    this.element.ariaBusy = this.#launch.inert = true; // otherwise Start would run the previous room
    try {
      await loading;
    } finally {
      this.element.ariaBusy = this.#launch.inert = false;
      this.#showRoom();
      [...this.#shape.querySelectorAll("select")].find((list) => list.ariaLabel === focused)?.focus();
    }
  }

  #showRoom() {
    const reload = (file, options) => this.#load(draft.loadFile(file, options));
    const shape = draft.mesh ? meshCard(draft, reload) : boxCard(draft, this.#materials, () => this.#showBounds());
    const onWallChange = () => {
      shape.update?.();
      this.#showWalls();
      this.#launch.update();
    };
    fill(this.#shape, shape);
    fill(this.#surfaces, materialsCard(draft, this.#materials, this.#plan, onWallChange));
    this.#showBounds();
  }

  #showBounds() {
    const cut = (plane) => {
      this.#plan.setView(draft.bounds, (draft.plane = plane));
      this.#showWalls();
    };
    PRESETS.forEach(({ title }, index) => (this.#presets[index].ariaPressed = String(title === draft.title)));
    fill(
      this.#cut,
      planeControl(draft.bounds, draft.plane, () => draft.sources[0].position, cut),
    );
    cut(draft.plane);
    this.#places.update();
    this.#showPlaces();
  }

  #showPlaces() {
    this.#plan.setMarkers(markersOf(draft));
    this.#launch.update();
  }

  #pick(point) {
    if (this.#tool === "receiver") draft.addReceiver(point);
    this.#place(this.#tool === "receiver" ? draft.receivers.at(-1) : draft.sources[0], point);
  }

  #place(place, position) {
    place.position = position;
    this.#places.update();
    this.#showPlaces();
  }
}

/** Calls `onFile` with a file that is dropped anywhere in the window. */
function takeDrops(element, onFile, signal) {
  function follow(event) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    element.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") onFile(event.dataTransfer.files[0]);
  }
  for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, follow, { signal });
}
