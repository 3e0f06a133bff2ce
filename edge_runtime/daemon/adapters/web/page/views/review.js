// The frames most worth a label, and the stored labels that look wrong. A card that is done keeps its place.

import { hasDone, isPending, perform } from "../core/actions.js";
import { getting } from "../core/api.js";
import { h } from "../core/dom.js";
import { SLOW, standing } from "../core/spot.js";
import { local, read, remembered } from "../core/state.js";
import { count, number, quoted } from "../core/words.js";
import { chooseClass } from "../parts/dialogs.js";
import {
  blank,
  button,
  exampleImage,
  frameImage,
  heading,
  iconButton,
  loaded,
  name,
  verdict,
} from "../parts/elements.js";
import { enlarge, explain } from "../parts/inspect.js";
import { forget, relabel } from "../parts/labels.js";

const SUSPECTS = 24;
const MOST_UNTICKED = 1000;

const unticked = remembered("unticked", []);

export function review() {
  const state = local("review", () => ({ turn: 0, showsSuspects: false }));
  const groups = read(`groups ${state.turn}`, getting("review"), SLOW);
  const suspects = read(`suspects ${state.turn}`, getting("suspects", { limit: SUSPECTS }), SLOW);
  const frames = (groups.value ?? []).flatMap((group) => group.frames);
  const examples = (suspects.value ?? []).map(({ id }) => id);
  const now = standing("review", { frames, examples });
  const tab = (title, { value }, showsSuspects) =>
    button(
      [title, value && h("span", { class: "count" }, ` ${number(value.length)}`)],
      () => (state.showsSuspects = showsSuspects),
      { "aria-pressed": state.showsSuspects === showsSuspects },
    );
  const cards = (id, reading, draw, none) =>
    h(
      "div",
      { id, key: id },
      loaded(reading, (all) =>
        all.length
          ? h(
              "div",
              { class: "cards" },
              all.map((each) => draw(each, now)),
            )
          : none,
      ),
    );
  return [
    heading(
      "Review",
      "Where a label helps most.",
      button("Refresh", () => (state.turn += 1)),
    ),
    h("div", { class: "segments" }, tab("Unsure frames", groups, false), tab("Suspect labels", suspects, true)),
    state.showsSuspects
      ? cards(
          "suspects",
          suspects,
          suspectCard,
          blank("review", "No suspects", "No label is contradicted by the others."),
        )
      : cards(
          "doubts",
          groups,
          groupCard,
          blank("review", "Nothing is waiting", "Frames come here when the device is unsure of them."),
        ),
  ];
}

const reviewCard = (key, pictures, words, outcome, ...actions) =>
  h(
    "article",
    { class: outcome ? "card settled" : "card", key },
    pictures,
    words,
    outcome ? h("p", { class: "outcome" }, name(outcome)) : h("div", { class: "actions" }, actions),
  );

function groupCard(group, now) {
  const { frames, seen, best, where } = group;
  const [first] = frames;
  const kept = frames.filter((frame) => !now.isGone(frame));
  const ticked = kept.filter((frame) => !unticked.value.includes(frame));
  const taught = kept.filter(now.ofFrame);
  const tile = (frame) => {
    const onclick = ({ target }) => {
      unticked.value = target.checked
        ? unticked.value.filter((each) => each !== frame)
        : [...unticked.value, frame].slice(-MOST_UNTICKED);
    };
    const box = h("input", {
      type: "checkbox",
      "aria-label": "Include this frame",
      checked: ticked.includes(frame),
      onclick,
    });
    return h(
      "label",
      { key: frame, class: "tile" },
      frameImage(frame, frame === first ? where : []),
      (frames.length > 1 || !ticked.length) && box,
    );
  };
  const learn = (choice) => choice && teachGroup(ticked, choice, first);
  const disabled = !ticked.length;
  let outcome = null;
  if (isPending(first, now.isBehind)) outcome = "Saving…";
  else if (taught.length) outcome = `Taught ${count(taught.length, "frame")} as ${now.ofFrame(taught[0])}`;
  else if (!kept.length) outcome = "No longer kept";
  else if (hasDone(`skip ${first}`)) outcome = "Skipped";
  return reviewCard(
    first,
    h(
      "div",
      { class: `thumb group of-${Math.min(kept.length, 5)}` },
      kept.map(tile),
      kept.length > 0 && iconButton("why", "Why?", () => explain(kept[0]), { class: "corner" }),
    ),
    h("p", { class: "line" }, verdict(group), h("span", { class: "hint seen" }, `seen ${count(seen, "time")}`)),
    outcome,
    best !== null && button(name(`Is ${best}`), () => learn({ label: best }), { class: "likely", disabled }),
    button(best === null ? "Label" : "Other", async () => learn(await chooseClass("What is it?")), { disabled }),
    button("Skip", () => skip(first)),
  );
}

function teachGroup(frames, { label, isNew = false }, tag) {
  const what = `${count(frames.length, "frame")} as ${quoted(label)}`;
  const work = async (write) => {
    await write("POST", "review/label", { body: { label, new: isNew, frames } });
    return `Learned ${what}.`;
  };
  perform(what, work, { tag });
}

function skip(frame) {
  const [redo, undo] = ["DELETE", "PUT"].map((method) => [method, `review/${frame}`]);
  perform("the skip", (write) => write(...redo, { reversal: { undo, redo } }).then(() => "Skipped."), {
    tag: `skip ${frame}`,
  });
}

function suspectCard({ id, label, suggested }, now) {
  const move = (choice) => choice && relabel([id], choice.label, id);
  const labelNow = now.ofExample(id);
  const keep = () =>
    perform(
      `keeping ${quoted(label)}`,
      (write) => write("POST", `suspects/${id}/keep`).then(() => `Kept as ${quoted(label)}.`),
      { tag: `keep ${id}` },
    );
  let outcome = null;
  if (isPending(id, now.isBehind)) outcome = "Saving…";
  else if (labelNow === null) outcome = "No longer an example";
  else if (labelNow !== undefined && labelNow !== label) outcome = `Moved to ${labelNow}`;
  else if (hasDone(`keep ${id}`)) outcome = `Kept as ${label}`;
  return reviewCard(
    id,
    h(
      "div",
      { class: "thumb" },
      labelNow !== null && [
        exampleImage(id),
        iconButton("enlarge", "Enlarge", () => enlarge(id, labelNow ?? label), { class: "corner" }),
      ],
    ),
    h(
      "p",
      { class: "line wrapped" },
      h("span", { class: "hint" }, "Taught as"),
      h("b", {}, name(label)),
      h("span", { class: "hint" }, "but like"),
      h("b", {}, name(suggested)),
    ),
    outcome,
    button(name(`Is ${suggested}`), () => move({ label: suggested }), { class: "likely" }),
    button("Other", async () => move(await chooseClass("What is it?", { except: label }))),
    button("Keep", keep),
    button("Forget", () => forget([id], label), { class: "danger" }),
  );
}
