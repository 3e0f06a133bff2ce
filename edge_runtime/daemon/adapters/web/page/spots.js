// Every spot at a glance, as a box on its camera's picture. Spots are added and removed here, and the job is chosen.

import { waitingIn } from "./actions.js";
import { DEFAULT_SPOT, address, call, get, patience, post } from "./api.js";
import { place, regionEditor } from "./boxes.js";
import { linkTo, showChoice } from "./chosen.js";
import { $, count, element, percent, setOptions, sleep, toast } from "./dom.js";

const EVERY = 1000;
const MIDDLE = { left: 0.3, top: 0.3, width: 0.4, height: 0.4 };

// Both keep their elements from one refresh to the next, since one may be under a finger.
const cards = new Map(); // By camera. The spots that have none are under null.
const marks = new Map(); // By spot.
let latest = 0; // An answer that a later request has overtaken is dropped.
let isSwitching = false;
let closeForm = null;

export async function run(signal) {
  withdraw("Checking…");
  for (; !signal.aborted; await sleep(EVERY)) await refresh(signal);
}

async function refresh(signal) {
  const turn = ++latest, read = (path) => call("GET", path, { signal: patience(signal) });
  try {
    const answers = await Promise.all(["spots", "cameras", "job"].map(read));
    if (turn === latest) render(...answers);
  } catch (refusal) {
    if (turn !== latest || signal?.aborted) return;
    withdraw(refusal.status ? "Unavailable" : "No connection");
    Object.assign($("spots-problem"), { textContent: `${refusal.message} Trying again…`, hidden: false });
  }
}

/** Takes down every answer and picture, so that none is mistaken for a live one. */
function withdraw(text) {
  for (const mark of marks.values()) showAnswer(mark, text, "silent");
  for (const card of cards.values()) showNoPicture(card, text);
}

function render(spots, cameras, { job, jobs }) {
  const problems = new Map(Object.entries(cameras));
  const homes = new Map(spots.map(({ name, camera }) => [name, problems.has(camera) ? camera : null]));
  if ([...homes.values()].includes(null)) problems.set(null, null);
  for (const [name, { node }] of cards) if (!problems.has(name) && cards.delete(name)) node.remove();
  for (const [name, { box, row, home }] of marks) {
    if (homes.get(name) !== home && marks.delete(name)) for (const node of [box, row]) node.remove();
  }
  for (const [name, problem] of problems) {
    const card = cards.get(name) ?? addCard(name);
    if (problem) showNoPicture(card, `This camera is unavailable: ${problem}`);
    else if (name !== null) showPicture(card, name);
  }
  for (const spot of spots) showSpot(marks.get(spot.name) ?? addMark(spot.name, homes.get(spot.name)), spot);
  showChoice(spots);
  $("spots-problem").hidden = true;
  $("job-choice").hidden = !jobs.length;
  if (!isSwitching) setOptions($("job"), [["", "No job"], ...jobs.map((name) => [name, name])], job ?? "");
  setOptions($("jobs"), jobs.map((name) => [name, name]));
}

function addCard(camera) {
  const picture = element("img"), frame = element("div", { className: "frame", hidden: true }, picture);
  const blank = element("p", { className: "no-picture" }, "Checking…"), list = element("ul");
  const add = element("button", { ariaLabel: `Add a spot on ${camera}`, onclick: () => openForm(card, camera) }, "Add a spot");
  const title = element("h2", { className: "grow" }, camera === null ? "No camera" : `Camera ${camera}`);
  const content = camera === null ? [title] : [element("div", { className: "row" }, title, add), frame, blank];
  const card = { node: element("article", { className: "card" }, ...content, list), picture, frame, blank, list, add, loading: null };
  cards.set(camera, card);
  $("cameras").append(card.node);
  return card;
}

/** One request a camera at a time, so that a slow camera holds up neither the others nor the answers. */
async function showPicture(card, camera) {
  if (card.loading) return;
  const src = address("cameras/picture", { camera, at: Date.now() });
  const next = (card.loading = element("img", { src, alt: `What ${camera} sees`, draggable: false }));
  const limit = patience();
  limit.onabort = () => card.loading === next && next.removeAttribute("src");
  const arrived = await next.decode().then(() => true, () => false);
  if (card.loading !== next) return;
  if (!arrived) return showNoPicture(card, "No picture has come from this camera.");
  card.picture.replaceWith(next);
  Object.assign(card, { picture: next, loading: null });
  card.frame.style.setProperty("--aspect", next.naturalWidth / next.naturalHeight);
  card.frame.hidden = !(card.blank.hidden = true);
}

function showNoPicture(card, reason) {
  card.loading = null;
  card.blank.textContent = reason;
  card.frame.hidden = !(card.blank.hidden = false);
}

