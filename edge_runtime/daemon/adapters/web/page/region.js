// Shows the region of interest on the live picture, and saves a new one.

import { sittingOut } from "./actions.js";
import { call } from "./api.js";
import { WHOLE, place, regionEditor } from "./boxes.js";
import { $, toast } from "./dom.js";

const form = $("region-form");
const { propose, proposed } = regionEditor($("frame"), form.querySelector(".numbers"), outline);
let saved = WHOLE;

export const isDrawing = () => !form.hidden;

export function showRegion(region) {
  saved = region;
  if (!isDrawing()) outline(region);
}

function outline(region) {
  $("region").hidden = region.width === 1 && region.height === 1;
  place($("region"), region);
}

function setDrawing(on) {
  form.hidden = !on;
  $("frame-tools").hidden = on;
  $("frame").classList.toggle("drawing", on);
  propose(saved);
  (on ? form.querySelector("button") : $("draw")).focus();
}

$("draw").onclick = () => setDrawing(true);
$("whole").onclick = () => propose(WHOLE);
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
