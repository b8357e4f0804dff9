// Estimates a draft's cost, and finds the highest frequency that its device can simulate in time.

import { post } from "../daemon/api.js";
import { positionOf, requestOf } from "./request.js";

// The frequencies to choose from. They include the upper edges of the octave bands.
const FREQUENCIES = [45, 63, 90, 125, 150, 180, 220, 250, 300, 355, 420, 500, 600, 710, 850, 1000, 1200, 1400, 2000];
const FIRST_TRY = 180;
const BUDGETS = { live: 0.4, response: 15 }; // seconds of work: for a simulated second, and for a whole response
const MAX_TRIES = 4;

/** The daemon's estimate, with the `grid` that it is for. A live room's `seconds` are per simulated second. */
export async function estimate(draft, backend, signal) {
  const [live, waves, budget] = [draft.mode === "live", draft.method === "wave", BUDGETS[draft.mode]];
  async function at(frequency, rounded = live && waves) {
    const body = { duration: 1, ...requestOf(draft, { frequency, rounded }, backend) };
    if (live && waves) {
      // As a response, so that the source is checked too.
      Object.assign(body, { source: positionOf(draft, draft.sources[0], { frequency, rounded }), history: null });
    }
    const result = await post("v1/simulations/estimate", body, { signal });
    return { ...result, grid: { frequency: frequency ?? result.max_frequency, rounded } };
  }
  if (live && !waves) {
    const fitted = await at(draft.frequency);
    return fitted.seconds > budget ? at(fitted.grid.frequency, true) : fitted;
  }
  if (draft.frequency !== null || !waves) return at(draft.frequency);
  const tried = new Map();
  for (let frequency = FIRST_TRY; !tried.has(frequency) && tried.size < MAX_TRIES;) {
    const result = await at(frequency);
    const affordable = frequency * (budget / result.seconds) ** (1 / 4); // three axes and time
    tried.set(frequency, result);
    frequency = FREQUENCIES.findLast((each) => each <= affordable) ?? FREQUENCIES[0];
  }
  const results = [...tried.values()].sort((one, other) => one.grid.frequency - other.grid.frequency);
  return results.findLast(({ seconds }) => seconds <= budget) ?? results[0];
}
