// A simulation's WebSocket, which reconnects after a restart.

import { Problem } from "../shell/notices.js";
import { tokenBytes } from "../shell/token.js";
import { sleep } from "../ui/timing.js";
import { get, simulationPath } from "./api.js";
import { readNpy } from "./npy.js";

const RETRY_MILLISECONDS = 500;
const PARTING_MILLISECONDS = 2000; // for the last commands of a view that has been left
const WITH_ARRAY = ["samples", "slice"];

export const hasEnded = (info) => ["terminated", "failed", "deleted"].includes(info.state);

/**
 * Sends a simulation's commands and emits the daemon's events. It adds `array` to `samples` and `slice`, and emits
 * `connected` after each socket's first `state`. A simulation that no longer exists gets the state `deleted`.
 */
export class Link {
  #handlers = new Map();
  #waiting = new Map(); // by request id
  #requests = 0;
  #socket = null; // set only while it accepts commands

  constructor(info, signal) {
    this.info = info;
    this.step = info.step;
    this.end = info.step + info.steps_remaining; // the step at which the queue is empty
    signal.addEventListener("abort", () => this.#handlers.clear());
    this.#stayConnected(signal);
  }

  get connected() {
    return this.#socket !== null;
  }

  on(type, handler) {
    this.#handlers.set(type, [...(this.#handlers.get(type) ?? []), handler]);
  }

  /** Sends a command. It resolves with the reply, or rejects with a `Problem`. */
  send(command) {
    return new Promise((resolve, reject) => {
      if (!this.connected) throw disconnected();
      this.#waiting.set(++this.#requests, { resolve, reject });
      this.#socket.send(JSON.stringify({ ...command, request_id: this.#requests }));
    });
  }

  /** Fetches the simulation again, to pick up changes that send no event. */
  async refresh(signal) {
    try {
      this.#take({ ...(await get(simulationPath(this.info.id), { signal })), type: "state" });
    } catch (error) {
      if (error.status !== 404) throw error;
      this.#take({ ...this.info, state: "deleted", type: "state" });
    }
  }

  async #stayConnected(signal) {
    while (!hasEnded(this.info) && !signal.aborted) {
      await this.#runSocket(signal);
      await this.refresh(signal); // a WebSocket hides why it was rejected, but an HTTP request does not
      await sleep(RETRY_MILLISECONDS);
    }
  }

  async #runSocket(signal) {
    const url = new URL(simulationPath(this.info.id, "/ws"), location).href.replace(/^http/, "ws");
    const socket = new WebSocket(url, subprotocols());
    const leave = () => setTimeout(() => socket.close(), PARTING_MILLISECONDS);
    let announced = null;
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({ data }) => {
      if (typeof data !== "string") return this.#take({ ...announced, array: readNpy(data) });
      const event = JSON.parse(data);
      if (WITH_ARRAY.includes(event.type)) announced = event;
      else this.#take(event);
      if (!this.connected && !signal.aborted) {
        this.#socket = socket;
        this.#emit("connected");
      }
    };
    signal.addEventListener("abort", leave);
    await new Promise((resolve) => (socket.onclose = resolve));
    signal.removeEventListener("abort", leave);
    this.#socket = null;
    for (const { reject } of this.#waiting.values()) reject(disconnected());
    this.#waiting.clear();
  }

  #take(event) {
    if (event.type === "state") this.info = { ...this.info, ...event }; // an event lacks the `request`
    if (event.step > this.step) this.step = event.step;
    if ("steps_remaining" in event) this.end = event.step + event.steps_remaining;
    const waiter = this.#waiting.get(event.request_id);
    this.#waiting.delete(event.request_id);
    if (!waiter) this.#emit(event.type, event);
    else if (event.type === "error") waiter.reject(new Problem(event));
    else waiter.resolve(event);
  }

  #emit(type, event) {
    for (const handler of this.#handlers.get(type) ?? []) handler(event);
  }
}

const disconnected = () => new Problem({ code: "disconnected", detail: "the simulation is not connected" });

function subprotocols() {
  const token = btoa(tokenBytes()).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return token ? ["ringd", `bearer.${token}`] : ["ringd"];
}
