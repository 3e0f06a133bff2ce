// The actions that give labels or erase examples, which several views offer.

import { perform } from "../core/actions.js";
import { h } from "../core/dom.js";
import { count, quoted } from "../core/words.js";
import { confirmed, inform } from "./dialogs.js";
import { exampleImage } from "./elements.js";

const SHOWN_BEFORE_ERASING = 8;

/** A name that a class has had leads to that class, unless the person means a new one. */
export function teach(frame, { label, isNew = false }, mark = null) {
  const work = async (write) => {
    const stored = await write("POST", `frames/${frame}/label`, { body: { label, new: isNew, mark } });
    const name = quoted(stored?.label ?? label); // A repeat after a restart has no answer.
    if (mark) return `Marked the place as ${name}.`;
    return stored && stored.previous === stored.label ? `This picture is ${name} already.` : `Learned as ${name}.`;
  };
  return perform(`the ${mark ? "mark" : "label"} ${quoted(label)}`, work, { tag: frame });
}

export function relabel(ids, label, tag = null) {
  const what = count(ids.length, "example");
  const work = async (write) => {
    await write("POST", "examples/relabel", { body: { label, ids } });
    return `Moved ${what} to ${quoted(label)}.`;
  };
  return perform(`the move of ${what} to ${quoted(label)}`, work, { tag });
}

/** Asks first, with the pictures. Nothing is erased if one has left the class meanwhile. */
export async function forget(ids, label) {
  const what = `${count(ids.length, "example")} of ${quoted(label)}`;
  const more = ids.length - SHOWN_BEFORE_ERASING;
  const pictures = h("div", { class: "tiles small" }, ids.slice(0, SHOWN_BEFORE_ERASING).map(exampleImage));
  const warning = h(
    "p",
    {},
    more > 0 && `These and ${count(more, "other")}. `,
    "The pictures are erased for good. Undo cannot bring them back.",
  );
  if (!(await confirmed(`Forget ${what}?`, "Erase", pictures, warning))) return;
  const work = async (write) => {
    const { unreached } = await write("POST", "examples/forget", { body: { ids, only_in: label } });
    if (unreached.length) inform("A copy may remain in", ...unreached);
    return `Erased ${what}.`;
  };
  await perform(`the erasing of ${what}`, work, { isFinal: true });
}
