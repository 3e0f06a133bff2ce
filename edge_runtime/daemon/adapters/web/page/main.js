// Runs the view that the address names, for as long as it can be seen.

import { Refusal } from "./api.js";
import { checkChoice } from "./chosen.js";
import { $, toast } from "./dom.js";
import * as examples from "./examples.js";
import * as health from "./health.js";
import * as live from "./live.js";
import * as ready from "./ready.js";
import * as recent from "./recent.js";
import * as review from "./review.js";
import * as spots from "./spots.js";

const views = new Map(Object.entries({ spots, live, recent, review, examples, ready, health }));
let running;

function route({ isChecked = false }) {
  const asked = location.hash.slice(1), name = views.has(asked) ? asked : "live";
  for (const each of views.keys()) $(`${each}-view`).hidden = each !== name;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  running?.abort();
  running = new AbortController();
  if (document.hidden) return;
  if (!isChecked) checkChoice(running.signal);
  views.get(name).run(running.signal);
}

addEventListener("unhandledrejection", (event) => {
  toast(event.reason.message, true);
  if (event.reason instanceof Refusal) event.preventDefault(); // It has been shown, and is no fault of the page.
});
addEventListener("hashchange", route);
document.addEventListener("visibilitychange", route);
await checkChoice();
if (!running) route({ isChecked: true });
