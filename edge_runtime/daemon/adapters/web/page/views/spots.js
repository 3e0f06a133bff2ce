// Every spot at a glance, as a box on its camera's picture. Spots are added and removed here, and the job is chosen.

import { isPending, perform } from "../core/actions.js";
import { DEFAULT_SPOT, address, getting, loadImage } from "../core/api.js";
import { h } from "../core/dom.js";
import { report, say } from "../core/messages.js";
import { FRESH, heartbeat } from "../core/spot.js";
import { local, read } from "../core/state.js";
import { ago, count, percent, plain, quoted, waitingIn } from "../core/words.js";
import { deliver, writesDone } from "../core/writes.js";
import { button, heading, notice, row, select } from "../parts/elements.js";
import { picture } from "../parts/picture.js";
import { RegionDraft } from "../parts/region.js";
import { linkTo } from "../parts/shell.js";

const EVERY = 750;
const MIDDLE = { left: 0.3, top: 0.3, width: 0.4, height: 0.4 };

const MODES = [
  ["state", "State: once the scene is still"],
  ["frames", "Frames: all the time"],
  ["parts", "Parts: once for each part"],
  ["visits", "Visits: once for each visit"],
];

/** Whether the daemon refused a plain read because the address names no spot of its own. */
export const isNoSpot = (failure) => [400, 404, 422].includes(failure?.status);

async function loadOverview(signal) {
  const [spots, cameras, jobs] = await Promise.all(["spots", "cameras", "job"].map((path) => getting(path)(signal)));
  return { spots, cameras: new Map(Object.entries(cameras)), ...jobs };
}

export function spots() {
  const reading = read("overview", loadOverview, { every: EVERY, lasts: FRESH, version: writesDone() });
  // The list stays through an outage, so that a form is not lost. Its answers and pictures do not.
  const state = local("spots", () => ({ latest: null, form: null, job: null }));
  const { failure } = heartbeat();
  const overview = (state.latest = reading.value ?? state.latest);
  const silence = reading.value
    ? null
    : !reading.failure
      ? "Checking…"
      : reading.failure.isPassing
        ? "No connection"
        : "Unavailable";
  return [
    heading(
      "Spots",
      "Each watches one place, with its own classes.",
      overview?.jobs.length > 0 && jobChoice(overview, state),
    ),
    isNoSpot(failure) && h("p", { id: "no-spot", class: "notice", role: "alert" }, failure.message),
    reading.failure && !reading.failure.isPassing && notice(plain(reading.failure.message)),
    overview
      ? h("div", { id: "cameras", class: "cards wide" }, cameraCards(overview, state, silence))
      : h("p", { class: "loading" }, "Loading…"),
  ];
}

function jobChoice({ job, jobs }, state) {
  const choose = async (name) => {
    state.job = name;
    await deliver("PUT", "job", { body: { job: name || null } }).then(
      () => say(name ? `The job is ${quoted(name)}.` : "No job is chosen."),
      report,
    );
    state.job = null;
  };
  const options = [["", "No job"], ...jobs.map((name) => [name, name])];
  return h("label", { class: "inline" }, "Job", select(options, state.job ?? job ?? "", choose, { id: "job" }));
}

function cameraCards({ spots, cameras, jobs }, state, silence) {
  const homeless = spots.filter(({ camera }) => !cameras.has(camera));
  const cameraCard = ([camera, problem]) => {
    const own = spots.filter((spot) => spot.camera === camera);
    const form = state.form?.camera === camera ? state.form : null;
    const open = () => (state.form = { camera, mode: "state", draft: new RegionDraft(MIDDLE) });
    return h(
      "article",
      { class: form ? "card camera adding" : "card camera", key: camera },
      h(
        "header",
        { class: "heading" },
        h("h2", {}, `Camera ${camera}`),
        button("Add a spot", open, { "aria-label": `Add a spot on ${camera}`, disabled: Boolean(form) }),
      ),
      view(camera, silence ?? (problem && `This camera is unavailable: ${plain(problem)}`), own, form?.draft),
      form && spotForm(form, jobs, state),
      spotRows(own, silence),
    );
  };
  return [
    [...cameras].map(cameraCard),
    homeless.length > 0 && h("article", { class: "card" }, h("h2", {}, "No camera"), spotRows(homeless, silence)),
  ];
}

