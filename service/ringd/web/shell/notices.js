// Tells the user what went wrong, in the daemon's own words.

import { h, setText } from "../ui/dom.js";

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
  const alert = h("div.alert", h("p", error.message), dismiss);
  const others = [...alerts.children].filter((other) => other.textContent !== alert.textContent);
  alerts.replaceChildren(...others.slice(1 - MAX_ALERTS), alert);
  return error instanceof Problem;
}

export const clearAlerts = () => alerts.replaceChildren();

/** Shows why the daemon is unavailable. Null clears the notice. */
export const showOutage = (cause) => setText(outage, cause ? `Reconnecting: ${cause}` : "");
