// The stored examples of one class, a page at a time, so that 50,000 cost no more than 50.

import { perform } from "../core/actions.js";
import { h } from "../core/dom.js";
import { classRows, current } from "../core/spot.js";
import { local } from "../core/state.js";
import { count, number, quoted } from "../core/words.js";
import { askName, chooseClass, confirmed } from "../parts/dialogs.js";
import { blank, button, exampleImage, heading, hint, iconButton, loaded, name, row } from "../parts/elements.js";
import { showHistory } from "../parts/history.js";
import { icon } from "../parts/icons.js";
import { enlarge } from "../parts/inspect.js";
import { forget, relabel } from "../parts/labels.js";
import { filePicker, upload, uploadPanels } from "../parts/uploads.js";

const PAGE = 96;
const MOST_AT_ONCE = 50_000;

export function examples() {
  const state = local("examples", () => ({ wanted: null, shown: null }));
  const rows = classRows();
  const take = async (files) => (state.wanted = (await upload(files)) ?? state.wanted);
  return [
    heading(
      "Examples",
      "All that it has been taught.",
      button("History", showHistory),
      filePicker([icon("upload"), "Upload"], take, { id: "files", multiple: true, class: "button primary" }),
    ),
    uploadPanels(),
    loaded(rows, (all) => {
      const classes = all.filter((each) => each.stored || each.is_editable);
      const chosen =
        classes.find((each) => each.name === state.wanted) ??
        classes.find((each) => each.name === state.shown) ??
        classes[0];
      if (!chosen) {
        return blank(
          "examples",
          "No examples yet",
          "Teach some in the live view, or upload pictures of one class at a time.",
        );
      }
      state.shown = chosen.name;
      const chip = (each) =>
        button(
          [name(each.name), h("span", { class: "count" }, ` ${number(each.stored)}`)],
          () => (state.wanted = each.name),
          { key: each.name, "aria-pressed": each === chosen },
        );
      return [
        h("div", { id: "class-chips", role: "group", "aria-label": "Classes" }, classes.map(chip)),
        classTools(chosen, classes, state),
        pages(chosen),
      ];
    }),
  ];
}

function classTools({ name: label, stored, examples: all, counting, is_editable: isEditable }, classes, state) {
  const edit = (title, path, to, news) =>
    perform(`the ${title} of ${quoted(label)}`, async (write) => {
      await write("POST", `classes/${path}`, { body: { name: label, to } });
      state.wanted = to;
      return news;
    });
  const rename = async () => {
    const to = await askName(`Rename ${quoted(label)}`, "New name");
    if (to) await edit("renaming", "rename", to, `Renamed to ${quoted(to)}.`);
  };
  const merge = async () => {
    const choice = await chooseClass(`Merge ${quoted(label)} into`, {
      except: label,
      mayBeNew: false,
      isOffered: (each) => each.stored || each.is_editable,
    });
    if (choice) await edit("merge", "merge", choice.label, `Merged into ${quoted(choice.label)}.`);
  };
  const remove = async () => {
    const effect = h("p", {}, `It has ${count(stored, "example")}, which stop counting. Undo brings the class back.`);
    if (await confirmed(`Remove ${quoted(label)}?`, "Remove", effect)) {
      await edit("removal", "remove", undefined, `Removed ${quoted(label)}.`);
    }
  };
  const disabled = !isEditable;
  return [
    h(
      "div",
      { class: "row compact" },
      button("Rename", rename, { disabled }),
      button("Merge", merge, { disabled: disabled || classes.length < 2 }),
      button("Remove class", remove, { disabled }),
    ),
    (all !== stored || counting !== all) &&
      h(
        "p",
        { id: "counting", class: "hint" },
        `${number(stored)} stored here`,
        all > stored && `, ${number(all - stored)} on other devices`,
        `. ${number(counting)} in use`,
        counting < all && ": the others are outside the window, or sit out",
        ".",
      ),
  ];
}

