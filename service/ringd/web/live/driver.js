// Keeps a room running while it is being watched.

import { latestOnly } from "../ui/timing.js";

const CHUNK_SECONDS = 3; // of wall time per run. At most two are queued, so the room idles once the page closes.

export class Driver {
  speed = null; // simulated seconds per second, or null while it is not driving
  #link;

  constructor(link, signal) {
    this.#link = link;
    link.on("connected", () => this.speed && this.drive(this.speed));
    for (const type of ["completed", "cancelled"]) link.on(type, () => this.#topUp());
    signal.addEventListener("abort", () => this.#leave());
  }

  /** Runs the room at `speed`, in place of whatever is queued. */
  async drive(speed) {
    this.speed = speed;
    await this.#link.send({ type: "cancel" });
    await this.#topUp();
  }

  #topUp = latestOnly(async () => {
    const link = this.#link;
    const steps = () => Math.ceil((CHUNK_SECONDS * this.speed) / link.info.dt);
    while (this.speed && link.end - link.step <= steps()) {
      await link.send({ type: "run", steps: steps(), speed: this.speed });
    }
  });

  async #leave() {
    if (!this.speed) return;
    this.speed = null;
    await this.#link.send({ type: "cancel" });
  }
}
