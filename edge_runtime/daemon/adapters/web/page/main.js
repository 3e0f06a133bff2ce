// Draws the view that the address names.

import "./core/gestures.js";
import { DEFAULT_SPOT, askedSpot, chosenSpot, getting } from "./core/api.js";
import { h, patch } from "./core/dom.js";
import { heartbeat } from "./core/spot.js";
import { read, start } from "./core/state.js";
import { drawDialog } from "./parts/dialogs.js";
import { linkTo, shell, spotList } from "./parts/shell.js";
import { examples } from "./views/examples.js";
import { health } from "./views/health.js";
import { live } from "./views/live.js";
import { ready } from "./views/ready.js";
import { recent } from "./views/recent.js";
import { review } from "./views/review.js";
import { isNoSpot, spots } from "./views/spots.js";

const VIEWS = new Map([
  ["spots", ["Spots", spots]],
  ["live", ["Live", live]],
  ["recent", ["Recent", recent]],
  ["review", ["Review", review]],
  ["examples", ["Examples", examples]],
  ["ready", ["Ready?", ready]],
  ["health", ["Health", health]],
]);
const TABS = [...VIEWS].map(([name, [title]]) => [name, title]);

let isLeaving = false;

/** Where to go instead, from a spot that does not exist or a default spot that is not in use. */
function detour() {
  const listed = spotList().value;
  const spot = listed?.find(({ name }) => name === chosenSpot);
  if (location.hash === "#spots") return null;
  if (isNoSpot(heartbeat().failure)) return "#spots";
  if (askedSpot || !listed) return null;
  if (!spot) return location.hash ? linkTo(listed[0]?.name ?? DEFAULT_SPOT, location.hash) : "#spots";
  const isBare = !location.hash && !spot.camera && !spot.examples;
  return isBare && Object.keys(read("any cameras", getting("cameras")).value ?? {}).length ? "#spots" : null;
}

function draw() {
  const elsewhere = !isLeaving && detour();
  if (elsewhere) location.replace(elsewhere);
  isLeaving ||= Boolean(elsewhere) && !elsewhere.startsWith("#");
  const asked = location.hash.slice(1);
  const name = VIEWS.has(asked) ? asked : "live";
  const content = isLeaving ? h("p", { class: "loading" }, "Loading…") : VIEWS.get(name)[1]();
  patch(document.getElementById("app"), shell(TABS, name, content));
  drawDialog();
}

start(draw);
