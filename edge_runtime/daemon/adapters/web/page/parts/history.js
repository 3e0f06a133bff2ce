// The dialog with everyone's latest steps, in which any one can be taken back by name.

import { h } from "../core/dom.js";
import { perform } from "../core/actions.js";
import { current } from "../core/spot.js";
import { capitalised } from "../core/words.js";
import { ask, confirmed } from "./dialogs.js";
import { button, hint, loaded } from "./elements.js";

const STEPS = 30;

export async function showHistory() {
  const step = await ask("History", (close) => {
    const item = (each) => {
      const control = each.final ? hint("Final") : button(each.undone ? "Bring back" : "Take back", () => close(each));
      return h(
        "li",
        { key: each.step, class: each.undone ? "undone" : null },
        h("span", {}, capitalised(each.description)),
        control,
      );
    };
    return [
      hint("Every change at this spot, by people, buttons and commands. The newest is first."),
      loaded(current("steps", { limit: STEPS }), (steps) =>
        steps.length ? h("ul", { class: "list" }, steps.map(item)) : h("p", {}, "Nothing has been changed yet."),
      ),
    ];
  });
  if (!step) return;
  // The list moves as others work, so the choice is read back first.
  const [question, action, news] = step.undone
    ? ["Bring back", "Bring it back", "Brought back"]
    : ["Take back", "Take it back", "Took back"];
  if (!(await confirmed(`${question} this step?`, action, h("p", {}, `It is ${step.description}.`)))) return;
  const [there, back] = (step.undone ? ["redo", "undo"] : ["undo", "redo"]).map((way) => [
    "POST",
    `steps/${step.step}/${way}`,
  ]);
  await perform(`the ${step.undone ? "redo" : "undo"} of ${step.description}`, async (write) => {
    await write(...there, { isLong: true, reversal: { undo: back, redo: there } });
    return `${news} ${step.description}.`;
  });
}
