// How the camera, the buttons, the storage and the model are doing.

import { driftOf, sittingOut } from "./actions.js";
import { get, post } from "./api.js";
import { $, count, duration, element, percent, sleep } from "./dom.js";

const size = (bytes) => (bytes >= 1e9 ? `${(bytes / 1e9).toFixed(1)} GB` : `${(bytes / 1e6).toFixed(1)} MB`);
const time = (seconds) => (seconds === null ? "none yet" : `${(1000 * seconds).toFixed(1)} ms`);
const condition = (problem) => element("span", { className: problem ? "bad" : "good" }, problem ?? "OK");

function card(title, facts) {
  const rows = facts.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
  return element("article", { className: "card" }, element("h2", {}, title), element("dl", {}, ...rows));
}

function cards({ examples, backbone, provider, budget, sitting_out: out, fleet_devices: others, daemon: { devices, storage, timings, mode, uptime, drift } }) {
  const attached = Object.entries(devices).map(([name, problem]) => [name, condition(problem)]);
  return [
    card("Camera, buttons, outputs and broker", attached.length ? attached : [["None is set", ""]]),
    card("Storage", [
      ["Disk", condition(storage.problem)],
      ["Examples", examples.toLocaleString("en")],
      ["All count", condition(sittingOut(out))],
      ["Used", size(storage.used)],
      ["Free", size(storage.free)],
      ["Budget", budget ? size(budget) : "None"],
    ]),
    card("Drift", [
      ["Now", condition(driftOf(drift))],
      ["Unknown lately", percent(drift.unknown_rate)],
      ["Corrected lately", percent(drift.correction_rate)],
    ]),
    card("Timings", [["Looking at a frame", time(timings.inference)], ["Learning a label", time(timings.learning)]]),
    card("Daemon", [["Backbone", `${backbone} on ${provider}`], ["Mode", mode], ["Fleet", others ? count(others, "other device") : "None"], ["Running for", duration(uptime)]]),
  ];
}

export async function run(signal) {
  for (; !signal.aborted; await sleep(2000)) {
    const failed = (refusal) => [card("Daemon", [["Connection", condition(refusal.message)]])];
    $("health").replaceChildren(...(await get("status").then(cards, failed)));
  }
}

$("sign-out").onclick = () => post("signout").then(() => location.reload());
