// Tells the user what went wrong, in the daemon's own words.

import { h, setText } from "../ui/dom.js";

const alerts = document.getElementById("alerts");
const outage = document.getElementById("outage");
const MOST_ALERTS = 3;
const SHOWN_OTHERWISE = ["disconnected", "starting", "restarting", "stopping"]; // as an outage, or as the state

/** A failure that is explained in words, as opposed to a fault in the page. */
export class Problem extends Error {
  constructor({ detail, code, status }) {
    super(detail);
    this.code = code;
    this.status = status;
  }
}

/** Shows an error until it is dismissed, and says whether it was of a kind that is to be expected. */
export function report(error) {
  if (error.name === "AbortError" || SHOWN_OTHERWISE.includes(error.code)) return true;
  const dismiss = h("button.icon", { "aria-label": "Dismiss", onclick: () => alert.remove() }, "×");
  const alert = h("div.alert", h("p", error.message), dismiss);
  const others = [...alerts.children].filter((other) => other.textContent !== alert.textContent);
  alerts.replaceChildren(...others.slice(1 - MOST_ALERTS), alert);
  return error instanceof Problem;
}

export const clearAlerts = () => alerts.replaceChildren();

/** Says why the daemon is away, or with null that it is back. */
export const showOutage = (cause) => setText(outage, cause ? `Reconnecting: ${cause}` : "");
