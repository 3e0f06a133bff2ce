// What more than one view can do.

import { address, get, post } from "./api.js";
import { chooseClass, closer, confirmed, count, dialog, element, percent, toast } from "./dom.js";

let teaching; // An undo waits for the label that is on its way, or it would take back the one before.

/** A name that a class has had leads to that class, unless the person means a new one. */
export async function teach(frame, label, { command, isNew = false } = {}) {
  const stored = await (teaching = post(`frames/${frame}/label`, { label, command, new: isNew }));
  toast(stored.previous === stored.label ? `This picture is ${stored.label} already.` : `Learned as ${stored.label}.`);
  return stored;
}

/** Resolves to the name that was chosen or typed, if any, and whether no class has it. */
export async function askForClass() {
  const names = Object.keys((await get("live")).classes), name = await chooseClass("What is it?", names, "New class");
  return { name, isNew: !names.includes(name) };
}

/** Anything larger than a tap is taken back only after asking, and then only if it is still the latest. */
export async function undo() {
  let undone;
  await Promise.allSettled([teaching]);
  try {
    undone = await post("undo", undefined, { presses_only: true });
  } catch (refusal) {
    const next = refusal.status === 409 && (await get("steps", { limit: 1000 })).find((each) => !each.undone && !each.final);
    if (!next) throw refusal;
    if (!(await confirmed("Take back the whole step?", `It is ${next.description}.`, "Take it back"))) return;
    undone = await post("undo", undefined, { step: next.step });
  }
  toast(`Took back ${undone.description}.`);
}

export async function redo() {
  toast(`Brought back ${(await post("redo")).description}.`);
}

/** The examples that do not count for want of detail in their pictures, in words, or null. */
export function sittingOut(counts) {
  const total = Object.values(counts).reduce((a, b) => a + b, 0), classes = Object.keys(counts).join(", ");
  return total ? `${count(total, "example")} of ${classes} sit out: their stored pictures have too little detail for this region.` : null;
}

/** What has drifted and what to do, or null. */
export function driftOf({ input, corrections }) {
  if (input) return "The pictures have changed. If the light or the camera has, teach some of the new ones under Review.";
  return corrections ? "It is being corrected more often than before. If old labels have gone stale, set a window." : null;
}

/** What a spot that has no decision is doing. */
export const waitingIn = (mode) => ({ parts: "Waiting for a part", visits: "Waiting for a visit" })[mode] ?? "Starting";

export async function explain(frame) {
  const figures = (await get(`frames/${frame}/nearest`)).map(({ id, label, similarity }) =>
    element(
      "figure",
      {},
      element("img", { src: address(`examples/${id}/picture`, { small: true }), alt: `Example ${id}` }),
      element("figcaption", {}, element("b", {}, label), ` ${percent(similarity)} alike`),
    ),
  );
  const content = figures.length ? figures : [element("p", {}, "Nothing has been taught yet.")];
  await dialog("The most similar examples", element("div", { className: "tiles" }, ...content), closer("Close"));
}
