// What a simulation is called, and the heading of its view.

import { remove, simulationPath } from "../daemon/api.js";
import { releaseMesh } from "../daemon/meshes.js";
import { h, setText } from "../ui/dom.js";
import { metres, moment, si } from "../ui/format.js";
import { plainly } from "../ui/wording.js";
import { stateBadge } from "./notices.js";
import { confirmed } from "./question.js";

export const titleOf = (info) => info.name || `${info.mesh ? "Mesh" : "Box"} of ${metres(info.size)}`;

function deleteButton(info) {
  async function onclick() {
    if (
      !(await confirmed(
        `Delete “${titleOf(info)}”?`,
        "Its results go too, and cannot be brought back.",
        "Delete for good",
      ))
    )
      return;
    await remove(simulationPath(info.id));
    await releaseMesh(info.mesh);
    location.hash = "#/";
  }
  return h("button", { onclick }, "Delete");
}

/** The heading of a simulation's view, which follows the link's state. */
export function heading(link, ...tools) {
  const { id, created_at, shape, grid, cell_size, max_frequency, bandwidth, rays, device } = link.info;
  const badge = stateBadge();
  const failure = h("p.problem");
  const controls = h("fieldset.row.wrapping", tools, deleteButton(link.info));
  const show = (info) => {
    controls.disabled = info.state === "deleted";
    badge.set(info.state);
    setText(failure, plainly(info.error ?? ""));
  };
  link.on("state", show);
  show(link.info);
  const about = [
    created_at && moment(created_at),
    shape && `${rays ? "waves " : ""}to ${si(max_frequency, "Hz")}`,
    shape && `${grid} grid of ${shape.join(" × ")} at ${si(cell_size, "m")}`,
    rays && `${rays.toLocaleString("en")} rays to ${si(bandwidth, "Hz")}`,
    `device ${device}`,
    id,
  ].filter(Boolean);
  return h(
    "header.heading",
    h(
      "div",
      h("div.row", h("h1", titleOf(link.info)), badge),
      h("p.hint", about.map((fact) => fact.replace(/\s/g, "\u00a0")).join("\u00a0· ")),
      failure,
    ),
    controls,
  );
}
