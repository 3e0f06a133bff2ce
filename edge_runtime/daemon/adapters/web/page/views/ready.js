// Is it ready? Estimated accuracy, the learning curve, the confusion matrix, the close look's settings and the refit.

import { isPending, perform } from "../core/actions.js";
import { h } from "../core/dom.js";
import { SLOW, current, heartbeat } from "../core/spot.js";
import { duration, number, percent } from "../core/words.js";
import { button, card, heading, hint, loaded, name, row } from "../parts/elements.js";
import { learningCurve } from "../parts/plots.js";
import { detailCard, strictnessCard } from "./closelook.js";

const WIDEST_MATRIX = 12;
const MOST_ROWS = 100;

export function ready() {
  const readiness = current("readiness", {}, SLOW);
  const { accuracy = null, classes = {}, curve = [] } = readiness.value ?? {};
  const names = Object.keys(classes);
  const figure = (title, draw) => card(title, loaded(readiness, draw));
  return [
    heading("Ready?", "Estimated by leaving each example out in turn."),
    h("div", { class: "card hero" }, loaded(readiness, estimate)),
    h(
      "div",
      { class: "cards wide" },
      strictnessCard(),
      h("div", { class: "stack" }, detailCard(), modelCard()),
      names.length > 0 && figure("Classes", classTable),
      curve.length > 1 && figure("Learning curve", () => learningCurve(curve)),
      accuracy !== null && names.length <= WIDEST_MATRIX && figure("Confusion", matrix),
    ),
  ];
}

function estimate({ accuracy, calibrated, classes, needs_more: needy }) {
  const isEmpty = Object.keys(classes).length === 0;
  const advice = needy.length
    ? `Teach more of ${needy.slice(0, 3).join(", ")}.`
    : isEmpty
      ? "Nothing has been taught yet."
      : "Every class has enough examples.";
  return [
    h("p", { id: "estimate" }, accuracy === null ? "No estimate yet" : `About ${percent(accuracy)} right`),
    h("p", { id: "advice" }, advice, !isEmpty && !calibrated && " Unknown and confidence are uncalibrated so far."),
  ];
}

const table = (headings, rows) =>
  h(
    "div",
    { class: "scroll", tabindex: 0 },
    h(
      "table",
      {},
      h(
        "tr",
        {},
        headings.map((each) => h("th", {}, name(each))),
      ),
      rows.map((cells) => h("tr", {}, cells)),
    ),
  );

function classTable({ classes, needs_more: needy }) {
  const rows = [...new Set([...needy, ...Object.keys(classes)])].slice(0, MOST_ROWS).map((label) => {
    const { examples, accuracy, mistaken_for: rival } = classes[label];
    const cells = [number(examples), accuracy !== null && percent(accuracy), rival !== null && name(rival)];
    return [
      h("td", { class: needy.includes(label) ? "unsure" : null }, name(label)),
      cells.map((cell) => h("td", {}, cell)),
    ];
  });
  return table(["Class", "In use", "Right", "Mistaken for"], rows);
}

function matrix({ classes, confusion }) {
  const names = Object.keys(classes);
  const rows = Object.entries(confusion).map(([label, found]) => {
    const answers = new Map(Object.entries(found));
    const total = [...answers.values()].reduce((a, b) => a + b, 0);
    const cell = (best) =>
      h(
        "td",
        { class: best === label ? "hit" : "miss", style: { "--share": (answers.get(best) ?? 0) / total } },
        answers.get(best) ?? "·",
      );
    return [h("td", {}, name(label)), names.map(cell)];
  });
  return table(["Is ↓ said →", ...names], rows);
}

function modelCard() {
  const { refitting, refitted } = heartbeat().value ?? {};
  const disabled = Boolean(refitting) || isPending("refit");
  const change = (title, path) =>
    perform(title, async (write) => (await write("POST", path, { isLong: true })).reason, {
      tag: "refit",
      isListedLate: true,
    });
  return card(
    "Model",
    loaded(current("status", { readiness: false }), ({ backbone, recipe, window }) =>
      hint(`${backbone}, ${recipe}`, window && `, the newest ${number(window)} a class`),
    ),
    h(
      "div",
      { id: "refit", role: "status" },
      refitting && [
        h("p", {}, `Refitting for ${duration(refitting.seconds)}. ${refitting.activity}…`),
        h("progress"),
        hint("Teaching goes on meanwhile."),
      ],
      !refitting &&
        (refitted
          ? outcome(refitted)
          : hint("A refit tries other models on the stored examples, and keeps one only if it does better.")),
    ),
    row(
      button("Refit now", () => change("the refit", "refit"), { disabled }),
      button("Roll back", () => change("the rollback", "refit/rollback"), { disabled }),
    ),
  );
}

function outcome({ reason, swapped, before, after }) {
  const exact = (share) => `${(100 * share).toFixed(1)}%`;
  const figures =
    after !== null &&
    (swapped && before !== null ? `From ${exact(before)} right to ${exact(after)}.` : `It was ${exact(after)} right.`);
  return h("p", {}, h("b", {}, "Latest refit: "), `${reason} `, figures);
}
