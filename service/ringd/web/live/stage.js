// The card with the moving slice, where the user claps, and drags the source and the receivers.

import { get, simulationPath } from "../daemon/api.js";
import { leakMarkers, markersOf } from "../draw/markers.js";
import { Plan } from "../draw/plan.js";
import { axesIn, boundsOf, centreOf, layerOf, planeControl, planeThrough, upOf } from "../draw/plane.js";
import { recall, remember } from "../shell/memory.js";
import { choice } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { latestOnly } from "../ui/timing.js";
import { planWalls, wallOf } from "../ui/walls.js";
import { isHybrid } from "./feeder.js";
import { Field } from "./field.js";
import { pulseFrequency } from "./signals.js";

const QUANTITIES = [
  ["pressure", "Pressure"],
  ["level", "Level"],
];
const SLICES_PER_SECOND = 30;
const CELLS_PER_SECOND = 2e6; // a large plane comes less often, or sound and replies would queue behind it
// Claps take so many sources in rotation, so that none is cut short. In a hybrid room each costs a convolution.
const CLAPS = { wave: 16, hybrid: 2 };

export class Stage {
  plan;
  #link;
  #places;
  #signal;
  #plane;
  #field;
  #quantities = choice("What the colours show", QUANTITIES, "pressure", (quantity) => this.show(quantity));
  #section = [];
  #claps = 0;

  /** Calls `onDoor(name)` when a door is clicked. */
  constructor(link, places, onDoor, signal) {
    [this.#link, this.#places, this.#signal] = [link, places, signal];
    const bounds = boundsOf(link.info);
    const focus = () => (places.sources[0] ?? places.receivers[0])?.position ?? centreOf(bounds);
    this.plan = new Plan("Sound in the room. Arrow keys move the cursor, and Enter claps.", {
      onPick: (point) => this.#clap(point),
      onMove: ({ place }, position) => places.change(place, { position }),
      onDoor,
    });
    this.#field = new Field(this.plan);
    this.#plane = recall(link.info.id).plane ?? planeThrough(focus(), upOf(link.info));
    this.element = h(
      "section.card.stage",
      h(
        "header",
        this.#quantities,
        planeControl(bounds, this.#plane, focus, (plane) => this.#cut(plane)),
      ),
      this.plan.element,
      h("footer", h("p.hint", "Click to clap. Drag the source or a receiver."), this.#field.scale),
    );
    link.on("connected", () => this.#follow());
    link.on("state", () => this.#showWalls());
    link.on(
      "slice",
      ({ axis, array, step }) => axis === this.#plane.axis && this.#field.take(array, step * link.info.dt),
    );
    this.#cut(this.#plane);
    places.onChange(() => this.#showPlaces());
    this.#showPlaces();
  }

  /** Chooses what the colours show: "pressure" or "level". */
  show(quantity) {
    this.#quantities.set((this.#field.quantity = quantity));
  }

  #showPlaces() {
    this.plan.setMarkers([...leakMarkers(this.#link.info.leaks), ...markersOf(this.#places)]);
  }

  #cut(plane) {
    const turned = plane.axis !== this.#plane.axis;
    this.#plane = plane;
    this.#field.clear();
    if (turned) this.plan.setWalls((this.#section = []));
    this.plan.setView(boundsOf(this.#link.info), plane, upOf(this.#link.info));
    remember(this.#link.info.id, { plane });
    this.#follow();
  }

  #follow = latestOnly(async () => {
    const { info, connected } = this.#link;
    const query = layerOf(info, this.#plane);
    const [across, up] = axesIn(this.#plane).map((axis) => info.shape[axis]);
    const rate = Math.min(SLICES_PER_SECOND, CELLS_PER_SECOND / (across * up));
    if (connected) await this.#link.send({ type: "subscribe", slice: { ...query, rate } });
    this.#section = (await get(simulationPath(info.id, "/section"), { query, signal: this.#signal })).items;
    this.#showWalls();
  });

  #showWalls() {
    const { info } = this.#link;
    this.plan.setWalls(planWalls(this.#section, (surface) => wallOf(info, surface)));
    this.plan.setObjects((info.request.objects ?? []).filter(({ name }) => wallOf(info, name) !== "transparent"));
  }

  async #clap(position) {
    const signal = { type: "ricker", frequency: pulseFrequency(this.#link.info.max_frequency), amplitude: 2 };
    this.plan.ripple(position);
    const name = `clap ${1 + (this.#claps++ % (isHybrid(this.#link.info) ? CLAPS.hybrid : CLAPS.wave))}`;
    await this.#link.send({ type: "set_source", name, position, signal });
  }
}
