// What several views need to know of the chosen spot, each from one source.

import { call, getting } from "./api.js";
import { writesDone } from "./writes.js";
import { read } from "./state.js";

/** Milliseconds for which an answer about the present may be shown. */
export const FRESH = 3500;

/** For what a large state takes long to work out. */
export const SLOW = { patience: 120_000 };

const HOLD_EVERY = 30_000;

let edits = null;

export const heartbeat = () =>
  read("heartbeat", getting("heartbeat"), { every: 750, lasts: FRESH, version: writesDone() });

/** Changes whenever the spot's state has, by whoever. */
export function edition() {
  edits = heartbeat().value?.edits ?? edits;
  return `${edits} ${writesDone()}`;
}

/** A route's answer, loaded again after each change of the state. */
export function current(path, query = {}, options = {}) {
  return read(`${path} ${JSON.stringify(query)}`, getting(path, query), { version: edition(), ...options });
}

export const classRows = () => current("rows");

/** The labels that frames and examples have now. Asking keeps the daemon from dropping the frames. */
export function standing(key, { frames = [], examples = [] }) {
  const load = async (signal) => {
    const { answer } = await call("POST", "standing", { body: { frames, examples }, signal });
    return { ...answer, asked: new Set(frames) };
  };
  const reading = read(`standing ${key}`, load, { every: HOLD_EVERY, version: `${edition()} ${frames} ${examples}` });
  const { value, isBehind } = reading;
  return {
    isBehind,
    isGone: (frame) => Boolean(value?.asked.has(frame)) && !(frame in value.frames),
    ofFrame: (frame) => value?.frames[frame],
    ofExample: (id) => value?.examples[id],
  };
}
