// What this person has done, for Undo and Redo. An action is listed from the moment it is asked for, so an Undo always
// means that one, whether it is still on its way, has failed, or lies under other people's steps.

import { chosenSpot } from "./api.js";
import { complain, report, say } from "./messages.js";
import { redraw, remembered } from "./state.js";
import { deliver } from "./writes.js";

const MOST_ACTIONS = 200;
const STORED_BEFORE_RESTART = 208;

// An action is its `name`, its `spot`, its `tag`, and pairs of requests that take it back and make it again. It
// `isUncertain` while a write has not told its steps, which a reload or a restart may make last.
const { done, undone } = remembered("actions", { done: [], undone: [] }).value;
const running = new Map(); // An action → its `stop` and its `ended`.
let reversing = Promise.resolve();

export const nextUndo = () => done.at(-1);
export const nextRedo = () => undone.at(-1);

/** Whether an action has ended with nothing to take back. */
export const isEmpty = (action) => !running.has(action) && !action.isUncertain && action.reversals.length === 0;

/** Whether the action with this tag is on its way, or is the latest and `isUnread` yet. */
export function isPending(tag, isUnread = false) {
  return [...running.keys()].some((action) => action.tag === tag) || (isUnread && nextUndo()?.tag === tag);
}

/** Whether an action with this tag is in force. */
export const hasDone = (tag) => done.some((action) => action.tag === tag && action.reversals.length > 0);

/**
 * Carries out one action. `work` gets a function that delivers a write and resolves to its answer, and the action.
 * It returns the news to tell. The promise resolves to whether it worked.
 *
 * An Undo calls `stop` first. An action that `isListedLate` is left out of Undo until it has changed something. One
 * that `isFinal` is listed although the daemon will refuse its undo, so that an Undo never reaches past it unasked.
 */
export function perform(
  name,
  work,
  { spot = chosenSpot, tag = null, stop = null, isListedLate = false, isFinal = false } = {},
) {
  const action = { name, spot, tag, isFinal, reversals: [] };

  async function write(method, path, { reversal, ...options } = {}) {
    const wasUncertain = action.isUncertain;
    Object.assign(action, { isLong: options.isLong, isUncertain: true });
    const { answer, status, steps } = await deliver(method, path, options).finally(
      () => (action.isUncertain = wasUncertain),
    );
    action.isUncertain ||= status === STORED_BEFORE_RESTART;
    const pairs = reversal
      ? [reversal]
      : steps.map((step) => ({ undo: ["POST", `steps/${step}/undo`], redo: ["POST", `steps/${step}/redo`] }));
    action.reversals.push(...pairs.filter((pair) => !action.reversals.some(({ undo }) => undo[1] === pair.undo[1])));
    return answer;
  }

  async function run() {
    try {
      say((await work(write, action)) ?? "");
      return true;
    } catch (error) {
      report(error);
      return false;
    } finally {
      running.delete(action);
      if (isListedLate && action.reversals.length) list(action);
      redraw();
    }
  }

  if (!isListedLate) list(action);
  complain(null);
  say("Saving…");
  const ended = Promise.resolve().then(run);
  running.set(action, { stop, ended });
  return ended;
}

function list(action) {
  if (done.length && isEmpty(nextUndo())) done.pop();
  done.push(action);
  done.splice(0, done.length - MOST_ACTIONS);
  undone.length = 0;
}

export const undo = () => reverse(done, undone, "undo");
export const redo = () => reverse(undone, done, "redo");

function reverse(from, to, way) {
  const action = from.pop();
  if (!action) return;
  const { stop, ended } = running.get(action) ?? {};
  stop?.();
  complain(null);
  say(way === "undo" ? `Taking back ${action.name}…` : `Bringing back ${action.name}…`);
  reversing = Promise.allSettled([reversing, ended]).then(async () => {
    if (action.isUncertain) {
      complain(
        `A reload or a restart has hidden what ${action.name} stored last. History, under Examples, can take that back.`,
      );
    }
    if (!action.reversals.length) {
      return say(action.isUncertain ? "" : `Nothing was taken back: ${action.name} had changed nothing.`);
    }
    const requests = action.reversals.map((pair) => pair[way]);
    try {
      for (const [method, path] of way === "undo" ? requests.reverse() : requests) {
        await deliver(method, path, { query: { spot: action.spot }, isLong: action.isLong });
      }
      to.push(action);
      say(way === "undo" ? `Took back ${action.name}.` : `Brought back ${action.name}.`);
    } catch (error) {
      if (error.status >= 500) from.push(action); // It may work once the disk has room.
      report(error);
    }
  });
}
