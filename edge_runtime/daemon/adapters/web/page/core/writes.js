// Delivers writes in order. Each is repeated under one key until the daemon answers, so it counts exactly once.

import { call, sleep, within } from "./api.js";
import { redraw } from "./state.js";

const PATIENCE = 6000;
const LONG_PATIENCE = 90_000;
const FIRST_PAUSE = 250;
const LONGEST_PAUSE = 2000;

const underWay = new Set();
let queue = Promise.resolve();
let done = 0;

/** How many writes have ended. What was read before the latest may be out of date. */
export const writesDone = () => done;

/** Whether a write has gone unanswered, and is being repeated. */
export const isRetrying = () => [...underWay].some(({ attempts }) => attempts > 1);

/** Resolves as `call` does. One that `isLong` neither waits for the others nor holds them up. */
export function deliver(method, path, { isLong = false, ...options } = {}) {
  const write = { attempts: 0 };
  const key = [...crypto.getRandomValues(new Uint32Array(4))].join("-");
  underWay.add(write);

  async function persist() {
    for (let pause = FIRST_PAUSE; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      write.attempts += 1;
      try {
        return await within(isLong ? LONG_PATIENCE : PATIENCE, (signal) =>
          call(method, path, { ...options, key, signal }),
        );
      } catch (refusal) {
        if (!refusal.isPassing) throw refusal;
      }
      await sleep(pause);
    }
  }

  const reply = (isLong ? persist() : queue.then(persist)).finally(() => {
    underWay.delete(write);
    done += 1;
    redraw();
  });
  if (!isLong) queue = reply.catch(() => {});
  return reply;
}

/** Makes the browser ask before it leaves the page, while `isAtWork` says so. */
export function warnOfLeaving(isAtWork) {
  addEventListener("beforeunload", (event) => {
    if (!isAtWork()) return;
    event.preventDefault();
    event.returnValue = true;
  });
}

warnOfLeaving(() => underWay.size > 0);
