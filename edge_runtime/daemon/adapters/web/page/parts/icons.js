// Line drawings on a grid of 24.

import { h } from "../core/dom.js";

const PATHS = {
  logo: "M4 9V6a2 2 0 0 1 2-2h3M15 4h3a2 2 0 0 1 2 2v3M20 15v3a2 2 0 0 1-2 2h-3M9 20H6a2 2 0 0 1-2-2v-3M8.5 12.5l2.5 2.5 4.5-5.5",
  spots: "M4 4h7v7H4zM14 4h6v4h-6zM14 11h6v9h-6zM4 14h7v6H4z",
  live: "M3 7h12v10H3zM15 11l6-3v8l-6-3",
  recent: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l3 2",
  review: "M4 13l3-8h10l3 8v6H4zM4 13h5l1 2h4l1-2h5",
  examples: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 5M15.5 9h.01",
  ready: "M4 4v16h16M8 15l4-5 3 2 5-6",
  health: "M3 12h4l2.5-6 5 12 2.5-6h4",
  undo: "M8 5L4 9l4 4M4 9h10a5 5 0 0 1 0 10h-4",
  redo: "M16 5l4 4-4 4M20 9H10a5 5 0 0 0 0 10h4",
  why: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l4 4",
  heat: "M12 3c1 4 6 6 6 11a6 6 0 0 1-12 0c0-2 1-3 2-4 1 2 2 2 2 2 0-3 0-6 2-9z",
  region: "M7 3v14h14M3 7h14v14",
  enlarge: "M14 5h5v5M10 19H5v-5M19 5l-5 5M5 19l5-5",
  upload: "M12 15V4M8 8l4-4 4 4M4 15v5h16v-5",
  close: "M6 6l12 12M18 6L6 18",
};

export const icon = (name) =>
  h("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: PATHS[name] }));
