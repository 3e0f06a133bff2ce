// The live view: the picture with its heat map, the decision, and the region.

import { isPending, perform } from "../core/actions.js";
import { address, getting, loadImage, sleep } from "../core/api.js";
import { h } from "../core/dom.js";
import { complain } from "../core/messages.js";
import { FRESH } from "../core/spot.js";
import { local, read, remembered } from "../core/state.js";
import { ago, count, driftOf, percent, plain, sittingOut, waitingIn } from "../core/words.js";
import { button, notice, row } from "../parts/elements.js";
import { icon } from "../parts/icons.js";
import { explain } from "../parts/inspect.js";
import { picture } from "../parts/picture.js";
import { RegionDraft, WHOLE } from "../parts/region.js";
import { classButtons, isHolding, newClassForm } from "./classes.js";
import { guide } from "./guide.js";

const FASTEST = 30;
const WHILE_HOLDING = 200;
const CAMERA_EVERY = 200;
const WAIT_SECONDS = 1;

const SUBJECTS = { parts: "part", visits: "visit" };

const showsHeat = remembered("heat", true);

/** The picture comes decoded and together with its id, so that a tap always names what is on the screen. */
async function loadLive(signal, before) {
  await before?.pause;
  const heat = showsHeat.value;
  const fresh = isHolding();
  const pause = sleep(fresh ? WHILE_HOLDING : FASTEST);
  const after = before?.heat === heat && !fresh ? before.revision : null;
  const now = await getting("live", { after, wait: WAIT_SECONDS, heat, fresh })(signal);
  let image = now.picture && before?.picture === now.picture ? before.image : null;
  if (now.picture && !image) {
    image = await loadImage(`data:image/jpeg;base64,${now.picture}`, "What was judged", signal);
  }
  return { ...now, heat, image, pause };
}

const cameraImage = () =>
  read("camera", (signal) => loadImage(address("camera", { at: Date.now() }), "What the camera sees", signal), {
    every: CAMERA_EVERY,
    lasts: FRESH,
  });

export function live() {
  const reading = read("live", loadLive, { every: 0, lasts: FRESH });
  const now = reading.value;
  const state = local("live choices", () => ({ draft: null, isAiming: false, recalled: null }));
  const fault = faultOf(reading);
  const decision = fault ? null : now.decision;
  const isPast = Boolean(decision) && now.is_past && state.recalled !== subjectOf(decision);
  const showsCamera = !decision || isPast || state.isAiming || Boolean(state.draft);
  const frame = showsCamera ? null : decision.frame;
  const age = decision && now.age !== null ? now.age + reading.age : null;
  return [
    h(
      "div",
      { class: "viewer" },
      h("div", { class: "stage" }, fault ? h("p", { class: "no-picture" }, fault.text) : stage(now, state, frame, age)),
      !state.draft && tools(fault ? null : now, state, frame),
    ),
    state.draft
      ? regionForm(state)
      : h(
          "div",
          { class: "controls" },
          verdictLine(fault, now, age, frame),
          classButtons(frame, frame ? now.shares : {}, frame && decision.label),
          newClassForm(),
          now?.idle &&
            notice("This spot decides nothing until its job is chosen. ", h("a", { href: "#spots" }, "Choose the job")),
          now && driftOf(now.drift) && h("div", { id: "drift" }, notice(driftOf(now.drift))),
          now && !now.idle && !now.problem && guide(now, frame),
        ),
  ];
}

const subjectOf = ({ frame }) => frame.split("-")[0];

function faultOf({ value, failure }) {
  if (failure) {
    return {
      title: failure.isPassing ? "No connection" : "Unavailable",
      text: `${plain(failure.message)} Trying again…`,
    };
  }
  if (!value) return { title: "Connecting", text: "Connecting…", isCalm: true };
  if (!value.camera) {
    return {
      title: "No camera",
      text: "This spot has no camera. It learns from pictures that you upload.",
      isCalm: true,
    };
  }
  return value.problem && { title: "Unavailable", text: plain(value.problem) };
}

function stage(now, { draft }, frame, age) {
  if (frame) {
    // A visit is shown by its most typical picture, which need not be the newest.
    const present =
      now.mode !== "visits" ? "Live" : now.visitors > 1 ? `Latest of ${count(now.visitors, "visitor")}` : "This visit";
    const badge = age === null ? present : `Last ${SUBJECTS[now.mode]} · ${ago(age)}`;
    return [
      picture(now.image, { region: now.is_crop ? null : now.region, ontap: (point) => explain(frame, point) }),
      h("span", { class: age === null ? "badge now" : "badge" }, badge),
    ];
  }
  const image = cameraImage().value;
  if (!image) return h("p", { class: "no-picture" }, "Waiting for the camera…");
  return [
    picture(image, { region: draft?.region ?? now.region, ondraw: draft?.drag }),
    h("span", { class: "badge now" }, "Camera"),
  ];
}

function tools(now, state, frame) {
  const tool = (name, text, onclick, props) => button([icon(name), text], onclick, { key: name, ...props });
  const subject = SUBJECTS[now?.mode];
  const swap = () =>
    Object.assign(state, frame ? { isAiming: true } : { isAiming: false, recalled: subjectOf(now.decision) });
  return h(
    "div",
    { class: "tools" },
    tool("why", "Why?", () => explain(frame), { id: "why", disabled: !frame }),
    tool("heat", "Heat", () => (showsHeat.value = !showsHeat.value), {
      "aria-pressed": showsHeat.value,
      title: "Show where a picture stands out",
    }),
    tool("region", "Region", () => (state.draft = new RegionDraft(now.region)), { disabled: !now }),
    subject && tool("live", frame ? "Camera" : `Last ${subject}`, swap, { disabled: !now.decision }),
  );
}

function verdictLine(fault, now, age, frame) {
  const line = (text, tone, ...details) =>
    h(
      "div",
      { class: "verdict" },
      h("output", { id: "decision", class: tone, title: text }, text),
      h("span", { id: "confidence" }, details.filter(Boolean).join(" · ")),
    );
  if (fault) return line(fault.title, fault.isCalm ? "calm" : "unsure");
  if (!now.decision) return line(now.idle ? "Waiting for its job" : waitingIn(now.mode), "calm");
  const { label, confidence } = now.decision;
  const tone = !frame || now.is_past ? "past" : label === null ? "unsure" : null;
  return line(label ?? "Unknown", tone, label !== null && percent(confidence), age !== null && ago(age));
}

function regionForm(state) {
  const { draft } = state;
  const isSaving = isPending("region");
  const save = async (write) => {
    const { sitting_out: out } = await write("PUT", "region", { body: draft.region, isLong: true });
    complain(sittingOut(out));
    state.draft = null;
    return "The region is saved.";
  };
  const onsubmit = (event) => {
    event.preventDefault();
    perform("the new region", save, { tag: "region" });
  };
  return h(
    "form",
    {
      class: "controls",
      key: "region",
      "aria-label": "Region",
      novalidate: true,
      tabindex: -1,
      onsubmit,
      mounted: (form) => form.focus({ preventScroll: true }),
    },
    draft.fields(
      isSaving ? "Looking at the stored pictures again…" : "Drag over the part that matters, or type its sides.",
    ),
    row(
      h("button", { class: "primary", disabled: isSaving || Boolean(draft.problem) }, "Save region"),
      button("Whole picture", () => draft.set(WHOLE), { disabled: isSaving }),
      button("Cancel", () => (state.draft = null), { disabled: isSaving }),
    ),
  );
}
