// The queue of uploads. It goes on in every view and through outages, and each result stays until it is closed.

import { isPending, perform } from "../core/actions.js";
import { Refusal, chosenSpot } from "../core/api.js";
import { h } from "../core/dom.js";
import { standing } from "../core/spot.js";
import { redraw, remembered } from "../core/state.js";
import { count, number, quoted } from "../core/words.js";
import { isRetrying, warnOfLeaving } from "../core/writes.js";
import { chooseClass } from "./dialogs.js";
import { button, hint, row } from "./elements.js";
import { relabel } from "./labels.js";

const MOST_BYTES = 32_000_000;
const MOST_FILES = 50_000;

// An upload is its `label` and its `items`. An item's `outcome` is waiting, taught, known, elsewhere or failed.
const uploads = remembered(`uploads ${chosenSpot}`, []).value;
const files = new WeakMap(); // An item → its file, which does not outlive a reload.
const running = new Map(); // An upload → whether it was asked to stop.
let queue = Promise.resolve();

warnOfLeaving(() => running.size > 0);

const itemsOf = (upload, outcome) => upload.items.filter((item) => item.outcome === outcome);

/** A button that lets the person pick pictures. `take` gets the files. */
export function filePicker(content, take, { id, multiple = false, ...props }) {
  const onchange = ({ target }) => {
    const picked = [...target.files];
    target.value = "";
    if (picked.length) take(picked);
  };
  return h(
    "label",
    { class: "button", ...props },
    content,
    h("input", { id, type: "file", accept: "image/*,.heic,.heif", multiple, onchange }),
  );
}

/** Resolves to a file's bytes. They are read first, or a file that cannot be read would pass for a lost connection. */
export async function bytesOf(file) {
  if (file.size > MOST_BYTES) throw new Refusal(413, `It is larger than ${MOST_BYTES / 1e6} MB. Send a smaller copy.`);
  return file
    .arrayBuffer()
    .catch(() => Promise.reject(new Refusal(400, "The browser cannot read it. Choose it again.")));
}

/** Asks for the class, and resolves to its name once the upload has begun. */
export async function upload(picked) {
  const choice = await chooseClass(`Teach ${count(picked.length, "picture")} as`);
  if (!choice) return null;
  const items = picked.slice(0, MOST_FILES).map((file) => {
    const item = { name: file.name, outcome: "waiting" };
    files.set(item, file);
    return item;
  });
  const added = { id: Date.now(), label: choice.label, items, beyondLimit: picked.length - items.length };
  uploads.unshift(added);
  begin(added);
  return choice.label;
}

function begin(upload) {
  running.set(upload, false);
  const turn = queue;
  const work = async (write) => {
    try {
      await turn;
      await send(upload, write);
      return `The upload as ${quoted(upload.label)} has ended. Its result is under Examples.`;
    } finally {
      running.delete(upload);
    }
  };
  queue = perform(`the upload as ${quoted(upload.label)}`, work, {
    stop: () => running.has(upload) && running.set(upload, true),
  });
}

async function send(upload, write) {
  let command;
  for (const item of itemsOf(upload, "waiting")) {
    if (running.get(upload)) return;
    try {
      const query = { label: upload.label, source: [...item.name].slice(0, 255).join(""), command, move: false };
      const stored = await write("POST", "examples", { query, body: await bytesOf(files.get(item)), isLong: true });
      const outcome =
        stored.label !== upload.label ? "elsewhere" : stored.previous === stored.label ? "known" : "taught";
      Object.assign(item, {
        outcome,
        id: stored.id,
        note: outcome === "elsewhere" && `It is in ${quoted(stored.label)}.`,
      });
      command = stored.command;
    } catch (refusal) {
      if (![400, 413].includes(refusal.status)) throw refusal; // The next would fail too. They wait for Resume.
      Object.assign(item, { outcome: "failed", note: refusal.message });
    }
    redraw();
  }
}

