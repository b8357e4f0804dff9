// Requests to the daemon. They ask for the token when it is needed, and wait out a restart.

import { Problem, showOutage } from "../shell/notices.js";
import { askForToken, tokenBytes } from "../shell/token.js";
import { sleep } from "../ui/timing.js";
import { readNpy } from "./npy.js";

const RETRY_MILLISECONDS = 700;
const BETWEEN_SERVERS = ["starting", "restarting", "stopping"];
const PROXY_FAILURES = [502, 503, 504];

/** The path of a simulation's route. It is relative to the page, so that it works below `--root-path`. */
export const simulationPath = (id, rest = "") => `v1/simulations/${id}${rest}`;

export const get = async (path, options) => (await request(path, options)).json();

/** The simulations, oldest first, with the responses that have no grid and so are listed apart. */
export async function everySimulation() {
  const lists = await Promise.all([get("v1/simulations"), get("v1/responses", { query: { method: "geometric" } })]);
  return lists.flatMap(({ items }) => items).sort((a, b) => Date.parse(a.created_at) - Date.parse(b.created_at));
}

/** Like `get`, but null if there is no such thing. */
export const find = (path, options) =>
  get(path, options).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

export const getArray = async (path, options) => readNpy(await (await request(path, options)).arrayBuffer());

export async function post(path, document, options) {
  const headers = { "Content-Type": "application/json", ...options?.headers };
  return (await request(path, { ...options, method: "POST", headers, body: JSON.stringify(document) })).json();
}

/** A POST with an idempotency key, so that a retry never creates a second resource. */
export const create = (path, document) => post(path, document, { headers: idempotency() });

export async function upload(path, query, file) {
  const body = await file.arrayBuffer(); // read first, or an unreadable file would look like an outage
  return (await request(path, { method: "POST", query, headers: idempotency(), body })).json();
}

export async function remove(path, options) {
  try {
    await request(path, { ...options, method: "DELETE" });
  } catch (error) {
    if (error.status !== 404) throw error;
  }
}

/** `fetch`, with a `query`. It throws a `Problem` unless the response is a success. */
export async function request(path, { query, headers, ...options } = {}) {
  const url = query ? `${path}?${new URLSearchParams(query)}` : path;
  for (;;) {
    const token = tokenBytes();
    const authorization = token ? { Authorization: `Bearer ${token}` } : {};
    const response = await fetch(url, { ...options, headers: { ...headers, ...authorization } }).catch(() => null);
    options.signal?.throwIfAborted();
    const problem = response?.ok ? null : await problemOf(response);
    const away = problem?.code === "unreachable" || BETWEEN_SERVERS.includes(problem?.code);
    showOutage(away ? problem.message : null);
    if (!problem) return response;
    if (away) await sleep(RETRY_MILLISECONDS);
    else if (problem.status === 401) await askForToken(token, problem.message);
    else throw problem;
  }
}

async function problemOf(response) {
  const body = await response?.json().catch(() => null);
  if (body?.detail) return new Problem(body);
  if (!response || PROXY_FAILURES.includes(response.status)) {
    return new Problem({ code: "unreachable", detail: "the daemon does not respond" });
  }
  return new Problem({ status: response.status, detail: `the response was ${response.status} ${response.statusText}` });
}

const idempotency = () => ({ "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") });
