// The card with the moving slice, where the user claps, and drags the source and the receivers.

import { get, simulationPath } from "../daemon/api.js";
import { markersOf } from "../draw/markers.js";
import { Plan } from "../draw/plan.js";
import { axesIn, boundsOf, centreOf, layerOf, planeControl, planeThrough } from "../draw/plane.js";
import { recall, remember } from "../shell/memory.js";
import { choice } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { latestOnly } from "../ui/timing.js";
import { planWalls, wallOf } from "../ui/walls.js";
import { Field } from "./field.js";
import { pulseFrequency } from "./signals.js";

const QUANTITIES = [
  ["pressure", "Pressure"],
  ["level", "Level"],
];
const SLICES_PER_SECOND = 30;
const CELLS_PER_SECOND = 2e6; // a large plane comes less often, or sound and replies would queue behind it
const MOVE_MILLISECONDS = 50;
const CLAPS = Array.from({ length: 16 }, (_, index) => `clap ${index + 1}`); // used in rotation, so none is cut short

export const isClap = ({ name }) => CLAPS.includes(name);

export class Stage {
  plan;
  #link;
  #places;
  #onMoved;
  #signal;
  #plane;
  #field;
  #quantities = choice("What the colours show", QUANTITIES, "pressure", (quantity) => this.show(quantity));
  #section = [];
  #moved = new Map(); // markers whose new position has not been sent yet, by key
  #claps = 0;

  /** Calls `onDoor(name)` when a door is clicked, and `onMoved(place)` when the daemon has accepted a move. */
  constructor(link, places, { onDoor, onMoved }, signal) {
    [this.#link, this.#places, this.#onMoved, this.#signal] = [link, places, onMoved, signal];
    const bounds = boundsOf(link.info);
    const focus = () => (places.sources[0] ?? places.receivers[0])?.position ?? centreOf(bounds);
    this.plan = new Plan("Sound in the room. Arrow keys move the cursor, and Enter claps.", {
      onPick: (point) => this.#clap(point),
      onMove: (marker, point) => this.#move(marker, point),
      onDoor,
    });
    this.#field = new Field(this.plan);
    this.#plane = recall(link.info.id).plane ?? planeThrough(focus(), "z");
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
    this.showPlaces();
  }

  /** Chooses what the colours show: "pressure" or "level". */
  show(quantity) {
    this.#quantities.set((this.#field.quantity = quantity));
  }

  showPlaces() {
    this.plan.setMarkers(markersOf(this.#places));
  }

  #cut(plane) {
    const turned = plane.axis !== this.#plane.axis;
    this.#plane = plane;
    this.#field.clear();
    if (turned) this.plan.setWalls((this.#section = []));
    this.plan.setView(boundsOf(this.#link.info), plane);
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
    this.plan.setWalls(planWalls(this.#section, (surface) => wallOf(this.#link.info, surface)));
  }

  async #clap(position) {
    const signal = { type: "ricker", frequency: pulseFrequency(this.#link.info.max_frequency), amplitude: 2 };
    this.plan.ripple(position);
    await this.#link.send({ type: "set_source", name: CLAPS[this.#claps++ % CLAPS.length], position, signal });
  }

  #move(marker, position) {
    if (!this.#moved.has(marker.key)) this.#moved.set(marker.key, marker); // with the position that it had
    marker.place.position = position;
    this.showPlaces();
    this.#sendMoves();
  }

  /** Sends the pending moves. A marker whose move is rejected goes back to where it was. */
  #sendMoves = latestOnly(async () => {
    for (const [key, { kind, place, position: before }] of [...this.#moved]) {
      this.#moved.delete(key);
      await this.#link.send({ type: `move_${kind}`, ...place }).catch((error) => {
        if (!this.#moved.has(key)) place.position = before;
        this.showPlaces();
        throw error;
      });
      this.#onMoved(place);
    }
  }, MOVE_MILLISECONDS);
}
