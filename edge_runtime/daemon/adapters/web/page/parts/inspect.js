// The dialogs about one picture: "Why?" for a frame, and a stored example at full size. In both a tap marks a place.

import { perform } from "../core/actions.js";
import { address, getting, loadImage } from "../core/api.js";
import { h } from "../core/dom.js";
import { SLOW, current, standing } from "../core/spot.js";
import { read } from "../core/state.js";
import { percent, quoted } from "../core/words.js";
import { ask, chooseClass, classChoice, inDialog } from "./dialogs.js";
import { button, exampleImage, hint, loaded, name, row, verdict } from "./elements.js";
import { forget, relabel, teach } from "./labels.js";
import { picture } from "./picture.js";

const MARKING = "The picture. Tap it, or use the arrow keys, to mark a place.";

const LARGE = { isLarge: true };

const readImage = (path, alt) => read(`image ${path}`, (signal) => loadImage(address(path), alt, signal));

const stage = (image, options) =>
  h(
    "div",
    { class: "stage" },
    image.value ? picture(image.value, { ...options, label: MARKING }) : h("p", { class: "loading" }, "Loading…"),
  );

const isInside = ([x, y], { left, top, width, height }) =>
  x >= left && x <= left + width && y >= top && y <= top + height;

/** Shows a frame with its heat map and the examples most like it, and takes a label with or without a mark. */
export async function explain(frame, mark = null) {
  const chosen = await ask(
    "Why this answer?",
    (close) => {
      const state = inDialog(() => ({ mark }));
      const judged = read(`judged ${frame}`, getting(`frames/${frame}`), SLOW);
      standing("explained", { frames: [frame] });
      if (judged.failure) return loaded(judged);
      const { normal, region } = judged.value ?? {};
      const onmark = (point) => (!region || isInside(point, region)) && (state.mark = point);
      if (state.mark && judged.value && (!normal || (region && !isInside(state.mark, region)))) state.mark = null;
      const choose = (choice) => close({ choice, mark: state.mark });
      return h(
        "div",
        { class: "inspect" },
        stage(readImage(`frames/${frame}/heat`, "The picture that was asked about"), {
          region,
          mark: state.mark,
          onmark: normal && onmark,
        }),
        h(
          "div",
          { class: "beside" },
          loaded(judged, (answer) =>
            state.mark ? marking(answer, state, choose) : explanation(frame, answer, choose),
          ),
        ),
      );
    },
    LARGE,
  );
  if (chosen) await teach(frame, chosen.choice, chosen.mark);
}

function explanation(frame, answer, choose) {
  const { normal, where } = answer;
  const figure = ({ id, label, similarity }) =>
    h(
      "figure",
      { key: id },
      exampleImage(id),
      h("figcaption", {}, h("b", {}, name(label)), ` ${percent(similarity)} alike`),
    );
  const nearest = read(`nearest ${frame}`, getting(`frames/${frame}/nearest`, { count: 8 }), SLOW);
  return [
    h("p", { class: "line" }, verdict(answer)),
    normal &&
      hint(
        where.length ? `The boxed place is unlike ${quoted(normal)}.` : "No one place stands out.",
        " Tap the picture to mark a defect or a false alarm.",
      ),
    h("h3", {}, "The most similar examples"),
    h(
      "div",
      { class: "similar" },
      loaded(nearest, (found) =>
        found.length
          ? h("div", { class: "strip", tabindex: 0 }, found.map(figure))
          : hint("Nothing has been taught yet."),
      ),
    ),
    h("h3", {}, "Teach it as"),
    classChoice(choose),
  ];
}

function marking({ normal }, state, choose) {
  return [
    h("h3", {}, "What is at the marked place?"),
    h(
      "div",
      { class: "choices" },
      button(name(`Harmless: it is ${normal}`), () => choose({ label: normal }), { class: "wide" }),
    ),
    hint("Or a defect:"),
    classChoice(choose, { except: normal }),
    row(button("Clear the mark", () => (state.mark = null))),
  ];
}

/** Shows a stored example, which can be marked, moved or forgotten from there. */
export async function enlarge(id, label) {
  const next = await ask(
    `Example ${id}`,
    (close) => {
      const state = inDialog(() => ({ mark: null }));
      const saved = current("marks").value?.[id];
      const setMark = (mark) => close(() => saveMark(id, mark));
      return h(
        "div",
        { class: "inspect" },
        stage(readImage(`examples/${id}/picture`, `Example ${id}`), {
          mark: state.mark ?? saved,
          onmark: (point) => (state.mark = point),
        }),
        h(
          "div",
          { class: "beside" },
          h("p", { class: "line" }, h("span", { class: "hint" }, "Taught as"), h("b", {}, name(label))),
          hint(
            "Tap the picture to mark the place that this label is about: the defect, or on a good part what is harmless.",
          ),
          row(
            button("Save mark", () => setMark(state.mark), { class: "primary", disabled: !state.mark }),
            button("Remove mark", () => setMark(null), { disabled: !saved }),
          ),
          row(
            button("Relabel", () => close(() => move(id, label))),
            button("Forget", () => close(() => forget([id], label)), { class: "danger" }),
          ),
        ),
      );
    },
    LARGE,
  );
  await next?.();
}

async function move(id, except) {
  const choice = await chooseClass("Move it to", { except });
  if (choice) await relabel([id], choice.label, id);
}

function saveMark(id, mark) {
  return perform(`the ${mark ? "mark" : "removal of the mark"} on example ${id}`, async (write) => {
    await write(mark ? "PUT" : "DELETE", `examples/${id}/mark`, { body: mark ? { mark } : undefined });
    return mark ? "The mark is saved." : "The mark is removed.";
  });
}
