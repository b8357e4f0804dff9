// The card that changes a live room's walls, and opens and closes its doors. It follows other clients' changes too.

import { recall, remember } from "../shell/memory.js";
import { card } from "../ui/controls.js";
import { h, setText } from "../ui/dom.js";
import { bandHeads, replaceWall, wallRow } from "../ui/materials.js";
import { latestOnly } from "../ui/timing.js";
import { FACES, captionOf, isDoor, wallOf, wallsOf } from "../ui/walls.js";

const MAX_ROWS = 64;
const [OPEN, CLOSED] = ["transparent", { material: "wood_door" }];

export class Walls {
  #link;
  #signal;
  #rows = new Map(); // by surface
  #doors = new Map();
  #closed; // what each door was last made of when it was shut

  constructor(link, materials, plan, signal) {
    [this.#link, this.#signal] = [link, signal];
    const { id, request } = link.info;
    const objects = (request.objects ?? []).map(({ name, wall }) => [name, wall]);
    const requested = [...Object.entries(request.materials ?? {}), ...objects].filter(([, wall]) => wall !== OPEN);
    this.#closed = new Map([...requested, ...(recall(id).closed ?? [])].filter(([name]) => isDoor(name)));
    const [firstWalls, earlier] = [new Map(requested), new Map(recall(id).earlier)];
    const meshed = Boolean(link.info.mesh);
    const walls = [...wallsOf(link.info)].filter(([name]) => name !== "*");
    for (const [name, { wall }] of walls.slice(0, MAX_ROWS)) {
      const isFace = !meshed && FACES.includes(name);
      const surface = { name, wall: firstWalls.get(name) ?? wall };
      replaceWall(surface, wall);
      Object.assign(surface.earlier, earlier.get(name));
      const looks = {
        caption: () => captionOf(name, meshed),
        note: isFace && name,
        lacks: isFace ? OPEN : "pressure_release",
      };
      this.#rows.set(
        surface,
        wallRow(surface, { ...looks, materials, plan, onChange: (wall) => this.#set(name, wall) }),
      );
      if (isDoor(name)) this.#doors.set(name, h("button", { onclick: () => this.toggleDoor(name) }));
    }
    const doors = h("div.row", [...this.#doors.values()]);
    this.element = card("Walls", doors, h("div.wall-rows", bandHeads(), [...this.#rows.values()]));
    this.element.hidden = !walls.length;
    const follow = latestOnly(() => link.refresh(signal));
    link.on("change", ({ command }) => command.type === "set_wall" && follow());
    link.on("state", () => this.#show());
    this.#show();
  }

  async toggleDoor(door) {
    await this.#set(door, wallOf(this.#link.info, door) === OPEN ? (this.#closed.get(door) ?? CLOSED) : OPEN);
  }

  async #set(name, wall) {
    await this.#link.send({ type: "set_wall", name, wall }).catch(async (error) => {
      await this.#link.refresh(this.#signal); // so that the row shows the wall that still stands
      throw error;
    });
  }

  #show() {
    const walls = wallsOf(this.#link.info);
    for (const [surface, row] of this.#rows) {
      const { wall, absorption } = walls.get(surface.name);
      replaceWall(surface, wall);
      row.update(absorption);
      if (wall !== OPEN && isDoor(surface.name)) this.#closed.set(surface.name, wall);
    }
    const earlier = [...this.#rows.keys()].map(({ name, earlier }) => [name, earlier]);
    remember(this.#link.info.id, { closed: [...this.#closed], earlier });
    for (const [name, button] of this.#doors)
      setText(button, `${walls.get(name).wall === OPEN ? "Close" : "Open"} ${name}`);
  }
}