function addMark(name, home) {
  const href = linkTo(name, "#live"), answers = [element("span"), element("span", { className: "answer" })];
  const tag = element("span", { className: "tag" }, element("b", {}, name), answers[0]);
  // The row has the same link for the keyboard and for screen readers.
  const box = element("a", { href, className: "box", tabIndex: -1, ariaHidden: "true", draggable: false }, tag);
  const details = element("span", { className: "hint" }), remove = element("button", { ariaLabel: `Remove ${name}` }, "Remove");
  const row = element("li", {}, element("a", { href }, element("b", {}, name), answers[1], details), remove);
  remove.onclick = ({ detail }) => detail < 2 && removeSpot(name); // A double click would hit the row that moves up.
  cards.get(home).frame.append(box);
  cards.get(home).list.append(row);
  return marks.set(name, { home, box, row, answers, details, remove }).get(name);
}

function showSpot(mark, spot) {
  const { region, mode, jobs, examples, problem } = spot;
  place(mark.box, region);
  mark.box.style.zIndex = Math.round(1000 * (1 - region.width * region.height)); // A large box must not cover a small one.
  mark.box.classList.toggle("on-right", region.left + region.width / 2 > 0.5);
  mark.box.classList.toggle("at-top", region.top < 0.16);
  mark.details.textContent = problem ?? [mode, jobs.length > 0 && `job ${jobs.join(", ")}`, count(examples, "example")].filter(Boolean).join(" · ");
  mark.remove.hidden = spot.configured;
  showAnswer(mark, ...answerOf(spot));
}

function answerOf({ problem, active, camera, mode, label, confidence }) {
  if (problem) return ["Unavailable", "failed"];
  if (!active) return ["Waiting for its job", "silent"];
  if (label !== null) return [`${label} ${percent(confidence)}`, "known"];
  if (confidence !== null) return ["Unknown", "unknown"];
  return [camera ? waitingIn(mode) : "No camera", "silent"];
}

function showAnswer({ box, row, answers }, text, tone) {
  for (const answer of answers) if (answer.textContent !== text) answer.textContent = text;
  box.dataset.tone = row.dataset.tone = tone;
}

function openForm({ frame, list, add }, camera) {
  closeForm?.();
  const form = $("spot-form").content.firstElementChild.cloneNode(true), draft = element("div", { className: "draft" });
  const { propose, proposed } = regionEditor(frame, form.querySelector(".numbers"), (region) => place(draft, region));
  const close = () => {
    if (closeForm !== close) return;
    for (const node of [form, draft]) node.remove();
    frame.classList.remove("drawing");
    [add.disabled, closeForm] = [false, null];
    add.focus({ preventScroll: true });
  };
  [add.disabled, closeForm] = [true, close];
  propose(MIDDLE);
  frame.classList.add("drawing");
  frame.append(draft);
  list.before(form);
  form.focus({ preventScroll: true });
  add.scrollIntoView();
  form.onreset = close;
  form.onsubmit = async (event) => {
    event.preventDefault();
    const { name, mode, job } = Object.fromEntries(new FormData(form)), submit = form.querySelector(".primary");
    submit.disabled = true;
    const added = await post("spots", { name, camera, mode, job: job.trim() || null, region: proposed() }).finally(() => (submit.disabled = false));
    close();
    $("removed").hidden = true;
    toast(added.examples ? `${added.name} is back, with ${count(added.examples, "example")}.` : `Added ${added.name}. Tap it to teach it.`);
    await refresh();
  };
}

async function removeSpot(name) {
  const spot = await post("spots/remove", { name });
  const [last] = await get("steps", { spot: DEFAULT_SPOT, limit: 1 }).catch(() => []);
  const step = last?.kind === "spot removal" && last.description.includes(`'${spot.name}'`) ? last.step : null;
  $("removed-note").textContent = `Removed ${spot.name}.`;
  $("removed").hidden = false;
  $("bring-back").onclick = () => bringBack(spot, step);
  $("bring-back").focus({ preventScroll: true });
  await refresh();
}

/** If the removal is no longer the latest step, adding the spot again brings it back and undoes nothing else. */
async function bringBack({ name, camera, mode, jobs }, step) {
  $("removed").hidden = true;
  const undone = step && (await post("undo", undefined, { spot: DEFAULT_SPOT, step }).catch(() => null));
  try {
    if (!undone) await post("spots", { name, camera, mode: mode ?? undefined, job: jobs[0] });
  } catch (refusal) {
    $("removed").hidden = false;
    throw refusal;
  }
  toast(`Brought back ${name}.`);
  await refresh();
}

$("dismiss").onclick = () => ($("removed").hidden = true);
$("job").onchange = async ({ target }) => {
  isSwitching = true;
  try {
    const { job } = await call("PUT", "job", { body: { job: target.value || null }, signal: patience() });
    toast(job === null ? "No job is chosen." : `The job is ${job}.`);
  } finally {
    isSwitching = false;
    await refresh();
  }
};
