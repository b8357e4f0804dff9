// The card that says what to run, shows the estimate, and starts it.

import { create } from "../daemon/api.js";
import { markUsed } from "../daemon/meshes.js";
import { AXES } from "../draw/plane.js";
import { remember } from "../shell/memory.js";
import { Problem } from "../shell/notices.js";
import { card, choice, definitionList, field, select, warningList } from "../ui/controls.js";
import { fill, h, setText } from "../ui/dom.js";
import { blame, caution, entry, firstFault, group } from "../ui/entry.js";
import { bytes, duration, pace, si } from "../ui/format.js";
import {
  between,
  optional,
  parseHertz,
  parseLength,
  parseName,
  parseNumbers,
  parseSeconds,
  refuse,
} from "../ui/parse.js";
import { latestOnly } from "../ui/timing.js";
import { METHOD_NAMES, plainly } from "../ui/wording.js";
import { estimate } from "./estimate.js";
import { outsideFault } from "./places.js";
import { defaultName, defaultSpacing, defaultTones, extraOf, positionOf, requestOf } from "./request.js";

const MODES = [
  ["live", "Live room"],
  ["response", "Impulse response"],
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
  const frequency = setting("Highest frequency", "frequency", optional(between(10, 100_000, "Hz", parseHertz)));
  const seconds = setting("Duration", "duration", between(0.01, 60, "seconds", parseSeconds));
  const tones = setting("Frequencies to map", "mapFrequencies", optional(parseTones), {
    format: (list) => list.join(" "),
  });
  const spacing = setting("Spacing of the map", "spacing", optional(between(0.01, 100, "m", parseLength)));
  const mapAxis = select(
    "Axis across the maps",
    AXES.map((axis) => [axis, axis]),
    null,
    (axis) => edit({ mapAxis: axis }),
  );
  const mapPosition = setting("Position of the maps", "mapPosition", optional(parseLength), {
    check: (metres) => metres !== null && outsideFault(draft, "The plane", AXES.indexOf(draft.mapPlane.axis), metres),
  });
  const rays = setting("Rays", "rays", optional(parseRays));
  const rows = {
    frequency: group("max_frequency", field("Waves to", frequency, "Hz")),
    rays: group("rays", field("Rays", rays)),
    seconds: group("duration", field("Duration", seconds, "s")),
    plane: group(null, field("Map plane", mapAxis, "=", mapPosition, "m")),
    tones: group("maps[0].frequencies", field("Map at", tones, "Hz")),
    spacing: group("maps", field("Map every", spacing, "m")),
  };
  const methods = choice("Method", Object.entries(METHOD_NAMES), draft.method, (method) =>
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

  let edits = 0;
  let current = null; // the estimate of the draft as it stands

  const refresh = latestOnly(async () => {
    const [asked, fault] = [edits, firstFault(form)];
    const [outcome] = await Promise.allSettled([fault ? null : estimate(draft, backend(), signal)]);
    if (asked !== edits) return; // it is about an earlier draft, and the next one is on its way
    if (fault) showFault(MARKED);
    else if (outcome.status === "rejected") reject(outcome.reason);
    else show((current = outcome.value));
    figures.ariaBusy = "false";
  }, REST_MILLISECONDS);

  /** Shows the daemon's objection at its field, or else in place of the estimate. */
  function reject(error) {
    if (!(error instanceof Problem)) throw error;
    const blamed = blame(form, error.message);
    showFault(blamed ? MARKED : plainly(error.message));
    return blamed;
  }

  function showFault(text) {
    fill(figures, h("p.problem", text));
    warnings.set([]);
    caution(form, []);
  }

  function show(result) {
    const {
      grid: { frequency: hertz },
      shape,
      cell_size,
      memory_bytes,
      seconds: work,
    } = result;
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
    caution(form, result.warnings);
    frequency.placeholder = hertz ? `automatic: ${Math.round(hertz)}` : "";
    rays.placeholder = `automatic: ${result.rays?.toLocaleString("en")}`;
    tones.placeholder = defaultTones(hertz).join(" ");
    onEstimate(result);
  }

  async function launch() {
    if (start.ariaBusy === "true") return;
    if (firstFault(form)) return firstFault(form).focus();
    start.ariaBusy = "true";
    try {
      const live = draft.mode === "live";
      const { grid } = current ?? (await estimate(draft, backend(), signal));
      const [source] = draft.sources;
      const memory = { plane: draft.plane, source: { name: source.name, position: positionOf(draft, source, grid) } };
      const { id } = await create(live ? "v1/simulations" : "v1/responses", requestOf(draft, grid, backend()));
      if (live) remember(id, memory);
      else Object.assign(draft, { edited: false, response: id }); // the response can be opened as a draft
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
    rows.seconds.hidden = rows.plane.hidden = mode === "live";
    rows.tones.hidden = mode === "live" || method === "geometric";
    rows.spacing.hidden = mode === "live" || method === "wave";
    methods.lastChild.hidden = mode === "live";
    methods.set(method);
    mapAxis.value = draft.mapPlane.axis;
    mapPosition.placeholder = `automatic: ${draft.mapPlane.position}`;
    name.placeholder = defaultName(draft);
    spacing.placeholder = `automatic: ${defaultSpacing(draft, backend())}`;
    const others = Object.keys(extraOf(draft));
    kept.hidden = !others.length;
    setText(extra, `Also as in the response: ${others.join(", ")}`);
    setText(start, mode === "live" ? "Start the live room" : "Compute the response");
    [edits, current, figures.ariaBusy] = [edits + 1, null, "true"];
    queueMicrotask(refresh); // once the entries have been checked
  };
  return element;
}

/** A count has no decimals, so a comma, a point or a space before three digits sets thousands apart. */
function parseRays(text) {
  const plain = /^\d{1,3}([,. ]\d{3})+$/.test(text.trim()) ? text.replace(/\D/g, "") : text;
  const rays = between(100, 1e9, "rays")(plain);
  return Number.isInteger(rays) ? rays : refuse("Type a whole number.");
}

/** "31,5" is one frequency, but "40,50" is more likely two. */
function parseTones(text) {
  const tones = parseNumbers(text, /,\d\d/);
  return tones.every((hertz) => hertz >= 1) ? tones : refuse("A frequency should be at least 1 Hz.");
}
