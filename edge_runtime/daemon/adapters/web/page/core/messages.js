// What the page last had to say: news, which fades, and a complaint, which stays until it is dealt with.

import { Refusal } from "./api.js";
import { redraw } from "./state.js";
import { plain } from "./words.js";

const NEWS_LASTS = 10_000;

let said = { text: "", at: 0 };
let complained = null;

export const news = () => (Date.now() - said.at < NEWS_LASTS ? said.text : "");
export const complaint = () => complained;

export function say(text) {
  said = { text, at: Date.now() };
  redraw();
}

/** With null, takes the complaint down. */
export function complain(text) {
  complained = text && plain(text);
  redraw();
}

addEventListener("hashchange", () => complain(null));

/** Shows a refusal. Anything else is a fault of the page, and is thrown on. */
export function report(error, opening = "") {
  say("");
  complain(`${opening}${error.message}`);
  if (!(error instanceof Refusal)) throw error;
}