function view(camera, problem, own, draft) {
  const load = (signal) =>
    loadImage(address("cameras/picture", { camera, at: Date.now() }), `What ${camera} sees`, signal);
  const { value: image, failure } = problem ? {} : read(`camera ${camera}`, load, { every: EVERY, lasts: FRESH });
  if (!image) {
    return h(
      "div",
      { class: "overview" },
      h("p", { class: "no-picture" }, problem ?? (failure ? "No picture has come from this camera." : "Checking…")),
    );
  }
  const style = { "--aspect": image.naturalWidth / image.naturalHeight };
  return h(
    "div",
    { class: "overview", style },
    picture(image, { region: draft?.region, ondraw: draft?.drag }),
    own.map(box),
  );
}

/** The row has the same link for the keyboard and for screen readers. */
function box(spot) {
  const { name, region } = spot;
  const [text, tone] = answerOf(spot);
  const style = Object.fromEntries(Object.entries(region).map(([side, share]) => [side, `${100 * share}%`]));
  style["z-index"] = Math.round(1000 * (1 - region.width * region.height)); // A large box must not cover a small one.
  const look = `box${region.left + region.width / 2 > 0.5 ? " on-right" : ""}${region.top < 0.16 ? " at-top" : ""}`;
  const link = {
    key: name,
    href: linkTo(name, "#live"),
    class: look,
    style,
    "data-tone": tone,
    tabindex: -1,
    "aria-hidden": true,
    draggable: "false",
  };
  return h("a", link, h("span", { class: "tag" }, h("b", {}, name), ` ${text}`));
}

function spotRows(own, silence) {
  const spotRow = (spot) => {
    const { name, mode, jobs, examples, problem, configured } = spot;
    const [text, tone] = silence ? [silence, "silent"] : answerOf(spot);
    const details = problem
      ? plain(problem)
      : [mode, jobs.length > 0 && `job ${jobs.join(", ")}`, count(examples, "example")].filter(Boolean).join(" · ");
    return h(
      "li",
      { key: name, "data-tone": tone },
      h(
        "a",
        { href: linkTo(name, "#live") },
        h("b", {}, name),
        h("span", { class: "answer" }, text),
        h("span", { class: "hint" }, details),
      ),
      !configured &&
        button("Remove", () => remove(name), { "aria-label": `Remove ${name}`, disabled: isPending(`remove ${name}`) }),
    );
  };
  return h("ul", { class: "list" }, own.map(spotRow));
}

function answerOf({ problem, active, camera, mode, label, confidence, age }) {
  if (problem) return ["Unavailable", "failed"];
  if (!active) return ["Waiting for its job", "silent"];
  if (confidence === null) return [camera ? waitingIn(mode) : "No camera", "silent"];
  const since = age === null ? "" : `, ${ago(age)}`;
  return label === null ? [`Unknown${since}`, "unknown"] : [`${label} ${percent(confidence)}${since}`, "known"];
}

function remove(name) {
  const work = (write) => write("POST", "spots/remove", { body: { name } }).then(() => `Removed ${quoted(name)}.`);
  perform(`the removal of ${quoted(name)}`, work, { spot: DEFAULT_SPOT, tag: `remove ${name}` });
}

function spotForm(form, jobs, state) {
  const { camera, draft } = form;
  const onsubmit = (event) => {
    event.preventDefault();
    const { name, job } = Object.fromEntries(new FormData(event.target));
    const work = async (write) => {
      const added = await write("POST", "spots", {
        body: { name, camera, mode: form.mode, job: job.trim() || null, region: draft.region },
        isLong: true,
      });
      state.form = null;
      return added.examples
        ? `${quoted(added.name)} is back, with ${count(added.examples, "example")}.`
        : `Added ${quoted(added.name)}. Tap it to teach it.`;
    };
    perform(`the spot ${quoted(name)}`, work, { spot: DEFAULT_SPOT, tag: "add spot" });
  };
  const mounted = (node) => {
    node.focus({ preventScroll: true });
    node.parentNode.scrollIntoView();
  };
  const field = (title, props) => h("label", {}, title, h("input", { maxlength: 40, autocomplete: "off", ...props }));
  return h(
    "form",
    { class: "stack", "aria-label": "New spot", tabindex: -1, onsubmit, mounted },
    draft.fields("Drag over the place to watch, or type its sides."),
    h(
      "div",
      { class: "fields" },
      field("Name", { name: "name", required: true }),
      field("Job", { name: "job", list: "jobs", placeholder: "Optional" }),
      h(
        "label",
        {},
        "Mode",
        select(MODES, form.mode, (mode) => (form.mode = mode)),
      ),
    ),
    h(
      "datalist",
      { id: "jobs" },
      jobs.map((value) => h("option", { value })),
    ),
    row(
      h("button", { class: "primary", disabled: Boolean(draft.problem) || isPending("add spot") }, "Add spot"),
      button("Cancel", () => (state.form = null)),
    ),
  );
}
