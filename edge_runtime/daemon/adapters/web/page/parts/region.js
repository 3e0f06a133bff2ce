// A region while it is being edited: four numbers in whole per cent, which a drag on the picture sets too.

import { h } from "../core/dom.js";

const SIDES = { left: "Left", top: "Top", width: "Width", height: "Height" };
const SMALLEST = 2;

export const WHOLE = { left: 0, top: 0, width: 1, height: 1 };

export class RegionDraft {
  constructor(region) {
    this.set(region);
  }

  /** The edges are rounded, so that a region that was inside the picture stays there. */
  set({ left, top, width, height }) {
    const [x0, y0, x1, y1] = [left, top, left + width, top + height].map((share) => Math.round(100 * share));
    this.typed = { left: x0, top: y0, width: x1 - x0, height: y1 - y0 };
  }

  drag = ([x0, y0], [x1, y1]) =>
    this.set({ left: Math.min(x0, x1), top: Math.min(y0, y1), width: Math.abs(x1 - x0), height: Math.abs(y1 - y0) });

  /** In fractions, as the daemon takes it. */
  get region() {
    return Object.fromEntries(Object.entries(this.typed).map(([side, value]) => [side, Number(value) / 100]));
  }

  /** Why it cannot be saved, in the form's own units, or null. */
  get problem() {
    if (Object.values(this.typed).some((value) => value === "" || !(value >= 0))) {
      return "Each side needs a number from 0 to 100.";
    }
    const [left, top, width, height] = Object.values(this.typed).map(Number);
    if (Math.min(width, height) < SMALLEST) return `Width and height must be at least ${SMALLEST}%.`;
    if (left + width > 100) return `Left and width add up to ${left + width}%. They may have 100% at most.`;
    return top + height > 100 ? `Top and height add up to ${top + height}%. They may have 100% at most.` : null;
  }

  fields(advice) {
    const field = ([side, title]) => {
      const oninput = ({ target }) => (this.typed[side] = target.value);
      return h(
        "label",
        {},
        `${title} %`,
        h("input", { type: "number", inputmode: "numeric", value: this.typed[side], oninput }),
      );
    };
    return [
      h("p", { class: `advice ${this.problem ? "bad" : "hint"}`, role: "status" }, this.problem ?? advice),
      h("div", { class: "numbers" }, Object.entries(SIDES).map(field)),
    ];
  }
}
