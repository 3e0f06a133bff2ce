// The learning curve, and rejects against escapes. Both have a logarithmic axis across, and per cent upwards.

import { h } from "../core/dom.js";
import { count, number, percent } from "../core/words.js";

const LEFT = 44;
const RIGHT = 324;
const TOP = 16;
const BOTTOM = 140;

const up = (share) => BOTTOM - (BOTTOM - TOP) * share;
const across = (least, most) => (value) => LEFT + ((RIGHT - LEFT) * Math.log(value / least)) / Math.log(most / least);
const text = (x, y, words, props = {}) => h("text", { x, y, ...props }, words);
const line = (points, props = {}) => h("polyline", { points: points.join(" "), ...props });

function plot({ described, xTitle, yTitle, ticks }, ...content) {
  const level = (share) => [
    h("path", { class: "grid", d: `M${LEFT} ${up(share)}H${RIGHT}` }),
    text(LEFT - 6, up(share) + 3, percent(share), { class: "left" }),
  ];
  return h(
    "svg",
    { class: "plot", viewBox: "0 0 340 176", role: "img", "aria-label": described },
    [0, 0.5, 1].map(level),
    ticks.map(([x, words]) => text(x, BOTTOM + 15, words)),
    text((LEFT + RIGHT) / 2, 172, xTitle),
    text(-(TOP + BOTTOM) / 2, 9, yTitle, { transform: "rotate(-90)" }),
    content,
  );
}

export function learningCurve(curve) {
  const x = across(curve[0][0], curve.at(-1)[0]);
  const points = curve.map(([examples, accuracy]) => [x(examples), up(accuracy)]);
  const isClear = ([examples], place) => place === curve.length - 1 || RIGHT - x(examples) > 30;
  const ticks = curve.filter(isClear).map(([examples]) => [x(examples), number(examples)]);
  const described = curve
    .map(([examples, accuracy]) => `${percent(accuracy)} with ${count(examples, "example")}`)
    .join(", ");
  return plot(
    { described, xTitle: "examples", yTitle: "right", ticks },
    line(points),
    points.map(([cx, cy]) => h("circle", { cx, cy, r: 3 })),
  );
}

/** The shaded part is below what the examples can show. The line is dashed if there are too few defects. */
export function tradeoff({ points, least_percent: least, enough_defects: isSure }, chosen) {
  const x = across(0.1, 50);
  const ticks = [0.1, 1, 3, 10, 50].map((each) => [x(each), `${each}%`]);
  const described = points
    .map(([rejects, escapes]) => `${Math.round(escapes)}% escape at ${rejects}% rejected`)
    .join(", ");
  const escapes = points.find(([rejects]) => rejects === chosen)?.[1];
  return plot(
    { described, xTitle: "good ones rejected", yTitle: "defects that escape", ticks },
    h("rect", {
      class: "unproven",
      x: LEFT,
      y: TOP,
      width: Math.max(x(Math.min(least, 50)) - LEFT, 0),
      height: BOTTOM - TOP,
    }),
    h("path", { class: "chosen", d: `M${x(chosen)} ${TOP}V${BOTTOM}` }),
    line(
      points.map(([rejects, escapes]) => [x(rejects), up(escapes / 100)]),
      { class: isSure ? null : "rough" },
    ),
    escapes !== undefined && h("circle", { cx: x(chosen), cy: up(escapes / 100), r: 4.5 }),
  );
}
