// Runs the view that the address names, for as long as it can be seen.

import { $, toast } from "./dom.js";
import * as examples from "./examples.js";
import * as health from "./health.js";
import * as live from "./live.js";
import * as ready from "./ready.js";
import * as recent from "./recent.js";
import * as review from "./review.js";

const views = new Map(Object.entries({ live, recent, review, examples, ready, health }));
let running;

function route() {
  const asked = location.hash.slice(1), name = views.has(asked) ? asked : "live";
  for (const each of views.keys()) $(`${each}-view`).hidden = each !== name;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  running?.abort();
  running = new AbortController();
  if (!document.hidden) views.get(name).run(running.signal);
}

addEventListener("unhandledrejection", ({ reason }) => toast(reason.message, true));
addEventListener("hashchange", route);
document.addEventListener("visibilitychange", route);
route();
