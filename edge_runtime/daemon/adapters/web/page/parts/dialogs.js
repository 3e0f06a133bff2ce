// The one dialog, and the questions that are asked in it.

import { h, patch } from "../core/dom.js";
import { classRows } from "../core/spot.js";
import { local, redraw } from "../core/state.js";
import { button, hint, iconButton, loaded, name, row } from "./elements.js";

const MOST_CHOICES = 40;

const box = document.getElementById("dialog");
let open = null;
let shown = null;
let serial = 0;

/** `view` gets a function that closes the dialog with an answer. Resolves to that, or to undefined if none was given. */
export function ask(title, view, { isLarge = false } = {}) {
  close();
  redraw();
  return new Promise((resolve) => (open = { title, view, isLarge, resolve, key: `dialog ${++serial}` }));
}

function close(answer) {
  open?.resolve(answer);
  open = null;
  redraw();
}

/** As `local`, for as long as this dialog is open. */
export const inDialog = (make) => local(open.key, make);

export function drawDialog() {
  const title = open && h("h2", { id: "dialog-title", tabindex: -1 }, open.title);
  const top = h(
    "header",
    {},
    title,
    iconButton("close", "Close", () => close()),
  );
  patch(box, [open && h("div", { key: open.key }, top, h("div", { class: "content" }, open.view(close)))]);
  if (open === shown) return;
  shown = open;
  if (!open) return box.close();
  box.classList.toggle("large", open.isLarge);
  if (!box.open) box.showModal();
  (box.querySelector("[data-first]") ?? box.querySelector("h2")).focus({ preventScroll: true });
}

box.addEventListener("close", () => box.open || shown !== open || close());
addEventListener("hashchange", () => close());

export function confirmed(title, action, ...explanation) {
  return ask(title, (close) => [
    explanation,
    h(
      "div",
      { class: "row end" },
      button("Cancel", () => close(false), { "data-first": true }),
      button(action, () => close(true), { class: "danger solid" }),
    ),
  ]);
}

const cleaned = (text) => text.normalize().trim();

/** A field for a class's name with its button. `submit` gets the name, and the field keeps the focus. */
export function nameForm(placeholder, action, submit, { id, ...props } = {}) {
  const onsubmit = (event) => {
    event.preventDefault();
    const text = cleaned(event.target.elements.label.value);
    if (!text) return;
    event.target.reset();
    submit(text);
  };
  const field = {
    name: "label",
    placeholder,
    "aria-label": placeholder,
    maxlength: 100,
    autocomplete: "off",
    autocapitalize: "none",
    required: true,
  };
  return h("form", { id, class: "name-form", onsubmit }, h("input", { ...field, ...props }), h("button", {}, action));
}

/**
 * A button for each class, and a field for a new one, which also narrows a long list.
 * `choose` gets the name, and whether no class has it.
 */
export function classChoice(choose, { except = null, mayBeNew = true, isOffered = () => true } = {}) {
  const typed = local(`${open.key} typed`, () => ({ text: "" }));
  return loaded(classRows(), (rows) => {
    const all = rows.filter((each) => each.name !== except && isOffered(each)).map((each) => each.name);
    const isLong = all.length > MOST_CHOICES;
    const names = isLong ? all.filter((each) => each.toLowerCase().includes(typed.text)).slice(0, MOST_CHOICES) : all;
    const oninput = ({ target }) => (typed.text = cleaned(target.value).toLowerCase());
    const submit = (label) =>
      (mayBeNew || all.includes(label)) && choose({ label, isNew: !rows.some((each) => each.name === label) });
    return [
      h(
        "div",
        { class: "choices" },
        names.map((label) => button(name(label), () => choose({ label, isNew: false }), { key: label })),
      ),
      isLong && hint("Type to find a class that is not listed."),
      (mayBeNew || isLong) && nameForm(mayBeNew ? "New class" : "Class", "OK", submit, { oninput }),
    ];
  });
}

export const chooseClass = (title, options) => ask(title, (close) => classChoice(close, options));

export const askName = (title, placeholder) =>
  ask(title, (close) => nameForm(placeholder, "OK", close, { "data-first": true }));

export const inform = (title, ...lines) =>
  ask(title, (close) => [lines.map((line) => h("p", {}, line)), row(button("OK", () => close()))]);
