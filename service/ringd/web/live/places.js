// A live room's sources and receivers. The daemon has the truth, whoever moved them.

import { get, simulationPath } from "../daemon/api.js";
import { clearAlerts } from "../shell/notices.js";
import { latestOnly } from "../ui/timing.js";

const REST_MILLISECONDS = 50;

export const isClap = ({ name }) => /^clap \d+$/.test(name);

export class Places {
  sources = [];
  receivers = [];
  #link;
  #signal;
  #listeners = [];
  #unsent = new Map(); // the changes that the user has made to each place
  #edits = 0;

  constructor(link, signal) {
    [this.#link, this.#signal] = [link, signal];
    const follow = latestOnly(() => this.refresh(), REST_MILLISECONDS);
    link.on("change", ({ command }) => command.type !== "set_wall" && follow());
  }

  onChange(listener) {
    this.#listeners.push(listener);
  }

  /** Reads them from the daemon. A place keeps its object for as long as it keeps its name. */
  async refresh() {
    const edits = this.#edits;
    const read = await get(simulationPath(this.#link.info.id, "/places"), { signal: this.#signal });
    if (this.#unsent.size || edits !== this.#edits) return; // it is out of date, and the move will send a `change`
    const merged = (known, places) => {
      const byName = new Map(known.map((place) => [place.name, place]));
      return places.map((place) => Object.assign(byName.get(place.name) ?? {}, place));
    };
    this.sources = merged(
      this.sources,
      read.sources.filter((source) => !isClap(source)),
    );
    this.receivers = merged(this.receivers, read.receivers);
    this.#notify();
  }

  /** Gives a place another `position` or `facing`. It shows at once, and goes back if the daemon rejects it. */
  async change(place, changes) {
    this.#edits++;
    this.#unsent.set(place, { ...this.#unsent.get(place), ...changes });
    Object.assign(place, changes);
    this.#notify();
    await this.#send();
  }

  #send = latestOnly(async () => {
    for (const [place, changes] of [...this.#unsent]) {
      const type = this.sources.includes(place) ? "move_source" : "move_receiver";
      const failure = await this.#link.send({ type, name: place.name, ...changes }).then(
        () => null,
        (error) => error,
      );
      if (this.#unsent.get(place) === changes) this.#unsent.delete(place);
      clearAlerts(); // about the places that it was dragged through
      await this.refresh();
      if (failure) throw failure;
      this.#notify(place);
    }
  }, REST_MILLISECONDS);

  /** `moved` is a place whose move by this page the daemon has just accepted. */
  #notify(moved) {
    for (const listener of this.#listeners) listener(moved);
  }
}
