// Is it ready? Estimated accuracy, the learning curve, the confusion matrix, and the refit.

import { get, post } from "./api.js";
import { $, count, element, percent, toast } from "./dom.js";

const WIDEST_MATRIX = 12, MOST_ROWS = 100;

const card = (title, ...content) => element("article", { className: "card" }, element("h2", {}, title), ...content);
const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => (cell instanceof Node ? cell : element(tag, {}, cell))));
const table = (headings, rows) =>
  element("div", { className: "scroll" }, element("table", {}, row("th", headings), ...rows.map((cells) => row("td", cells))));

export async function run() {
  const { readiness, recipe, backbone, refitting, window } = await get("status");
  const { accuracy, calibrated, classes, confusion, curve, needs_more: needy } = readiness, names = Object.keys(classes);
  $("estimate").textContent = accuracy === null ? "No estimate yet" : `About ${percent(accuracy)} right`;
  $("advice").textContent = [
    needy.length ? `Teach more of ${needy.slice(0, 3).join(", ")}.` : names.length ? "Every class has enough examples." : "Nothing has been taught yet.",
    names.length && !calibrated ? "Unknown and confidence are uncalibrated so far." : "",
  ].join(" ");
  $("model").textContent = `${backbone}, ${recipe}${window ? `, the newest ${window} a class` : ""}${refitting ? ". Refitting…" : ""}`;
  const listed = [...new Set([...needy, ...names])].slice(0, MOST_ROWS).map((name) => {
    const { examples, accuracy, mistaken_for: rival } = classes[name];
    const title = element("td", { className: needy.includes(name) ? "unsure" : "" }, name);
    return [title, examples.toLocaleString("en"), accuracy === null ? "" : percent(accuracy), rival ?? ""];
  });
  const cards = [
    names.length > 0 && card("Classes", table(["Class", "Examples", "Right", "Mistaken for"], listed)),
    curve.length > 1 && card("Learning curve", plot(curve)),
    accuracy !== null && names.length <= WIDEST_MATRIX && card("Confusion", matrix(confusion, names)),
  ];
  $("readiness").replaceChildren(...cards.filter(Boolean));
}

function matrix(confusion, names) {
  const rows = Object.entries(confusion).map(([name, found]) => {
    const answers = new Map(Object.entries(found)), total = [...answers.values()].reduce((a, b) => a + b);
    const cells = names.map((best) => {
      const cell = element("td", { className: best === name ? "hit" : "miss" }, answers.get(best) ?? "·");
      cell.style.setProperty("--share", percent((answers.get(best) ?? 0) / total));
      return cell;
    });
    return [name, ...cells];
  });
  return table(["Is ↓ said →", ...names], rows);
}

/** Accuracy against the logarithm of the examples. */
function plot(curve) {
  const shape = (tag, attributes, ...children) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  };
  const [first, last] = [curve[0][0], curve.at(-1)[0]].map(Math.log);
  const points = curve.map(([examples, accuracy]) => [24 + (272 * (Math.log(examples) - first)) / (last - first), 130 - 110 * accuracy]);
  const marks = points.flatMap(([x, y], index) => {
    const crowded = index === curve.length - 2 && points.at(-1)[0] - x < 30;
    const words = [shape("text", { x, y: y - 8 }, percent(curve[index][1])), shape("text", { x, y: 145 }, curve[index][0].toLocaleString("en"))];
    return [shape("circle", { cx: x, cy: y, r: 3 }), ...(crowded ? [] : words)];
  });
  const described = curve.map(([examples, accuracy]) => `${percent(accuracy)} with ${count(examples, "example")}`).join(", ");
  const axis = shape("text", { x: 160, y: 160 }, "examples");
  return shape("svg", { viewBox: "0 0 320 165", role: "img", "aria-label": described }, shape("polyline", { points: points.join(" ") }), ...marks, axis);
}

async function change(button, path) {
  button.disabled = true;
  toast("Working in the background. Teaching goes on meanwhile.");
  try {
    toast((await post(path)).reason);
  } finally {
    button.disabled = false;
  }
  await run();
}

$("refit").onclick = ({ target }) => change(target, "refit");
$("roll-back").onclick = ({ target }) => change(target, "refit/rollback");
