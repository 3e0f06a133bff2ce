// What surrounds every view: the tabs, the choice of spot, the alerts, and the bar with the news, Undo and Redo.

import { isEmpty, nextRedo, nextUndo, redo, undo } from "../core/actions.js";
import { DEFAULT_SPOT, askedSpot, chosenSpot, getting } from "../core/api.js";
import { h } from "../core/dom.js";
import { isShortcut } from "../core/gestures.js";
import { complain, complaint, news } from "../core/messages.js";
import { heartbeat } from "../core/spot.js";
import { read } from "../core/state.js";
import { isRetrying, writesDone } from "../core/writes.js";
import { button, iconButton, select } from "./elements.js";
import { icon } from "./icons.js";
import { uploadProgress } from "./uploads.js";

/** Choosing another spot loads the page anew, so that nothing of one is left in another. */
export const linkTo = (spot, hash) => `/?${new URLSearchParams({ spot })}${hash}`;

export const spotList = () => read("spot list", getting("spots"), { every: 10_000, version: writesDone() });

/** `tabs` are pairs of a view's name and its title. */
export function shell(tabs, shown, content) {
  const isOffline = Boolean(heartbeat().failure?.isPassing);
  const tab = ([name, title]) =>
    h("a", { href: `#${name}`, "aria-current": name === shown && "page" }, icon(name), h("span", {}, title));
  return [
    h("nav", { "aria-label": "Views" }, h("p", { class: "brand" }, icon("logo"), "edge-runtime"), tabs.map(tab)),
    shown !== "spots" && spotChoice(),
    h("main", { key: shown, id: `${shown}-view`, class: isOffline ? "offline" : null }, content),
    h(
      "div",
      { class: "alerts" },
      isOffline &&
        shown !== "live" &&
        h("p", { id: "offline", role: "alert" }, "No connection. What is shown may be out of date."),
      complaint() &&
        h(
          "p",
          { id: "complaint", role: "alert" },
          h("span", {}, complaint()),
          iconButton("close", "Dismiss", () => complain(null)),
        ),
    ),
    bar(),
  ];
}

function spotChoice() {
  const names = [...new Set([...(spotList().value ?? []).map(({ name }) => name), chosenSpot])];
  const choose = (name) => location.assign(linkTo(name, location.hash || "#live"));
  // An address that names a spot has the row from the start, so that nothing moves when the list comes.
  const isNeeded = names.length > 1 || (askedSpot ?? DEFAULT_SPOT) !== DEFAULT_SPOT;
  return (
    isNeeded &&
    h(
      "label",
      { class: "spot-choice" },
      "Spot",
      select(
        names.map((name) => [name, name]),
        chosenSpot,
        choose,
        { id: "spot" },
      ),
    )
  );
}

function bar() {
  const [last, next] = [nextUndo(), nextRedo()];
  const text = isRetrying() ? "Not confirmed yet. Trying again…" : (uploadProgress() ?? news());
  const elsewhere = last && last.spot !== chosenSpot && last.spot !== DEFAULT_SPOT ? ` at ${last.spot}` : "";
  const target =
    last && (isEmpty(last) ? "nothing changed" : last.isFinal ? "not for erasing" : `${last.name}${elsewhere}`);
  return h(
    "footer",
    {},
    h("p", { id: "news", role: "status", title: text }, text),
    button([icon("undo"), h("span", {}, h("b", {}, "Undo"), target && h("small", {}, ` ${target}`))], undo, {
      id: "undo",
      title: target,
      disabled: !last,
    }),
    iconButton("redo", next ? `Redo ${next.name}` : "Redo", redo, { id: "redo", disabled: !next }),
  );
}

addEventListener("keydown", (event) => isShortcut(event) && event.key.toLowerCase() === "u" && undo());
