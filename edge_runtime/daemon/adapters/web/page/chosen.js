// The spot that the views work on. Choosing another loads the page anew, so that nothing of one spot is left in another.

import { DEFAULT_SPOT, askedSpot, call, chosenSpot, patience } from "./api.js";
import { $, setOptions } from "./dom.js";

export const linkTo = (spot, hash) => `/?${new URLSearchParams({ spot })}${hash}`;

/** Whether the daemon refused a plain read because the address names no spot of its own. */
export const isNoSpot = ({ status }) => [400, 404, 422].includes(status);

export function leaveSpot(reason) {
  Object.assign($("no-spot"), { textContent: reason, hidden: false });
  location.replace("#spots");
}

export function showChoice(spots) {
  const names = spots.map(({ name }) => name), all = [...new Set([...names, chosenSpot])];
  if (names.includes(chosenSpot)) $("no-spot").hidden = true;
  setOptions($("spot"), all.map((name) => [name, name]), chosenSpot);
  $("spot-choice").hidden = all.length < 2;
}

/** Leads away from a spot that does not exist, and from a default spot that is not in use. */
export async function checkChoice(signal) {
  const read = (path) => call("GET", path, { signal: patience(signal) });
  try {
    const spots = await read("spots"), spot = spots.find(({ name }) => name === chosenSpot);
    showChoice(spots);
    if (askedSpot) {
      if (!spot) await read("classes");
    } else if (!location.hash) {
      const isUnused = !spot || (!spot.camera && !spot.examples && Object.keys(await read("cameras")).length > 0);
      if (isUnused) location.replace("#spots");
    } else if (!spot && location.hash !== "#spots") {
      location.replace(linkTo(spots[0]?.name ?? DEFAULT_SPOT, location.hash));
    }
  } catch (refusal) {
    if (isNoSpot(refusal)) leaveSpot(refusal.message); // Each view reports other failures itself.
  }
}

$("spot").onchange = ({ target }) => location.assign(linkTo(target.value, location.hash || "#live"));
