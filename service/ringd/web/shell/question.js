// Asks before something is lost.

import { onceOnly } from "../ui/controls.js";
import { h } from "../ui/dom.js";

/** Resolves with whether the user agreed, by pressing the button that says `verb`. */
export function confirmed(question, detail, verb) {
  const answer = (value) => onceOnly(() => dialog.close(value));
  const buttons = h(
    "div.row.even",
    h("button", { autofocus: true, onclick: answer("") }, "Keep it"),
    h("button.danger", { onclick: answer("yes") }, verb),
  );
  const dialog = h(
    "dialog",
    { "aria-label": question },
    h("div.stack", h("h2", question), h("p.hint", detail), buttons),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}