/** How far the running upload is, or null. */
export function uploadProgress() {
  const [upload] = running.keys();
  return upload
    ? `Uploading ${number(upload.items.length - itemsOf(upload, "waiting").length)} of ${number(upload.items.length)}…`
    : null;
}

export const uploadPanels = () => uploads.map(panel);

function panel(upload) {
  const [waiting, known, elsewhere, failed] = ["waiting", "known", "elsewhere", "failed"].map((outcome) =>
    itemsOf(upload, outcome),
  );
  const total = upload.items.length;
  const isRunning = running.has(upload);
  const unsent = [...waiting, ...failed].filter((item) => files.has(item));
  const resume = () => {
    for (const item of unsent) item.outcome = "waiting";
    begin(upload);
  };
  return h(
    "article",
    { class: "card upload", key: upload.id },
    isRunning ? progress(upload, total - waiting.length) : result(upload),
    known.length > 0 && hint(`${number(known.length)} ${known.length === 1 ? "was" : "were"} in this class already.`),
    !isRunning &&
      waiting.length > 0 &&
      hint(
        `${number(waiting.length)} not sent.`,
        !files.has(waiting[0]) && " Choose them again: those that are here already are passed over.",
      ),
    upload.beyondLimit > 0 &&
      hint(`${number(upload.beyondLimit)} more were left out, since one upload takes ${number(MOST_FILES)}.`),
    !isRunning && inOtherClasses(upload, elsewhere),
    named(failed, `${number(failed.length)} could not be used:`),
    isRunning
      ? row(
          button(running.get(upload) ? "Stopping…" : "Cancel", () => running.set(upload, true), {
            key: "cancel",
            disabled: running.get(upload),
          }),
        )
      : row(
          unsent.length > 0 && button(waiting.length ? "Resume" : "Try again", resume),
          button("Close", () => uploads.splice(uploads.indexOf(upload), 1)),
        ),
  );
}

function progress({ label, items }, sent) {
  return [
    h("h2", {}, `Uploading as ${quoted(label)}: ${number(sent)} of ${number(items.length)}`),
    h("progress", { max: items.length, value: sent }),
    isRetrying() && hint("The device does not answer. The upload goes on when it does."),
  ];
}

/** It counts what is stored now, so it stays true through an undo by anyone. */
function result(upload) {
  const ids = itemsOf(upload, "taught").map(({ id }) => id);
  const now = standing(`upload ${upload.id}`, { examples: ids });
  const gone = ids.filter((id) => now.ofExample(id) === null).length;
  const isCounted = ids.every((id) => now.ofExample(id) !== undefined);
  const taught = `Taught ${number(ids.length - gone)} of ${count(upload.items.length, "picture")} as ${quoted(upload.label)}`;
  return [h("h2", {}, isCounted ? taught : "Counting…"), gone > 0 && hint(`${number(gone)} taken back since.`)];
}

function inOtherClasses(upload, items) {
  if (!items.length) return null;
  const now = standing(`elsewhere ${upload.id}`, { examples: items.map(({ id }) => id) });
  const left = items.filter(({ id }) => ![null, upload.label].includes(now.ofExample(id)));
  const move = () => relabel([...new Set(left.map(({ id }) => id))], upload.label, upload.id);
  return (
    left.length > 0 && [
      named(left, `${number(left.length)} ${left.length === 1 ? "is" : "are"} in another class, and stayed there:`),
      row(
        button(`Move ${left.length === 1 ? "it" : "them"} here`, move, {
          disabled: isPending(upload.id, now.isBehind),
        }),
      ),
    ]
  );
}

function named(items, title) {
  const lines = items.map(({ name, note }) => h("li", {}, h("b", {}, name), ` ${note}`));
  return items.length > 0 && [h("p", { class: "unsure" }, title), h("ul", { class: "files", tabindex: 0 }, lines)];
}
