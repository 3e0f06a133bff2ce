// The close look's two settings: strictness, with rejects against escapes, and detail.

import { isPending, perform } from "../core/actions.js";
import { h } from "../core/dom.js";
import { complain } from "../core/messages.js";
import { SLOW, current } from "../core/spot.js";
import { local } from "../core/state.js";
import { count, quoted } from "../core/words.js";
import { button, card, hint, loaded, notice, row, select } from "../parts/elements.js";
import { tradeoff } from "../parts/plots.js";

const PERCENTS = [0.1, 0.2, 0.5, 1, 2, 3, 5, 7, 10, 15, 20, 30, 50];
const SIDES = [320, 448, 640, 896];

export function strictnessCard() {
  return card(
    "Strictness",
    loaded(current("strictness", {}, SLOW), ({ percent, is_default: isDefault, classes }) => {
      const state = local(`strictness at ${percent}`, () => ({ chosen: percent }));
      const view = local("strictness class", () => ({ name: null }));
      const stops = [...new Set([...PERCENTS, percent])].sort((a, b) => a - b);
      const names = Object.keys(classes);
      const name = names.includes(view.name) ? view.name : names[0];
      const { chosen } = state;
      const isSaving = isPending("strictness");
      const save = (title, method, body) =>
        perform(
          title,
          async (write) => `Strictness is ${(await write(method, "strictness", { body, isLong: true })).percent}%.`,
          { tag: "strictness" },
        );
      const slider = {
        type: "range",
        min: 0,
        max: stops.length - 1,
        value: stops.indexOf(chosen),
        "aria-label": "Strictness",
        "aria-valuetext": `${chosen}%`,
        oninput: ({ target }) => (state.chosen = stops[target.value]),
      };
      return [
        h(
          "p",
          { id: "strictness" },
          "Up to ",
          h("b", {}, `${chosen}%`),
          " of good pictures may be rejected",
          chosen !== percent ? ` (now ${percent}%)` : isDefault && " (the default)",
          ". More rejects let fewer defects escape.",
        ),
        h("input", slider),
        row(
          button("Apply", () => save(`the strictness of ${chosen}%`, "PUT", { percent: chosen }), {
            class: "primary",
            disabled: isSaving || chosen === percent,
          }),
          button("Default", () => save("the default strictness", "DELETE"), { disabled: isSaving || isDefault }),
          names.length > 1 &&
            select(
              names.map((each) => [each, each]),
              name,
              (each) => (view.name = each),
              { "aria-label": "Class to plot" },
            ),
        ),
        h(
          "div",
          { id: "tradeoff", class: "stack" },
          name === undefined
            ? hint("Teach some good pictures to see what this costs.")
            : evidence(name, classes[name], chosen),
        ),
      ];
    }),
  );
}

function evidence(name, found, chosen) {
  const { examples, least_percent: least, defects, points, enough_defects: isSure } = found;
  const tried = Object.values(defects).reduce((a, b) => a + b, 0);
  const escapes = points.find(([rejects]) => rejects === chosen)?.[1];
  const doubts = [
    chosen < least &&
      `Too few good pictures to tell: ${count(examples, "different one")} of ${quoted(name)} cannot show less than ${least.toFixed(1)}% rejects.`,
    !points.length &&
      `No defect of ${quoted(name)} is labelled, so escapes are unknown. Label some to see them plotted.`,
    points.length > 0 && !isSure && `Too few defects to tell how many escape: ${tried} so far.`,
  ].filter(Boolean);
  return [
    points.length > 0 && [
      tradeoff(found, chosen),
      least > PERCENTS[0] &&
        hint(`The shaded part is too fine for ${count(examples, "different good picture")} to show.`),
    ],
    isSure &&
      escapes !== undefined &&
      h(
        "p",
        {},
        `About ${Math.round(escapes)}% of defects escape, going by ${count(tried, "example")} of ${Object.keys(defects).join(", ")}.`,
      ),
    doubts.length > 0 && notice(doubts.join(" ")),
  ];
}

export function detailCard() {
  return card(
    "Detail",
    loaded(current("detail"), ({ size, own_size: own }) => {
      if (!own) return hint("This backbone takes no close look, so it has no detail to set.");
      const now = size ? String(Math.max(...size)) : "";
      const state = local(`detail at ${size}`, () => ({ chosen: now }));
      const isSaving = isPending("detail");
      const sides = [
        ...new Set([...SIDES.filter((side) => side > Math.max(...own)), ...(size ? [Number(now)] : [])]),
      ].sort((a, b) => a - b);
      const options = [["", `Standard, ${Math.max(...own)} px`], ...sides.map((side) => [String(side), `${side} px`])];
      const save = async (write) => {
        const { size, too_small: left } = await write("PUT", "detail", {
          body: { size: Number(state.chosen) || null },
          isLong: true,
        });
        if (left) {
          complain(
            `The stored pictures of ${count(left, "example")} are too small for this detail, so the close look leaves them out.`,
          );
        }
        return `It now looks at ${(size ?? own).join(" × ")} pixels.`;
      };
      return [
        h(
          "p",
          { id: "detail" },
          "It looks closely at ",
          h("b", {}, (size ?? own).join(" × ")),
          " pixels. More find smaller defects, and take longer.",
        ),
        row(
          select(options, state.chosen, (side) => (state.chosen = side), { "aria-label": "Detail" }),
          button("Set detail", () => perform("the change of detail", save, { tag: "detail" }), {
            class: "primary",
            disabled: isSaving || state.chosen === now,
          }),
        ),
        isSaving && [hint("Looking at the stored pictures again…"), h("progress")],
      ];
    }),
  );
}
