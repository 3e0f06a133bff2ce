// Leads a first-time user from aiming the camera to a first right answer. Each step follows from what is stored.

import { chosenSpot } from "../core/api.js";
import { h } from "../core/dom.js";
import { classRows } from "../core/spot.js";
import { remembered } from "../core/state.js";
import { quoted } from "../core/words.js";
import { hint, iconButton } from "../parts/elements.js";

const STEPS = 4;
const ENOUGH = 10;

const isDismissed = remembered(`guided ${chosenSpot}`, false);

export function guide(now, frame) {
  const rows = classRows().value;
  if (!rows) return null;
  const examples = rows.reduce((sum, each) => sum + each.examples, 0);
  if (!now.camera) {
    return box(null, "Teach it from files", [
      h("a", { href: "#examples" }, "Upload pictures"),
      " of each class. Then ",
      h("a", { href: "#recent" }, "try a picture"),
      " that it has not seen.",
    ]);
  }
  if (isDismissed.value || examples >= ENOUGH) {
    return hint(
      "Tap a class to teach it this picture, or hold for many.",
      h("span", { class: "keys" }, " Keys: 1 to 9 teach, U undoes."),
    );
  }
  return box(
    ...stepOf(now, frame, rows),
    iconButton("close", "Hide the guide", () => (isDismissed.value = true)),
  );
}

function stepOf({ mode }, frame, rows) {
  const untaught = rows.find((each) => !each.examples);
  const taught = rows.filter((each) => each.examples).length;
  const waiting = !frame && { parts: "Let a part pass first. ", visits: "Wait for a visitor first. " }[mode];
  if (!rows.length) {
    return [
      1,
      "Aim the camera",
      "Point it at what you want to tell apart. Then name what it sees, such as “closed” or “good”, and press Add.",
    ];
  }
  if (!taught) {
    return [
      2,
      "Teach the first class",
      [waiting, `With it in view, tap ${quoted(untaught.name)}. Hold to teach several pictures.`],
    ];
  }
  if (taught > 1) {
    return [
      4,
      "Try it",
      "Show it either one again, and the answer follows. If that is wrong or Unknown, tap the right class.",
    ];
  }
  if (untaught) {
    return [3, "Teach the second class", [waiting, `Show it ${quoted(untaught.name)}, and tap that class.`]];
  }
  return [
    3,
    "Show it something else",
    "Add a class for that too. Or teach only good ones: whatever differs is Unknown, with a box on the place.",
  ];
}

const box = (step, title, text, closer) =>
  h(
    "aside",
    { id: "guide" },
    h("div", {}, h("h2", {}, step && h("span", { class: "step" }, `${step} of ${STEPS}`), title), h("p", {}, text)),
    closer,
  );
