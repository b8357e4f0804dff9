// The view of an impulse response: its progress, and then its results, alone or against another's.

import { Link, hasEnded } from "../daemon/link.js";
import { draft } from "../design/draft.js";
import { copyResponse } from "../design/request.js";
import { heading, titleOf } from "../shell/heading.js";
import { followSimulations } from "../shell/overview.js";
import { card, select, warningList } from "../ui/controls.js";
import { fill, h, keyedList, setText } from "../ui/dom.js";
import { duration, moment } from "../ui/format.js";
import { results } from "./results.js";

const MAX_OFFERED = 200; // of the newest responses, to compare with

/** Shows the response `info`. `other` is one to compare it with. */
export function responseView([info, other], signal) {
  const link = new Link(info, signal);
  const body = h("div.stack", progressCard(link));
  let shown = false;
  async function showWhenDone({ state }) {
    if (state === "deleted") return fill(body, h("p.hint", "This response has been deleted."));
    if (state !== "completed" || shown) return;
    shown = true;
    fill(body, await results(other ? [other, link.info] : [link.info], signal));
  }
  async function openAsDraft() {
    if (!(await draft.mayReplace())) return;
    await copyResponse(draft, link.info);
    location.hash = "#/";
  }
  link.on("state", showWhenDone);
  showWhenDone(info);
  const tools = [comparisonList(info, other, signal), h("button", { onclick: openAsDraft }, "Open as a draft")];
  return h("div.view", heading(link, tools), body);
}

function comparisonList({ id }, other, signal) {
  const go = (chosen) => (location.hash = `#/simulations/${id}${chosen && `/against/${chosen}`}`);
  const list = select("Compare with", [["", other ? "Stop comparing" : "Compare with…"]], "", go);
  const offers = list.appendChild(h("optgroup", { label: "Responses" }));
  function option(info) {
    const attributes = { value: info.id, selected: info.id === other?.id };
    return { element: h("option", attributes, `${titleOf(info)} · ${moment(info.created_at)}`), update() {} };
  }
  const show = keyedList(offers, (info) => info.id, option, "prepend");
  followSimulations((all) => {
    const finished = all.filter((each) => each.state === "completed" && each.id !== id);
    show(finished.filter((each, index) => index >= finished.length - MAX_OFFERED || each.id === other?.id));
  }, signal);
  return list;
}

function progressCard(link) {
  const { dt, step: first } = link.info;
  const began = performance.now();
  const [bar, text] = [h("progress", { "aria-label": "Progress" }), h("p.hint")];
  let progress = link.info.progress;
  function describe() {
    if (link.info.state === "completed") return "Analysing…";
    if (hasEnded(link.info) || link.info.state === "idle")
      return "It was stopped before its end, so it has no results.";
    if (link.info.rays) return `${Math.floor(100 * progress)}% done`;
    const left = (((performance.now() - began) / 1000) * (link.end - link.step)) / (link.step - first);
    const done = `${duration(link.step * dt)} of ${duration(link.end * dt)} simulated`;
    return link.step > first ? `${done}, and about ${duration(Math.ceil(left))} to go` : done;
  }
  function show(event) {
    progress = event.progress ?? progress;
    bar.value = link.info.rays ? progress : link.step / (link.end || 1);
    setText(text, describe());
  }
  for (const type of ["state", "progress"]) link.on(type, show);
  show(link.info);
  return card("Computing the response", null, bar, text, warningList(link.info.warnings));
}
