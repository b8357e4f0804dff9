// The card that says what to run, shows the estimate, and starts it.

import { create } from "../daemon/api.js";
import { markUsed } from "../daemon/meshes.js";
import { remember } from "../shell/memory.js";
import { Problem } from "../shell/notices.js";
import { card, choice, definitionList, field, select, warningList } from "../ui/controls.js";
import { fill, h, setText } from "../ui/dom.js";
import { blame, entry, firstFault, group } from "../ui/entry.js";
import { bytes, duration, pace, si } from "../ui/format.js";
import { between, optional, parseLength, parseName, parseNumbers, refuse } from "../ui/parse.js";
import { latestOnly } from "../ui/timing.js";
import { estimate } from "./estimate.js";
import { defaultName, defaultSpacing, defaultTones, positionOf, requestOf } from "./request.js";

const MODES = [
  ["live", "Live room"],
  ["response", "Impulse response"],
];
const METHODS = [
  ["hybrid", "Full band"],
  ["wave", "Waves only"],
  ["geometric", "Rays only"],
];
const REST_MILLISECONDS = 400; // between estimates, each of which voxelises a mesh
const MARKED = "Correct the field that is marked in red.";

/**
 * The card that starts a simulation. `.update()` estimates the draft again, and `onEstimate` gets the result. Nothing
 * starts while an entry in `form` has a fault.
 */
export function launchCard(draft, devices, { form, onChange, onEstimate }, signal) {
  const backend = () => (devices.find(({ id }) => id === draft.device) ?? devices[0]).backend;
  const edit = (changes) => onChange(Object.assign(draft, changes));
  const setting = (label, key, parse, options) =>
    entry(
      label,
      () => draft[key],
      (value) => edit({ [key]: value }),
      { parse, typed: draft.typed, ...options },
    );
  const name = setting("Name", "name", optional(parseName), { class: "entry text", maxlength: 200 });
  const frequency = setting("Highest frequency", "frequency", optional(between(10, 100_000, "Hz")));
  const seconds = setting("Duration", "duration", between(0.01, 60, "seconds"));
  const tones = setting("Frequencies to map", "mapFrequencies", optional(parseTones), {
    format: (list) => list.join(" "),
  });
  const spacing = setting("Spacing of the map", "spacing", optional(between(0.01, 100, "m", parseLength)));
  const rays = setting("Rays", "rays", optional(parseRays));
  const rows = {
    frequency: group("max_frequency", field("Waves to", frequency, "Hz")),
    rays: group("rays", field("Rays", rays)),
    seconds: group("duration", field("Duration", seconds, "s")),
    tones: group("maps", field("Map at", tones, "Hz")),
    spacing: group("maps", field("Map every", spacing, "m")),
  };
  const methods = choice("Method", METHODS, draft.method, (method) =>
    edit({ methods: { ...draft.methods, [draft.mode]: method } }),
  );
  const options = [["", "The least busy"], ...devices.map(({ id, name }) => [id, `${id}: ${name}`])];
  const device = select("Device", options, draft.device ?? "", (id) => edit({ device: id || null }));
  const extra = h("span.hint");
  const kept = h(
    "div.row",
    extra,
    h("button.icon", { "aria-label": "Drop those settings", onclick: () => edit({ extra: {} }) }, "×"),
  );
  const figures = h("div.estimate", { role: "status", "aria-label": "Estimate" });
  const warnings = warningList();
  const start = h("button.primary.large", { onclick: launch });
  const element = card(
    "Run",
    null,
    choice("What to run", MODES, draft.mode, (mode) => edit({ mode })),
    methods,
    group("name", field("Name", name)),
    Object.values(rows),
    devices.length > 1 && field("Device", device),
    kept,
    figures,
    start,
    warnings,
  );

  const refresh = latestOnly(async () => {
    try {
      if (firstFault(form)) showFault(MARKED);
      else show(await estimate(draft, backend(), signal));
    } catch (error) {
      reject(error);
    }
    figures.ariaBusy = "false";
  }, REST_MILLISECONDS);

  /** Shows the daemon's objection at its field, or else in place of the estimate. */
  function reject(error) {
    if (!(error instanceof Problem)) throw error;
    const blamed = blame(form, error.message);
    showFault(blamed ? MARKED : error.message);
    return blamed;
  }

  function showFault(text) {
    fill(figures, h("p.problem", text));
    warnings.set([]);
  }

  function show(result) {
    const { frequency: hertz, shape, cell_size, memory_bytes, seconds: work } = result;
    const live = draft.mode === "live";
    const slow = live && work > 1 ? ["This is too slow to listen to; lower the frequency for that."] : [];
    const facts = [
      shape && ["Grid", shape.join(" × ")],
      shape && ["Cell", si(cell_size, "m")],
      ["Memory", bytes(memory_bytes)],
      live ? ["Speed", `about ${pace(1 / work)}`] : ["Time", `about ${duration(work)}`],
    ];
    blame(form, "");
    fill(figures, definitionList(facts.filter(Boolean)));
    warnings.set([...slow, ...result.warnings]);
    frequency.placeholder = hertz ? `automatic: ${Math.round(hertz)}` : "";
    rays.placeholder = `automatic: ${result.rays}`;
    tones.placeholder = defaultTones(hertz).join(" ");
    onEstimate(result);
  }

  async function launch() {
    if (start.ariaBusy === "true") return;
    if (firstFault(form)) return firstFault(form).focus();
    start.ariaBusy = "true";
    try {
      const live = draft.mode === "live";
      const hertz = draft.frequency ?? (await estimate(draft, backend(), signal)).frequency;
      const [source] = draft.sources;
      const memory = { plane: draft.plane, source: { name: source.name, position: positionOf(draft, source, hertz) } };
      const { id } = await create(live ? "v1/simulations" : "v1/responses", requestOf(draft, hertz, backend()));
      if (live) remember(id, memory);
      else draft.edited = false; // the response can be opened as a draft
      if (draft.mesh) markUsed(draft.mesh);
      draft.save();
      if (!signal.aborted) location.hash = `#/simulations/${id}`;
    } catch (error) {
      reject(error)?.querySelector("input").focus();
    } finally {
      start.ariaBusy = "false";
    }
  }

  element.update = () => {
    const { mode, method } = draft;
    rows.frequency.hidden = method === "geometric";
    rows.rays.hidden = method === "wave";
    rows.seconds.hidden = mode === "live";
    rows.tones.hidden = mode === "live" || method === "geometric";
    rows.spacing.hidden = mode === "live" || method === "wave";
    methods.lastChild.hidden = mode === "live";
    methods.set(method);
    name.placeholder = defaultName(draft);
    spacing.placeholder = `automatic: ${defaultSpacing(draft, backend())}`;
    kept.hidden = !Object.keys(draft.extra).length;
    setText(extra, `Also as in the response: ${Object.keys(draft.extra).join(", ")}`);
    setText(start, mode === "live" ? "Start the live room" : "Compute the response");
    figures.ariaBusy = "true";
    queueMicrotask(refresh); // once the entries have been checked
  };
  return element;
}

function parseRays(text) {
  const rays = between(100, 1e10, "rays")(text);
  return Number.isInteger(rays) ? rays : refuse("Type a whole number.");
}

function parseTones(text) {
  const tones = parseNumbers(text);
  return tones.every((hertz) => hertz >= 1) ? tones : refuse("A frequency should be at least 1 Hz.");
}
