// What a simulation is called, and the heading of its view.

import { remove, simulationPath } from "../daemon/api.js";
import { h, setText } from "../ui/dom.js";
import { metres, si } from "../ui/format.js";
import { recall } from "./memory.js";

export const titleOf = (info) => recall(info.id).title ?? `${info.mesh ? "Mesh" : "Box"} of ${metres(info.size)}`;

export function stateBadge() {
  const element = h("span.state");
  element.set = (state) => setText(element, (element.dataset.state = state));
  return element;
}

/** A Delete button that asks for confirmation, since the simulation's results are deleted too. */
function deleteButton(id) {
  const button = h("button", { onclick, onblur: () => arm(false) }, "Delete");
  const arm = (armed) => setText(button, button.classList.toggle("danger", armed) ? "Really delete?" : "Delete");
  async function onclick() {
    if (!button.classList.contains("danger")) return arm(true);
    await remove(simulationPath(id));
    location.hash = "#/";
  }
  return button;
}

/** The heading of a simulation's view, which follows the link's state. */
export function heading(link, ...tools) {
  const { id, shape, grid, cell_size, max_frequency, bandwidth, rays, device } = link.info;
  const badge = stateBadge();
  const failure = h("p.problem");
  const show = (info) => {
    badge.set(info.state);
    setText(failure, info.error ?? "");
  };
  link.on("state", show);
  show(link.info);
  const about = [
    shape && `${rays ? "waves " : ""}to ${si(max_frequency, "Hz")}`,
    shape && `${grid} grid of ${shape.join(" × ")} at ${si(cell_size, "m")}`,
    rays && `${rays.toLocaleString("en")} rays to ${si(bandwidth, "Hz")}`,
    `device ${device}`,
    id,
  ].filter(Boolean);
  return h(
    "header.heading",
    h("div", h("div.row", h("h1", titleOf(link.info)), badge), h("p.hint", about.join(" · ")), failure),
    h("div.row", tools, deleteButton(id)),
  );
}
