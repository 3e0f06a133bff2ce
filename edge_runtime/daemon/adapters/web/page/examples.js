// The stored examples of one class, a page at a time, so that 50,000 cost no more than 50.

import { redo, undo } from "./actions.js";
import { address, get, post } from "./api.js";
import { $, chooseClass, closer, confirmed, count, dialog, element, toast } from "./dom.js";

const PAGE = 96;

const selected = new Set();
let classes = new Map(), current = null, shown = [];
let pages = []; // For each page before this one, its last id.
let anchor = 0; // Where a shift-click selects from.

export async function run() {
  classes = new Map(Object.entries((await get("live")).classes));
  if (!classes.has(current)) choose(classes.keys().next().value ?? null);
  $("class-chips").replaceChildren(...[...classes].map(chip));
  const label = current;
  const found = label === null ? [] : await get("examples", { label, before: pages.at(-1), limit: PAGE + 1 });
  if (label !== current) return;
  if (!found.length && pages.pop()) return run();
  shown = found.slice(0, PAGE);
  const empty = element("p", { className: "hint" }, "There are no examples here yet. Teach some live, or upload pictures.");
  $("grid").replaceChildren(...(shown.length ? shown.map(tile) : [empty]));
  $("newer").disabled = !pages.length;
  $("older").disabled = found.length <= PAGE;
  $("pages").hidden = $("newer").disabled && $("older").disabled;
  $("place").textContent = `Page ${pages.length + 1} of ${Math.ceil(classes.get(current) / PAGE)}`;
  $("rename").disabled = $("remove").disabled = !shown.length;
  $("merge").disabled = !shown.length || !others().length;
  showSelection();
}

const others = () => [...classes.keys()].filter((name) => name !== current && classes.get(name));

function choose(name) {
  [current, pages] = [name, []];
  selected.clear();
}

function chip([name, examples]) {
  const onclick = async () => {
    choose(name);
    await run();
    $("class-chips").querySelector("[aria-pressed=true]")?.focus();
  };
  return element("button", { ariaPressed: name === current, onclick }, `${name} · ${examples.toLocaleString("en")}`);
}

function tile({ id, source, sits_out: sitsOut }, index) {
  const onclick = ({ shiftKey, target }) => {
    const ends = [index, shiftKey ? anchor : index];
    select(shown.slice(Math.min(...ends), Math.max(...ends) + 1), target.checked);
    anchor = index;
  };
  const picture = element("img", { src: address(`examples/${id}/picture`, { small: true }), alt: `Example ${id}`, loading: "lazy" });
  const note = sitsOut && element("span", { className: "unsure" }, "Sits out");
  return element("label", { title: source }, element("input", { type: "checkbox", onclick }), picture, note);
}

function select(examples, on) {
  for (const { id } of examples) on ? selected.add(id) : selected.delete(id);
  showSelection();
}

function showSelection() {
  $("grid").querySelectorAll("input").forEach((box, index) => (box.checked = selected.has(shown[index].id)));
  $("selection").hidden = !shown.length;
  $("select-all").checked = shown.every(({ id }) => selected.has(id));
  $("selected").textContent = selected.size ? `${selected.size} selected` : "Select all";
  $("relabel").disabled = $("forget").disabled = !selected.size;
}

async function edit(path, body, report, next = current) {
  const answer = await post(path, body);
  toast(report);
  next === current ? selected.clear() : choose(next);
  await run();
  return answer;
}

$("select-all").onclick = ({ target }) => select(shown, target.checked);
$("older").onclick = () => pages.push(shown.at(-1).id) && run();
$("newer").onclick = () => pages.pop() && run();
$("undo-edit").onclick = () => undo().then(run);
$("redo-edit").onclick = () => redo().then(run);

$("relabel").onclick = async () => {
  const what = count(selected.size, "example");
  const label = await chooseClass(`Move ${what} to`, others(), "New class");
  if (label) await edit("examples/relabel", { label, ids: [...selected] }, `Moved ${what} to ${label}.`);
};
$("forget").onclick = async () => {
  const what = count(selected.size, "example"), warning = "The pictures are erased for good. Undo cannot bring them back.";
  if (!(await confirmed(`Forget ${what}?`, warning, "Erase"))) return;
  const { unreached } = await edit("examples/forget", { ids: [...selected] }, `Erased ${what}.`);
  if (unreached.length) await dialog("A copy may remain in", ...unreached.map((place) => element("p", {}, place)), closer("Close"));
};
$("rename").onclick = async () => {
  const to = await chooseClass(`Rename ${current}`, [], "New name");
  if (to) await edit("classes/rename", { name: current, to }, `Renamed to ${to}.`, to);
};
$("merge").onclick = async () => {
  const to = await chooseClass(`Merge ${current} into`, others());
  if (to) await edit("classes/merge", { name: current, to }, `Merged into ${to}.`, to);
};
$("remove").onclick = () => edit("classes/remove", { name: current }, `Removed ${current}. Undo brings it back.`, null);

$("upload").onclick = () => $("files").click();
$("files").onchange = async ({ target }) => {
  const files = [...target.files], failures = [];
  target.value = "";
  const label = files.length && (await chooseClass(`Teach ${count(files.length, "picture")} as`, [...classes.keys()], "New class"));
  if (!label) return;
  let command;
  for (const [index, file] of files.entries()) {
    toast(`Teaching ${index + 1} of ${files.length}…`);
    try {
      ({ command } = await post("examples", file, { label, source: file.name, command }));
    } catch (refusal) {
      failures.push(`${file.name}: ${refusal.message}`);
    }
  }
  const summary = `Taught ${files.length - failures.length} of ${count(files.length, "picture")}.`;
  toast([summary, ...failures.slice(0, 5)].join("\n"), failures.length > 0);
  choose(label);
  await run();
};
