// The live view: the picture, the decision, and a button with a bar for each class.

import { driftOf, explain, redo, teach, undo, waitingIn } from "./actions.js";
import { address, call, patience } from "./api.js";
import { isNoSpot, leaveSpot } from "./chosen.js";
import { $, element, percent, sleep } from "./dom.js";
import { isDrawing, showRegion } from "./region.js";

const HOLD_AFTER = 400, HOLD_EVERY = 250, PREVIEW_EVERY = 300, FASTEST = 30;
const CROWD = 40, LIKELY = 5;

const rows = new Map();
const drafts = new Set(); // Classes that were named here and have no example yet.
let live = null;
let onScreen = null; // The id of the frame that the picture shows, if it can be labelled.

export async function run(signal) {
  preview(signal);
  for (let after; !signal.aborted; ) {
    const started = performance.now();
    try {
      live = await call("GET", "live", { query: { after }, signal: patience(signal) });
      after = live.revision;
      await render();
      await sleep(started + FASTEST - performance.now());
    } catch (refusal) {
      if (signal.aborted) return;
      live = after = null;
      showNothing(refusal.status ? "Unavailable" : "No connection", `${refusal.message} Trying again…`);
      if (isNoSpot(refusal)) return leaveSpot(refusal.message);
      await sleep(1000);
    }
  }
}

/** Between parts and visits there is no decision to show, but there is a camera to aim. */
async function preview(signal) {
  while (!signal.aborted) {
    if (live?.camera && !live.problem && !live.decision) {
      await showPicture(address("camera", { at: Date.now() }), null, () => !live?.decision).catch(() => {});
    }
    await sleep(PREVIEW_EVERY);
  }
}

/** The picture and its id change together, so that a tap always names what is on the screen. */
async function showPicture(source, frame, stillWanted = () => true) {
  const old = $("picture");
  if (old.getAttribute("src") !== source) {
    const next = element("img", { id: old.id, alt: old.alt, draggable: false, src: source });
    await next.decode();
    if (!stillWanted()) return;
    $("picture").replaceWith(next);
    $("frame").style.setProperty("--aspect", next.naturalWidth / next.naturalHeight);
  }
  $("frame").hidden = !($("no-picture").hidden = true);
  $("draw").disabled = false;
  setFrame(frame);
}

function showNothing(verdict, explanation) {
  $("frame").hidden = !($("no-picture").hidden = false);
  $("no-picture").textContent = explanation;
  $("draw").disabled = true;
  showVerdict(verdict, "", "unsure");
  setFrame(null);
}

function setFrame(frame) {
  onScreen = frame;
  $("why").disabled = !frame;
  for (const { button } of rows.values()) button.disabled = !frame;
}

function showVerdict(text, confidence, className) {
  if ($("decision").textContent !== text) $("decision").textContent = text;
  $("decision").className = className;
  $("confidence").textContent = confidence;
}

async function render() {
  const { decision, camera, idle, problem, mode, picture, region, drift } = live;
  $("idle").hidden = !idle;
  $("drift").hidden = !driftOf(drift);
  $("drift").textContent = driftOf(drift) ?? "";
  if (!camera) {
    showNothing("No camera", "This spot has no camera. Upload under Examples, and correct under Recent.");
  } else if (problem) {
    showNothing("Unavailable", problem);
  } else if (decision) {
    await showPicture(`data:image/jpeg;base64,${picture}`, decision.frame);
    const known = decision.label !== null;
    showVerdict(decision.label ?? "Unknown", known ? percent(decision.confidence) : "", known ? "" : "unsure");
  } else {
    showVerdict(idle ? "Waiting for its job" : waitingIn(mode), "", "hint");
    setFrame(null);
  }
  showRegion(region);
  renderClasses();
}

function renderClasses() {
  const counts = new Map(Object.entries(live.classes)), shares = new Map(Object.entries(live.shares));
  for (const name of drafts) counts.get(name) ? drafts.delete(name) : counts.set(name, 0);
  if (counts.size > CROWD) {
    // An adopted network may have a thousand classes. Typing a name brings up one that is not listed.
    const likely = [...shares].sort((a, b) => b[1] - a[1]).slice(0, LIKELY).map(([name]) => name);
    for (const [name, examples] of counts) if (!examples && !drafts.has(name) && !likely.includes(name)) counts.delete(name);
  }
  // Rows keep their places, since one may be under a finger.
  for (const [name, { button }] of rows) {
    if (!counts.has(name) && rows.delete(name)) button.remove();
  }
  for (const name of counts.keys()) if (!rows.has(name)) addRow(name);
  [...rows].forEach(([name, { button, key, examples, share }], index) => {
    key.textContent = index < 9 ? index + 1 : "";
    examples.textContent = counts.get(name).toLocaleString("en");
    share.textContent = percent(shares.get(name) ?? 0);
    button.style.setProperty("--share", share.textContent);
    button.classList.toggle("best", name === live.decision?.label);
    button.disabled = !onScreen;
  });
}

function addRow(name) {
  const key = element("kbd"), share = element("span", { className: "share" });
  const examples = element("span", { className: "hint examples", title: "Examples" });
  const button = element("button", { className: "class", ariaLabel: `Teach ${name}` }, key, element("b", {}, name), examples, share);
  let frameAtTouch = null, held = false;
  button.onpointerdown = async (event) => {
    if (event.button) return;
    [frameAtTouch, held] = [onScreen, false];
    let down = true, last, command;
    button.onpointerup = button.onpointerleave = button.onpointercancel = () => (down = false);
    // A finger that goes on to scroll cancels, so nothing is taught at the first touch.
    for (await sleep(HOLD_AFTER); down && onScreen; await sleep(HOLD_EVERY)) {
      held = true;
      if (onScreen !== last) ({ command } = await teach((last = onScreen), name, { command, isNew: drafts.has(name) }));
    }
  };
  button.onclick = (event) => {
    const frame = event.detail ? !held && frameAtTouch : onScreen;
    if (frame) teach(frame, name, { isNew: drafts.has(name) });
  };
  button.oncontextmenu = (event) => event.preventDefault();
  rows.set(name, { button, key, examples, share });
  $("classes").append(button);
}

$("new-class").onsubmit = (event) => {
  event.preventDefault();
  const name = event.target.label.value.normalize().trim();
  if (!name || !live) return;
  drafts.add(name);
  renderClasses();
  event.target.reset();
  rows.get(name).button.focus();
};
$("undo").onclick = undo;
$("redo").onclick = redo;
$("why").onclick = () => explain(onScreen);

addEventListener("keydown", (event) => {
  const elsewhere = $("live-view").hidden || $("dialog").open || isDrawing() || event.target.matches("input");
  if (elsewhere || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key.toLowerCase() === "u") undo();
  else if (/^[1-9]$/.test(event.key)) [...rows.values()][event.key - 1]?.button.click();
});
