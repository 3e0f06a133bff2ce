// What more than one view can do.

import { get, post } from "./api.js";
import { closer, confirmed, count, dialog, element, percent, toast } from "./dom.js";

let teaching; // An undo waits for the label that is on its way, or it would take back the one before.

export async function teach(frame, label, command) {
  const stored = await (teaching = post(`frames/${frame}/label`, { label, command }));
  toast(stored.previous === stored.label ? `This picture is ${stored.label} already.` : `Learned as ${stored.label}.`);
  return stored;
}

/** There is no redo, so anything larger than a tap is taken back only after asking. */
export async function undo() {
  let undone;
  await Promise.allSettled([teaching]);
  try {
    undone = await post("undo", undefined, { presses_only: true });
  } catch (refusal) {
    if (refusal.status !== 409) throw refusal;
    if (!(await confirmed("Take back the whole command?", `${refusal.message.split(".")[0]}.`, "Take it back"))) return;
    undone = await post("undo");
  }
  toast(`Took back ${count(undone.examples, "label")}.`);
}

/** What has drifted and what to do, or null. */
export function driftOf({ input, corrections }) {
  if (input) return "The pictures have changed. If the light or the camera has, teach some of the new ones under Review.";
  return corrections ? "It is being corrected more often than before. If old labels have gone stale, set a window." : null;
}

export async function explain(frame) {
  const figures = (await get(`frames/${frame}/nearest`)).map(({ id, label, similarity }) =>
    element(
      "figure",
      {},
      element("img", { src: `/api/examples/${id}/picture`, alt: `Example ${id}` }),
      element("figcaption", {}, element("b", {}, label), ` ${percent(similarity)} alike`),
    ),
  );
  const content = figures.length ? figures : [element("p", {}, "Nothing has been taught yet.")];
  await dialog("The most similar examples", element("div", { className: "tiles" }, ...content), closer("Close"));
}
