// The frames most worth a label, and the stored labels that look wrong. It changes only when asked.

import { askForClass, undo } from "./actions.js";
import { address, call, get, post } from "./api.js";
import { $, count, element, percent, toast } from "./dom.js";

const kept = new Set(); // Suspects that were looked at and found right.

export async function run() {
  const fill = (id, cards, none) => $(id).replaceChildren(...(cards.length ? cards : [element("p", { className: "hint" }, none)]));
  fill("doubts", (await get("review")).map(doubt), "Nothing is waiting. Frames come here when it is unsure of them.");
  const suspects = (await get("suspects", { limit: 24 + kept.size })).filter(({ id }) => !kept.has(id));
  fill("suspects", suspects.map(suspect), "No label is contradicted by the others.");
}

function card(pictures, words, ...buttons) {
  const node = element("article", { className: "card" }, pictures, element("p", {}, ...words));
  // A card that is done keeps its place, so that no other moves under the finger.
  const finish = (note) => node.lastChild.replaceWith(element("p", { className: "good done" }, note));
  const made = buttons.filter(Boolean).map(([text, act]) => element("button", { onclick: () => act(finish) }, text));
  node.append(element("div", { className: "row" }, ...made));
  return node;
}

function doubt({ frames, seen, label, best, confidence }) {
  const picture = (frame) => element("img", { src: address(`frames/${frame}/picture`), alt: "" });
  const boxes = frames.map(() => element("input", { type: "checkbox", checked: true, ariaLabel: "Include this frame" }));
  const tiles = frames.map((frame, index) => element("label", {}, boxes[index], picture(frame)));
  const learn = async ({ name, isNew }, finish) => {
    const chosen = frames.filter((_, index) => boxes[index].checked);
    if (!chosen.length) return toast("Tick at least one frame.", true);
    if (!name) return;
    const [{ label }] = await post("review/label", { label: name, new: isNew, frames: chosen });
    finish(`Taught ${count(chosen.length, "frame")} as ${label}`);
  };
  return card(
    frames.length > 1 ? element("div", { className: "tiles alike" }, ...tiles) : picture(frames[0]),
    [
      element("b", { className: label === null ? "unsure" : "" }, label ?? "Unknown"),
      element("span", { className: "hint" }, `${label === null ? "" : ` ${percent(confidence)}`} · seen ${count(seen, "time")}`),
    ],
    best !== null && [`Is ${best}`, (finish) => learn({ name: best }, finish)],
    ["Other", async (finish) => learn(await askForClass(), finish)],
    ["Skip", (finish) => call("DELETE", `review/${frames[0]}`).then(() => finish("Skipped"))],
  );
}

function suspect({ id, label, suggested }) {
  const move = (name, finish) => name && post("examples/relabel", { label: name, ids: [id] }).then(() => finish(`Moved to ${name}`));
  return card(
    element("img", { src: address(`examples/${id}/picture`, { small: true }), alt: `Example ${id}`, loading: "lazy" }),
    ["Taught as ", element("b", {}, label), ", but looks like ", element("b", {}, suggested)],
    [`Is ${suggested}`, (finish) => move(suggested, finish)],
    ["Other", async (finish) => move((await askForClass()).name, finish)],
    ["Keep", (finish) => kept.add(id) && finish(`Kept as ${label}`)],
  );
}

$("review-refresh").onclick = run;
$("review-undo").onclick = () => undo().then(run);
