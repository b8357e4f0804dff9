// The controls that views are made of: all native elements, so that they work by keyboard.

import { fill, h } from "./dom.js";
import { plainly } from "./wording.js";

let groups = 0;

/** Radio buttons drawn as one bar. `options` are `[value, text]`, and `.set(value)` checks one. */
export function choice(label, options, value, onChange) {
  const name = `choice-${groups++}`;
  const inputs = options.map(([option]) => h("input", { type: "radio", name, onchange: () => onChange(option) }));
  const labels = options.map(([, text], index) => h("label", inputs[index], h("span", text)));
  const element = h("fieldset.choice", { "aria-label": label, role: "radiogroup" }, labels);
  element.set = (chosen) => options.forEach(([option], index) => (inputs[index].checked = option === chosen));
  element.set(value);
  return element;
}

/** A drop-down list of `[value, text]`, whose values are strings. */
export function select(label, options, value, onChange) {
  const items = options.map(([option, text]) => h("option", { value: option, selected: option === value }, text));
  return h("select", { "aria-label": label, onchange: (event) => onChange(event.target.value) }, items);
}

export function slider(label, attributes, onInput) {
  const oninput = (event) => onInput(event.target.valueAsNumber);
  return h("input", { type: "range", "aria-label": label, ...attributes, oninput });
}

/** A handler of clicks that ignores the second half of a double click, which may land on another button. */
export const onceOnly = (handler) => (event) => event.detail < 2 && handler(event);

/** A button that opens the browser's file picker. */
export function fileButton(text, accept, onFile) {
  const input = h("input", { type: "file", accept, hidden: true });
  input.addEventListener("change", () => {
    const [file] = input.files;
    input.value = ""; // so that the same file can be chosen again
    if (file) onFile(file);
  });
  return h("span.file", h("button", { onclick: () => input.click() }, text), input);
}

export const field = (caption, ...controls) => h("div.field", h("span.caption", caption), h("div.row", controls));

export const card = (title, tools, ...content) =>
  h("section.card", { "aria-label": title }, h("header", h("h2", title), tools), content);

/** A list of `[term, value]`. */
export const definitionList = (pairs) =>
  h(
    "dl.definitions",
    pairs.map(([term, value]) => h("div", h("dt", term), h("dd", value))),
  );

/** A list for the daemon's warnings, which `.set(texts)` fills. */
export function warningList(texts = []) {
  const element = h("ul.warnings", { "aria-label": "Warnings" });
  element.set = (warnings) =>
    fill(
      element,
      warnings.map((text) => h("li", plainly(text))),
    );
  element.set(texts);
  return element;
}
