// The page's one state. A view is a function from it to a description, and keeps nothing of its own.
//
// Whatever a view asks for here lives for as long as each drawing asks for it again. So a view that was left has no
// old answers, selections or requests to come back to.

import { Refusal, within } from "./api.js";

const TICK = 250;
const RETRY = 400;
const RETRY_REFUSED = 2000;

const entries = new Map();
let asked = new Set();
let draw = () => {};
let isQueued = false;
let drawnAt = 0;

/** Draws after each event and answer, and on a tick for what changes with time alone. */
export function start(drawPage) {
  draw = drawPage;
  for (const type of ["click", "input", "change", "submit", "keydown", "keyup", "hashchange"]) {
    addEventListener(type, redraw);
  }
  document.addEventListener("visibilitychange", () => {
    for (const entry of entries.values()) if (entry instanceof Reading) entry.interrupt();
    redraw();
  });
  setInterval(() => document.hidden || redraw(), TICK);
  redraw();
}

export function redraw() {
  if (isQueued) return;
  isQueued = true;
  queueMicrotask(() => {
    [isQueued, asked] = [false, new Set()];
    draw();
    drawnAt = Date.now();
    for (const [key, entry] of entries) {
      if (asked.has(key)) continue;
      entries.delete(key);
      if (entry instanceof Reading) entry.interrupt();
    }
  });
}

/** How old the screen is, in milliseconds. It is old for a moment when a phone wakes up. */
export const screenAge = () => Date.now() - drawnAt;

/** What the person has chosen or typed in a part of the page, from `make` at first. */
export function local(key, make) {
  asked.add(key);
  if (!entries.has(key)) entries.set(key, make());
  return entries.get(key);
}

/**
 * What the daemon says. `load` gets an abort signal and the value before.
 *
 * It is loaded again `every` so many milliseconds, after a failure, and when `version` changes. A value that `lasts`
 * is withdrawn when it is that old, whatever the reason.
 */
export function read(key, load, { every = Infinity, lasts = Infinity, version = null, patience = 10_000 } = {}) {
  const reading = local(key, () => new Reading(lasts));
  reading.follow(load, { every, version, patience: Math.min(patience, lasts) });
  return reading;
}

class Reading {
  /** Why the latest request failed, or null. */
  problem = null;
  /** Whether the value is from before the version that is wanted. */
  isBehind = false;
  /** By the wall clock, which goes on while a phone sleeps. */
  receivedAt = 0;

  #lasts;
  #value;
  #valueVersion;
  #triedVersion;
  #request = null;
  #dueAt = 0;
  #wantedSince = Date.now();

  constructor(lasts) {
    this.#lasts = lasts;
  }

  /** Undefined while there is none that can be trusted. */
  get value() {
    return Math.abs(Date.now() - this.receivedAt) <= this.#lasts ? this.#value : undefined;
  }

  /** Why there is no value, or null if there is one or it is too early to tell. */
  get failure() {
    if (this.value !== undefined) return null;
    if (this.problem && !this.problem.isPassing) return this.problem;
    const isLate = Date.now() - Math.max(this.receivedAt, this.#wantedSince) > this.#lasts;
    return isLate ? (this.problem ?? new Refusal(0)) : null;
  }

  /** Seconds since the value came. */
  get age() {
    return (Date.now() - this.receivedAt) / 1000;
  }

  follow(load, { every, version, patience }) {
    this.isBehind = this.#value !== undefined && version !== this.#valueVersion;
    const isDue = version !== this.#triedVersion || performance.now() >= this.#dueAt;
    if (isDue && !this.#request && !document.hidden) this.#load(load, every, version, patience);
  }

  /** Ends the request that is under way, and drops a value that is about the present. */
  interrupt() {
    if (this.#request || this.#dueAt < Infinity) this.#dueAt = 0;
    this.#request?.abort();
    [this.#request, this.#wantedSince] = [null, Date.now()];
    if (this.#lasts < Infinity) [this.#value, this.problem] = [undefined, null];
  }

  async #load(load, every, version, patience) {
    const request = (this.#request = new AbortController());
    const started = Date.now();
    this.#triedVersion = version;
    try {
      const value = await within(patience, (signal) => load(signal, this.value), request);
      if (request !== this.#request) return;
      if (Date.now() - started > patience) throw new Refusal(0); // The page has slept meanwhile.
      [this.#value, this.#valueVersion, this.receivedAt, this.problem] = [value, version, Date.now(), null];
      this.#dueAt = performance.now() + every;
    } catch (error) {
      if (request !== this.#request) return;
      this.problem = error;
      if (!error.isPassing) this.#value = undefined;
      this.#dueAt = performance.now() + (error.isPassing ? RETRY : RETRY_REFUSED);
      if (!(error instanceof Refusal)) throw error;
    } finally {
      if (request === this.#request) this.#request = null;
      redraw();
    }
  }
}

/** A value that outlives a reload of this tab. Where the browser forbids storage, it lasts as long as the page. */
export function remembered(key, initial) {
  const box = { value: initial };
  try {
    box.value = JSON.parse(sessionStorage.getItem(key)) ?? initial;
  } catch {
    return box;
  }
  const save = () => sessionStorage.setItem(key, JSON.stringify(box.value));
  addEventListener("pagehide", save);
  document.addEventListener("visibilitychange", save); // A phone may end a hidden page without another word.
  return box;
}
