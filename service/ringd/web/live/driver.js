// Keeps a room running while it is being watched. It gives way to any other client that runs the room.
//
// The daemon's queue is this page's own only if it ends at the step at which this page left it.

import { recall, remember } from "../shell/memory.js";
import { latestOnly } from "../ui/timing.js";

const CHUNK_SECONDS = 3; // of wall time per run. At most two are queued, so the room idles once the page closes.

export class Driver {
  speed = null; // simulated seconds per second, or null while it is not driving
  #link;
  #onYield;
  #runs = new Set(); // the ids of this page's runs that nobody has cancelled
  #replacing = false;

  /** Calls `onYield()` when another client has taken over. */
  constructor(link, onYield, signal) {
    [this.#link, this.#onYield] = [link, onYield];
    link.on("connected", () => this.speed && this.drive(this.speed));
    link.on("completed", ({ command_id }) => this.#runs.delete(command_id) && this.#fill());
    link.on("cancelled", ({ command_id }) => this.#runs.delete(command_id) && this.#yield());
    signal.addEventListener("abort", () => this.speed && this.drive(null));
  }

  /** Runs the room at `speed` in place of this page's queued runs, or with null stops it. */
  async drive(speed) {
    [this.speed, this.#replacing] = [speed, true];
    await this.#fill();
  }

  #fill = latestOnly(async () => {
    const link = this.#link;
    if (!this.speed && !this.#replacing) return;
    let queue = await link.send({ type: "ping" });
    const end = () => queue.step + queue.steps_remaining;
    if (queue.steps_remaining && !recall(link.info.id).ends?.includes(end())) return this.#yield();
    if (this.#replacing) {
      this.#replacing = false;
      this.#runs.clear();
      if (queue.steps_remaining) queue = await link.send({ type: "cancel" });
    }
    const steps = Math.ceil((CHUNK_SECONDS * this.speed) / link.info.dt);
    while (this.speed && !this.#replacing && queue.steps_remaining <= steps) {
      const before = end();
      remember(link.info.id, { ends: [before, before + steps] }); // the page may be left before the reply
      queue = await link.send({ type: "run", steps, speed: this.speed });
      this.#runs.add(queue.command_id);
      if (end() > before + steps) return this.#yield();
    }
  });

  #yield() {
    [this.speed, this.#replacing] = [null, false];
    this.#onYield();
  }
}
