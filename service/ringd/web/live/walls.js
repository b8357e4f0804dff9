// The card that changes a live room's walls, and opens and closes its doors.

import { card } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";
import { isDoor, wallOf, wallRow } from "../ui/walls.js";

const MAX_ROWS = 64;
const [OPEN, CLOSED] = ["transparent", { material: "wood_door" }];

export class Walls {
  #link;
  #signal;
  #rows = new Map();
  #doors = new Map();
  #closed = new Map(); // what each open door was made of

  constructor(link, materials, plan, signal) {
    [this.#link, this.#signal] = [link, signal];
    const meshed = Boolean(link.info.mesh);
    const names = Object.keys(meshed ? link.info.materials : link.info.walls).filter((name) => name !== "*");
    for (const name of names.slice(0, MAX_ROWS)) {
      const onChange = (wall) => this.#set(name, wall);
      this.#rows.set(name, wallRow({ name, note: !meshed && name, meshed, materials, plan, onChange }));
      if (isDoor(name)) this.#doors.set(name, h("button", { onclick: () => this.toggleDoor(name) }));
    }
    const doors = h("div.row", [...this.#doors.values()]);
    this.element = card("Walls", doors, h("div.wall-rows", [...this.#rows.values()]));
    this.element.hidden = !names.length;
    link.on("state", () => this.#show());
    this.#show();
  }

  async toggleDoor(door) {
    const wall = wallOf(this.#link.info, door);
    if (wall !== OPEN) this.#closed.set(door, wall);
    await this.#set(door, wall === OPEN ? (this.#closed.get(door) ?? CLOSED) : OPEN);
  }

  async #set(name, wall) {
    try {
      await this.#link.send({ type: "set_wall", name, wall });
    } finally {
      await this.#link.refresh(this.#signal);
    }
  }

  #show() {
    const { info } = this.#link;
    for (const [name, row] of this.#rows) row.set(wallOf(info, name));
    for (const [name, button] of this.#doors)
      setText(button, `${wallOf(info, name) === OPEN ? "Close" : "Open"} ${name}`);
  }
}
