// How the camera, the buttons, the storage and the model are doing.

import { getting } from "../core/api.js";
import { h } from "../core/dom.js";
import { report } from "../core/messages.js";
import { FRESH } from "../core/spot.js";
import { read } from "../core/state.js";
import { capitalised, count, driftOf, duration, number, percent, plain, sittingOut, size } from "../core/words.js";
import { deliver } from "../core/writes.js";
import { button, card, heading } from "../parts/elements.js";

const time = (seconds) => (seconds === null ? "none yet" : `${(1000 * seconds).toFixed(1)} ms`);
const condition = (problem) =>
  h("span", { class: problem ? "condition bad" : "condition good" }, problem ? capitalised(plain(problem)) : "OK");
const facts = (title, rows) =>
  card(
    title,
    h(
      "dl",
      {},
      rows.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
    ),
  );

export function health() {
  const { value, failure } = read("health", getting("status", { readiness: false }), { every: 1000, lasts: FRESH });
  const signOut = () => deliver("POST", "signout").then(() => location.reload(), report);
  return [
    heading("Health", "The device, as of this moment.", button("Sign out", signOut)),
    h(
      "div",
      { id: "health", class: "cards wide" },
      value && cards(value),
      failure && facts("Daemon", [["Connection", condition(failure.message)]]),
    ),
    !value && !failure && h("p", { class: "loading" }, "Loading…"),
  ];
}

function cards({
  examples,
  backbone,
  provider,
  budget,
  stored_bytes: stored,
  sitting_out: out,
  fleet_devices: others,
  daemon,
}) {
  const { devices, storage, timings, mode, uptime, drift } = daemon;
  const attached = Object.entries(devices).map(([name, problem]) => [name, condition(problem)]);
  return [
    facts("Camera, buttons, outputs and broker", attached.length ? attached : [["None is set", ""]]),
    facts("Drift", [
      ["Now", condition(driftOf(drift))],
      ["Unknown lately", percent(drift.unknown_rate)],
      ["Corrected lately", percent(drift.correction_rate)],
    ]),
    facts("Storage", [
      ["Disk", condition(storage.problem)],
      ["Examples", number(examples)],
      ["All usable", condition(sittingOut(out))],
      ["Budget", budget ? `${size(stored)} of ${size(budget)} used` : `None set, ${size(stored)} used`],
      ["With checkpoint and backups", size(storage.used)],
      ["Free on the disk", size(storage.free)],
    ]),
    facts("Daemon", [
      ["Backbone", `${backbone} on ${provider}`],
      ["Mode", mode],
      ["Looking at a frame", time(timings.inference)],
      ["Learning a label", time(timings.learning)],
      ["Fleet", others ? count(others, "other device") : "None"],
      ["Running for", duration(uptime)],
    ]),
  ];
}
