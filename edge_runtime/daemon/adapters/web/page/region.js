// Shows the region of interest on the picture, and lets a finger or the keyboard set it.

import { sittingOut } from "./actions.js";
import { call } from "./api.js";
import { $, toast } from "./dom.js";

const SIDES = ["left", "top", "width", "height"];
const WHOLE = { left: 0, top: 0, width: 1, height: 1 };

const form = $("region-form");
let saved = WHOLE;

export const isDrawing = () => !form.hidden;

export function showRegion(region) {
  saved = region;
  if (!isDrawing()) outline(region);
}

function outline(region) {
  $("region").hidden = region.width === 1 && region.height === 1;
  for (const side of SIDES) $("region").style[side] = `${100 * region[side]}%`;
}

function propose(region) {
  for (const side of SIDES) form.elements[side].value = Math.round(100 * region[side]);
  outline(region);
}

const proposed = () => Object.fromEntries(SIDES.map((side) => [side, form.elements[side].value / 100]));

function setDrawing(on) {
  form.hidden = !on;
  $("frame-tools").hidden = on;
  $("frame").classList.toggle("drawing", on);
  propose(saved);
  (on ? form.querySelector("button") : $("draw")).focus();
}

/** In whole per cent, so that the numbers in the form add up exactly. */
function pointOf(event) {
  const box = $("frame").getBoundingClientRect();
  const share = (offset, size) => Math.round(100 * Math.min(1, Math.max(0, offset / size))) / 100;
  return [share(event.clientX - box.left, box.width), share(event.clientY - box.top, box.height)];
}

$("frame").onpointerdown = (down) => {
  if (!isDrawing()) return;
  const [x0, y0] = pointOf(down);
  $("frame").setPointerCapture(down.pointerId);
  $("frame").onpointermove = (move) => {
    const [x, y] = pointOf(move);
    propose({ left: Math.min(x, x0), top: Math.min(y, y0), width: Math.abs(x - x0), height: Math.abs(y - y0) });
  };
};
$("frame").onlostpointercapture = () => ($("frame").onpointermove = null);

$("draw").onclick = () => setDrawing(true);
$("whole").onclick = () => propose(WHOLE);
form.oninput = () => outline(proposed());
form.onreset = () => setDrawing(false);
form.onsubmit = async (event) => {
  event.preventDefault();
  toast("Looking at the stored pictures again…");
  const region = proposed();
  const left = sittingOut((await call("PUT", "region", { body: region })).sitting_out);
  saved = region;
  setDrawing(false);
  toast(`The region is saved. ${left ?? ""}`, left !== null);
};
