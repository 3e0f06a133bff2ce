// Keeps from every control the input that no person meant for it: the second half of a double tap, a key that repeats,
// and a touch on a screen that is out of date.

import { screenAge } from "./state.js";

const DOUBLE_TAP = 500;
const NEAR = 32;
const OLD_SCREEN = 3000;

let last = { at: -Infinity }; // The latest click.
let isUnmeant = false; // The verdict on the latest touch, which its click shares.

const controlOf = ({ target }) => target.closest?.("label") ?? target.closest?.("button, a, input, select, .picture");

/** A second tap counts on a control that is made for many, and on another control in another place. */
function isSecondTap(event) {
  const control = controlOf(event);
  if (event.timeStamp - last.at > DOUBLE_TAP) return false;
  if (control === last.control) return !control?.matches("label, input, select, [data-repeats]");
  return event.type === "pointerdown" && Math.hypot(event.clientX - last.x, event.clientY - last.y) < NEAR;
}

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

function onPointerDown(event) {
  isUnmeant = isSecondTap(event) || screenAge() > OLD_SCREEN;
  if (isUnmeant || event.target.closest?.("[aria-disabled=true]")) event.stopPropagation();
}

function onClick(event) {
  const isByPointer = event.detail > 0;
  const isFromField = !isByPointer && document.activeElement?.matches("input");
  const isSwallowed = isByPointer ? isUnmeant : !isFromField && isSecondTap(event);
  // A swallowed tap prolongs the wait, and the control that got the first stays the one that may repeat.
  if (isSwallowed) last.at = event.timeStamp;
  else if (isByPointer) last = { at: event.timeStamp, control: controlOf(event), x: event.clientX, y: event.clientY };
  else if (!isFromField) last = { at: event.timeStamp, control: controlOf(event) };
  if (isSwallowed || event.target.closest?.("[aria-disabled=true]")) swallow(event);
}

function onKeyDown(event) {
  if ((event.repeat && event.key === "Enter") || screenAge() > OLD_SCREEN) swallow(event);
}

addEventListener("pointerdown", onPointerDown, true);
addEventListener("click", onClick, true);
addEventListener("keydown", onKeyDown, true);

/** Whether a key is a shortcut, and not typing or part of a dialog. */
export function isShortcut({ target, repeat, ctrlKey, metaKey, altKey }) {
  const isTyping = target.matches("input:not([type=checkbox]), select");
  return !(isTyping || repeat || ctrlKey || metaKey || altKey || document.querySelector("dialog[open]"));
}
