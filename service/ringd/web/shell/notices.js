// Tells the user what went wrong, in the page's words.

import { h, setText } from "../ui/dom.js";
import { plainly } from "../ui/wording.js";

const alerts = document.getElementById("alerts");
const outage = document.getElementById("outage");
const MAX_ALERTS = 3;
const SHOWN_OTHERWISE = ["disconnected", "starting", "restarting", "stopping"]; // shown as an outage or a state

/** An expected error with a message for the user, as opposed to a bug in the page. */
export class Problem extends Error {
  constructor({ detail, code, status }) {
    super(detail);
    this.code = code;
    this.status = status;
  }
}

/** Shows an error until it is dismissed, and returns whether it was an expected one. */
export function report(error) {
  if (error.name === "AbortError" || SHOWN_OTHERWISE.includes(error.code)) return true;
  const dismiss = h("button.icon", { "aria-label": "Dismiss", onclick: () => alert.remove() }, "×");
  const alert = h("div.alert", h("p", plainly(error.message)), dismiss);
  const others = [...alerts.children].filter((other) => other.textContent !== alert.textContent);
  alerts.replaceChildren(...others.slice(1 - MAX_ALERTS), alert);
  return error instanceof Problem;
}

export const clearAlerts = () => alerts.replaceChildren();

/** Shows why the daemon is unavailable. Null clears the notice. */
export function showOutage(cause) {
  setText(outage, cause ? `Reconnecting: ${cause}` : "");
  for (const badge of document.querySelectorAll(".state")) badge.set();
}

/** A badge for a simulation's state, which nobody knows during an outage. Update it with `.set(state)`. */
export function stateBadge() {
  const element = h("span.state");
  let known = "";
  element.set = (state = known) => {
    known = state;
    setText(element, (element.dataset.state = outage.textContent && state !== "completed" ? "unknown" : state));
  };
  return element;
}
