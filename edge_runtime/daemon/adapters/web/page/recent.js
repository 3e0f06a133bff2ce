// The recent decisions. The list changes only when asked, so that nothing moves under a finger.

import { askForClass, explain, teach } from "./actions.js";
import { address, get } from "./api.js";
import { $, duration, element, percent } from "./dom.js";

export async function run() {
  const cards = (await get("decisions")).map(card);
  $("decisions").replaceChildren(...(cards.length ? cards : [element("p", {}, "There are no decisions yet.")]));
}

function card({ frame, label, confidence, age, taught }) {
  const note = element("p", { className: "good" }, taught === null ? "" : `Taught as ${taught}`);
  const learn = async ({ name, isNew }) => name && (note.textContent = `Taught as ${(await teach(frame, name, { isNew })).label}`);
  const correct = async () => learn(await askForClass());
  return element(
    "article",
    { className: "card" },
    element("img", { src: address(`frames/${frame}/picture`), alt: "", loading: "lazy" }),
    element(
      "p",
      {},
      element("b", { className: label === null ? "unsure" : "" }, label ?? "Unknown"),
      element("span", { className: "hint" }, ` ${label === null ? "" : `${percent(confidence)} · `}${duration(age)} ago`),
    ),
    element(
      "div",
      { className: "row" },
      label !== null && element("button", { onclick: () => learn({ name: label }) }, "Right"),
      element("button", { onclick: correct }, label === null ? "Label" : "Wrong"),
      element("button", { onclick: () => explain(frame) }, "Why?"),
    ),
    note,
  );
}

$("refresh").onclick = run;
