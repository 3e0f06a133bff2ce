// The recent decisions. The list changes only when asked, so that nothing moves under a finger.

import { isPending } from "../core/actions.js";
import { getting } from "../core/api.js";
import { h } from "../core/dom.js";
import { report, say } from "../core/messages.js";
import { heartbeat, standing } from "../core/spot.js";
import { local, read } from "../core/state.js";
import { ago } from "../core/words.js";
import { deliver } from "../core/writes.js";
import { chooseClass } from "../parts/dialogs.js";
import { blank, button, frameImage, heading, loaded, name, verdict } from "../parts/elements.js";
import { explain } from "../parts/inspect.js";
import { teach } from "../parts/labels.js";
import { bytesOf, filePicker } from "../parts/uploads.js";

export function recent() {
  const state = local("recent", () => ({ turn: 0 }));
  const newest = heartbeat().value?.newest;
  const list = read(`decisions ${state.turn}`, getting("decisions"));
  const hasNewer =
    Boolean(list.value && newest) && !list.value.some(({ frame }) => frame.startsWith(newest)) && list.age > 1;
  const refresh = () => (state.turn += 1);
  if (hasNewer && !list.value.length) refresh();
  return [
    heading(
      "Recent",
      "What the device answered. Any of it can be corrected.",
      filePicker("Try a picture", ([file]) => tryPicture(file).then(refresh), { id: "trial" }),
      button(hasNewer ? "Show newer" : "Refresh", refresh, { id: "refresh", class: hasNewer ? "primary" : null }),
    ),
    loaded(list, (decisions) => {
      if (!decisions.length) {
        return blank("recent", "No decisions yet", "Each new answer, part and visit appears here.");
      }
      const now = standing("recent", { frames: decisions.map(({ frame }) => frame) });
      return h(
        "div",
        { id: "decisions", class: "cards narrow" },
        decisions.map((each) => decisionCard(each, list.age, now)),
      );
    }),
  ];
}

async function tryPicture(file) {
  say("Looking…");
  try {
    await deliver("POST", "predict", { body: await bytesOf(file), isLong: true });
    say("");
  } catch (error) {
    report(error, `${file.name}: `);
  }
}

function decisionCard(decision, listAge, now) {
  const { frame, label, where } = decision;
  const isGone = now.isGone(frame);
  const isSaving = isPending(frame, now.isBehind);
  const taught = now.ofFrame(frame) === undefined ? decision.taught : now.ofFrame(frame);
  const disabled = isGone || isSaving;
  const correct = async () => {
    const choice = await chooseClass("What is it?");
    if (choice) await teach(frame, choice);
  };
  return h(
    "article",
    { class: "card", key: frame },
    h(
      "div",
      { class: "thumb", onclick: !isGone && (() => explain(frame)) },
      isGone ? h("p", { class: "no-picture" }, "No longer kept") : frameImage(frame, where),
      h("span", { class: "badge low age" }, ago(decision.age + listAge)),
      !isGone &&
        (isSaving || taught !== null) &&
        h("span", { class: "badge taught" }, name(isSaving ? "Saving…" : `Taught as ${taught}`)),
    ),
    h("p", { class: "line" }, verdict(decision)),
    h(
      "div",
      { class: "actions" },
      label !== null && button("Right", () => teach(frame, { label }), { disabled }),
      button(label === null ? "Label" : "Wrong", correct, { disabled }),
      button("Why?", () => explain(frame), { disabled: isGone }),
    ),
  );
}
