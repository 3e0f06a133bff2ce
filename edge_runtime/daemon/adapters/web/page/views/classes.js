// The class buttons of the live view. One press at a time, by one finger or key, is a tap or a hold.

import { perform } from "../core/actions.js";
import { chosenSpot, sleep } from "../core/api.js";
import { h } from "../core/dom.js";
import { isShortcut } from "../core/gestures.js";
import { say } from "../core/messages.js";
import { classRows } from "../core/spot.js";
import { local, redraw, remembered } from "../core/state.js";
import { count, number, percent, quoted } from "../core/words.js";
import { nameForm } from "../parts/dialogs.js";
import { teach } from "../parts/labels.js";

const HOLD_AFTER = 450;
const HOLD_EVERY = 200;
const MOST_HELD = 200;
const SLIP = 24;
const SETTLE = 500; // A button that has just come to its place takes no press for this long.
const CROWD = 40;
const LIKELY = 5;

const typed = remembered(`typed ${chosenSpot}`, []).value;

let offered = { frame: null, names: [] }; // As last drawn. A button that takes no press has no name.
let press = null;

export const isHolding = () => Boolean(press?.isDown && press.isHold);

/** `frame` is the picture on the screen, if it can be labelled. */
export function classButtons(frame, shares, answer) {
  const shareOf = new Map(Object.entries(shares));
  const rows = listed(classRows().value ?? [], shareOf);
  const places = local("class places", () => []);
  rows.forEach(({ name }, place) => places[place]?.name === name || (places[place] = { name, since: Date.now() }));
  places.length = rows.length;
  const names = places.map(({ name, since }) => (frame && Date.now() - since > SETTLE ? name : null));
  offered = { frame, names };
  const classButton = ({ name, examples }, place) => {
    const isHeld = isHolding() && press.name === name;
    const share = percent(shareOf.get(name) ?? 0);
    const look = `class${name === answer ? " best" : ""}${isHeld ? " held" : ""}${frame || isHeld ? "" : " idle"}`;
    return h(
      "button",
      {
        key: name,
        class: look,
        title: name,
        "aria-label": `Teach ${name}`,
        "data-repeats": true,
        disabled: !names[place],
        style: { "--share": share },
        onpointerdown: (event) =>
          event.isPrimary && event.button === 0 && begin(name, { x: event.clientX, y: event.clientY }),
        onclick: ({ detail }) => (detail ? tap(name) : teach(frame, { label: name })),
        oncontextmenu: (event) => event.preventDefault(),
      },
      place < 9 && h("kbd", {}, place + 1),
      h(
        "span",
        { class: "about" },
        h("b", { class: "name" }, name),
        h("span", { class: "examples" }, count(examples, "example")),
      ),
      h("span", { class: "share" }, isHeld ? `+${number(press.stored)}` : frame && share),
    );
  };
  return h("div", { id: "classes" }, rows.map(classButton));
}

/** An adopted network may have a thousand classes. Typing a name brings up one that is not listed. */
function listed(rows, shareOf) {
  if (rows.length <= CROWD) return rows;
  const lasting = rows.filter((each) => each.examples || each.is_editable || typed.includes(each.name));
  const likely = rows
    .filter((each) => shareOf.get(each.name) > 0)
    .sort((a, b) => shareOf.get(b.name) - shareOf.get(a.name));
  return [...new Set([...lasting, ...likely.slice(0, LIKELY)])];
}

export function newClassForm() {
  const add = (name) => {
    if (!typed.includes(name)) typed.push(name);
    perform(`the class ${quoted(name)}`, async (write, action) => {
      await write("POST", "classes", { body: { name } });
      return action.reversals.length ? `Added ${quoted(name)}.` : `${quoted(name)} is there already.`;
    });
  };
  return nameForm("New class", "Add", add, { id: "new-class" });
}

function begin(name, origin) {
  const mine = (press = { name, frame: offered.frame, isDown: true, isHold: false, stored: 0, ...origin });
  setTimeout(() => mine === press && mine.isDown && hold(mine), HOLD_AFTER);
}

/** Teaches the frame that was on the screen when the finger came down. */
function tap(name) {
  if (press?.name === name && !press.isHold) teach(press.frame, { label: name });
  press = null;
}

function hold(mine) {
  mine.isHold = true;
  const label = mine.name;
  const isGoingOn = () => mine === press && mine.isDown && mine.stored < MOST_HELD;
  const work = async (write, action) => {
    let command;
    let last;
    let sent = 0;
    for (let { frame } = mine; ; frame = offered.frame) {
      if (frame && frame !== last) {
        const stored = await write("POST", `frames/${(last = frame)}/label`, { body: { label, command } });
        [command, sent] = [stored?.command, sent + 1];
        if (!stored || stored.previous !== stored.label) mine.stored += 1;
        action.name = `${count(mine.stored, "picture")} as ${quoted(label)}`;
        say(`Holding: ${action.name}`);
      }
      await sleep(HOLD_EVERY);
      if (!isGoingOn()) break;
    }
    const reason =
      sent === 1 ? " No other came meanwhile." : sent > mine.stored + 1 ? " The others were just the same." : "";
    return `Learned ${action.name}.${reason}`;
  };
  perform(`the hold on ${quoted(label)}`, work, { stop: abandon }).then(() => mine === press && abandon());
}

function release() {
  if (press) press.isDown = false;
  redraw();
}

/** Ends the press with no tap. */
function abandon() {
  press = null;
  redraw();
}

// These listen on the window, so that a press ends wherever its finger goes and whatever becomes of its button.
addEventListener("pointerdown", abandon, true); // A second finger, or else a new press, which begins after this.
addEventListener("pointerup", release, true);
addEventListener(
  "pointermove",
  ({ clientX, clientY }) => press?.isDown && Math.hypot(clientX - press.x, clientY - press.y) > SLIP && abandon(),
  true,
);
for (const type of ["pointercancel", "blur", "hashchange"]) addEventListener(type, abandon);
document.addEventListener("visibilitychange", abandon);

addEventListener("keydown", (event) => {
  const name = /^[1-9]$/.test(event.key) && document.getElementById("classes") && offered.names[event.key - 1];
  if (name && isShortcut(event)) begin(name, { key: event.code });
});
addEventListener("keyup", ({ code }) => {
  if (press?.key !== code) return;
  release();
  tap(press.name);
});
