// Text fields that never lose what was typed. Text that cannot be used stays in its field, with the reason below it.

import { Problem } from "../shell/notices.js";
import { h, setText } from "./dom.js";
import { parseNumber } from "./parse.js";
import { plainly } from "./wording.js";

/**
 * A field that shows `read()` and passes what is typed to `write`. It belongs in a `group`.
 *
 * Text that `parse` refuses is kept in `typed[key]`, so that it can outlive the field. `check(value)` may name a fault
 * of a value that was taken, such as lying outside the room. `label` may be a function.
 */
export function entry(label, read, write, options = {}) {
  const { parse = parseNumber, format = String, check, typed = {}, key = label, ...attributes } = options;
  const input = h("input.entry", { autocomplete: "off", spellcheck: "false", ...attributes });
  const text = () => (read() == null ? "" : format(read()));
  let shown = text();
  input.value = typed[key] ?? shown;

  input.addEventListener("change", () => {
    if (input.value === (typed[key] ?? shown)) return;
    typed[key] = input.value;
    if (!refusal(parse, input.value)) {
      delete typed[key];
      write(parse(input.value));
      input.value = shown = text();
    }
    input.closest(".group")?.refresh();
  });
  input.refresh = () => {
    if (text() !== shown) {
      input.value = shown = text();
      delete typed[key];
    }
    input.ariaLabel = typeof label === "function" ? label() : label;
    input.fault = (key in typed ? refusal(parse, typed[key]) : check?.(read())) || "";
    input.ariaInvalid = String(Boolean(input.fault));
  };
  return input;
}

function refusal(parse, text) {
  try {
    parse(text);
    return null;
  } catch (error) {
    if (error instanceof Problem) return error.message;
    throw error;
  }
}

const isInUse = (element) => !element.closest("[hidden]");

/**
 * Some entries, and a line for their faults. `.field` may name the part of the request that they make, and `.subject`
 * the receiver or the object that this is.
 */
export function group(field, ...content) {
  const line = h("p.problem", { role: "alert" });
  const element = Object.assign(h("div.group", content, line, h("p.notice")), { field, blamed: "" });
  element.refresh = () => {
    const entries = [...element.querySelectorAll(".entry")].filter((input) => input.closest(".group") === element);
    for (const input of entries) input.refresh();
    const faults = new Set(entries.filter(isInUse).map(({ fault }) => fault));
    setText(line, [...faults].join(" ").trim() || element.blamed);
  };
  element.refresh();
  return element;
}

/** Makes every entry show its present value and fault. */
export function refreshEntries(root) {
  for (const each of root.querySelectorAll(".group")) each.refresh();
}

export const firstFault = (root) => [...root.querySelectorAll("[aria-invalid=true]")].find(isInUse);

/** Shows each of the daemon's warnings at the receivers or the objects that it names. */
export function caution(root, warnings) {
  for (const { field, subject, lastChild } of root.querySelectorAll(".group")) {
    const isAbout = (text) => text.startsWith(field.split("[")[0]) && text.includes(`'${subject}'`);
    const warning = subject && warnings.find(isAbout);
    setText(lastChild, warning ? plainly(warning.slice(warning.indexOf(": ") + 2)) : "");
  }
}

/** Shows the daemon's error at the group whose field it names, and returns that group. An empty `detail` clears it. */
export function blame(root, detail) {
  const groups = [...root.querySelectorAll(".group")];
  const names = ({ field }) => field && [":", ".", "["].some((next) => detail.startsWith(field + next));
  const named = groups.filter(isInUse).find(names);
  for (const each of groups) each.blamed = "";
  if (named) named.blamed = plainly(detail.slice(detail.indexOf(": ", named.field.length) + 2));
  refreshEntries(root);
  return named;
}