function pages({ name: label, stored }) {
  const ends = local(`pages of ${label}`, () => []); // For each page before this one, its last id.
  return loaded(current("examples", { label, before: ends.at(-1), limit: PAGE + 1 }), (found) => {
    if (!found.length && !ends.pop()) {
      return hint("There are no examples of this class yet. Teach some live, or upload pictures.");
    }
    const shown = found.slice(0, PAGE);
    const hasOlder = found.length > PAGE;
    const selection = selectionOf(label, ends, shown);
    const total = hasOlder ? Math.max(Math.ceil(stored / PAGE), ends.length + 2) : ends.length + 1;
    const marks = current("marks").value ?? {};
    return [
      selectionBar(label, stored, selection),
      h(
        "div",
        { id: "grid", class: "tiles" },
        shown.map((each, place) => tile(each, place, selection, each.id in marks)),
      ),
      total > 1 &&
        h(
          "div",
          { class: "row centred" },
          button("Newer", () => ends.pop(), { disabled: !ends.length }),
          h("span", { id: "place", class: "hint" }, `Page ${ends.length + 1} of ${total}`),
          button("Older", () => ends.push(shown.at(-1).id), { disabled: !hasOlder }),
        ),
    ];
  });
}

/**
 * The ticks of one page, which end with it and with the view. Only an example that is shown can be selected, unless
 * the person has selected all, which means those that the class had then and still has.
 */
function selectionOf(label, ends, shown) {
  const state = local(`ticks of ${label} ${ends}`, () => ({
    ticked: new Set(),
    anchor: 0,
    wantsAll: false,
    isWhole: false,
  }));
  const whole = (state.wantsAll || state.isWhole) && current("examples/ids", { label }).value;
  if (state.wantsAll && whole) Object.assign(state, { ticked: new Set(whole), wantsAll: false, isWhole: true });
  const possible = state.isWhole && whole ? whole : shown.map(({ id }) => id);
  const ids = possible.filter((id) => state.ticked.has(id));
  state.ticked = new Set(ids);
  return { state, shown, ids };
}

function selectionBar(label, stored, { state, shown, ids }) {
  const checked = state.wantsAll || (ids.length > 0 && ids.length >= stored);
  const unseen = ids.length - shown.filter(({ id }) => state.ticked.has(id)).length;
  const onclick = ({ target }) => Object.assign(state, { ticked: new Set(), wantsAll: target.checked, isWhole: false });
  const move = async () => {
    const choice = await chooseClass(`Move ${count(ids.length, "example")} to`, { except: label });
    if (choice) await relabel(ids, choice.label);
  };
  const disabled = !ids.length || ids.length > MOST_AT_ONCE;
  const words = ids.length
    ? [`${number(ids.length)} selected`, unseen > 0 && `, ${number(unseen)} on other pages`]
    : `Select all ${number(stored)}`;
  return h(
    "div",
    { id: "selection" },
    h(
      "label",
      {},
      h("input", { id: "select-all", type: "checkbox", checked, onclick }),
      h(
        "span",
        { id: "selected" },
        words,
        ids.length > MOST_AT_ONCE && `. The most at once is ${number(MOST_AT_ONCE)}.`,
      ),
    ),
    row(
      button("Relabel", move, { disabled }),
      button("Forget", () => forget(ids, label), { class: "danger", disabled }),
    ),
  );
}

function tile({ id, label, source, sits_out: sitsOut }, place, { state, shown }, isMarked) {
  const onclick = ({ shiftKey, target }) => {
    const ends = [place, shiftKey ? state.anchor : place];
    for (const each of shown.slice(Math.min(...ends), Math.max(...ends) + 1)) {
      state.ticked[target.checked ? "add" : "delete"](each.id);
    }
    state.anchor = place;
  };
  return h(
    "div",
    { class: "thumb", key: id },
    h(
      "label",
      { class: "tile", title: source },
      exampleImage(id),
      h("input", { type: "checkbox", checked: state.ticked.has(id), onclick }),
    ),
    iconButton("enlarge", `Enlarge example ${id}`, () => enlarge(id, label), { class: "corner" }),
    (sitsOut || isMarked) && h("span", { class: "badge low" }, sitsOut ? "Sits out" : "Marked"),
  );
}
