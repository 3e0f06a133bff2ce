// The small pieces that every view is made of.

import { address } from "../core/api.js";
import { h } from "../core/dom.js";
import { percent, plain } from "../core/words.js";
import { icon } from "./icons.js";

const RETRY_PICTURE = 1000;
const PICTURE_TRIES = 5;

export const button = (content, onclick, props = {}) => h("button", { type: "button", onclick, ...props }, content);
export const iconButton = (name, text, onclick, props = {}) =>
  button(icon(name), onclick, { class: "square", "aria-label": text, title: text, ...props });

export const row = (...content) => h("div", { class: "row" }, content);
export const hint = (...content) => h("p", { class: "hint" }, content);
export const notice = (...content) => h("p", { class: "notice", role: "status" }, content);
export const card = (title, ...content) => h("article", { class: "card", key: title }, h("h2", {}, title), content);

/** A class's name, which is cut short where it has no room. */
export const name = (text) => h("span", { class: "name", title: text }, text);

export const heading = (title, about, ...tools) =>
  h("header", { class: "heading" }, h("div", {}, h("h1", {}, title), about && hint(about)), tools);

export const blank = (picture, title, text, ...actions) =>
  h("div", { class: "blank" }, icon(picture), h("h2", {}, title), hint(text), row(actions));

export const verdict = ({ label, confidence }) =>
  label === null
    ? h("b", { class: "unsure" }, "Unknown")
    : [h("b", {}, name(label)), h("span", { class: "hint" }, percent(confidence))];

/** `options` are pairs of value and text. */
export const select = (options, value, choose, props = {}) =>
  h(
    "select",
    { value, oninput: ({ target }) => choose(target.value), ...props },
    options.map(([value, text]) => h("option", { key: value, value }, text)),
  );

/** A reading's value through `show`, marked while a newer one is on its way. Without one, why that is. */
export function loaded(reading, show) {
  if (reading.value !== undefined) {
    return h("div", { class: "loaded", "aria-busy": reading.isBehind }, show(reading.value));
  }
  return reading.failure ? notice(plain(reading.failure.message)) : h("p", { class: "loading" }, "Loading…");
}

/** A picture that is asked for again if its request is lost. */
export const image = (src, alt) =>
  h("img", { key: src, loading: "lazy", src, alt, draggable: "false", onerror: askAgain });

export const exampleImage = (id) => image(address(`examples/${id}/picture`, { small: true }), `Example ${id}`);

/** With its heat map if something stood out. */
export const frameImage = (frame, where = []) =>
  image(address(`frames/${frame}/${where.length ? "heat" : "picture"}`), "");

function askAgain({ target }) {
  const tries = (target.dataset.tries = Number(target.dataset.tries ?? 0) + 1);
  if (tries < PICTURE_TRIES) {
    setTimeout(() => target.isConnected && target.setAttribute("src", target.src), tries * RETRY_PICTURE);
  }
}
