// Builds elements, messages and dialogs. Text only ever becomes a text node, never markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child != null && child !== false));
  return node;
}

/** `options` are pairs of value and text. A list that is the same is left alone, since it may be open. */
export function setOptions(list, options, value) {
  const shown = [...list.options].map((option) => [option.value, option.textContent]);
  if (JSON.stringify(shown) !== JSON.stringify(options)) list.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  if (list.value !== value) list.value = value;
}

export const percent = (share) => `${Math.round(100 * share)}%`;
export const count = (number, thing) => `${number.toLocaleString("en")} ${thing}${number === 1 ? "" : "s"}`;
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export function duration(seconds) {
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? units.at(-1);
  return `${Math.floor(seconds / size)} ${unit}`;
}

let toastTimer;

export function toast(text, failed = false) {
  Object.assign($("toast"), { textContent: text, className: failed ? "failed" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").textContent = ""), failed ? 8000 : 2500);
}

/** Resolves to the value of the button that was chosen, or to "" if none was. */
export function dialog(title, ...content) {
  const box = $("dialog");
  box.replaceChildren(element("form", { method: "dialog" }, element("h2", { id: "dialog-title" }, title), ...content));
  box.returnValue = "";
  box.showModal();
  return new Promise((resolve) => (box.onclose = () => resolve(box.returnValue)));
}

export const closer = (text = "Cancel") => element("button", { type: "button", onclick: () => $("dialog").close("") }, text);

export function confirmed(title, explanation, action) {
  const yes = element("button", { value: "yes", className: "danger" }, action);
  return dialog(title, element("p", {}, explanation), element("div", { className: "row" }, closer(), yes));
}

/** One of `names`, or a typed one if there is a `placeholder`. */
export function chooseClass(title, names, placeholder) {
  const choices = names.map((name) => element("button", { type: "button", onclick: () => $("dialog").close(name) }, name));
  const done = element("button", { className: "primary" }, "OK");
  const input = element("input", { placeholder, ariaLabel: placeholder, maxLength: 100, required: true });
  input.oninput = () => (done.value = input.value.trim());
  const typing = placeholder ? [input, done] : [];
  return dialog(title, element("div", { className: "row" }, ...choices), element("div", { className: "row" }, ...typing, closer()));
}
