// A picture that fits its box, with a region or a mark over it that a finger, the mouse or the keyboard can set.

import { h } from "../core/dom.js";
import { redraw } from "../core/state.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ARROW_STEP = 0.02;

const clamped = (share) => Math.min(1, Math.max(0, share));

let dragStart = null;

/**
 * `image` is loaded. `region` and `mark` are in its fractions. `onmark` gets a place that was tapped, or moved to with
 * the arrow keys. `ondraw` gets a box that is being dragged.
 */
export function picture(image, { region, mark, onmark, ondraw, ontap, label } = {}) {
  const { naturalWidth: width, naturalHeight: height } = image;

  /** Outside 0 to 1 on the margins beside the picture. */
  function pointOf({ currentTarget, clientX, clientY }) {
    const box = currentTarget.getBoundingClientRect();
    const scale = Math.min(box.width / width, box.height / height);
    const share = (offset, room, size) => 0.5 + (offset - room / 2) / (scale * size);
    return [share(clientX - box.left, box.width, width), share(clientY - box.top, box.height, height)];
  }

  function onclick(event) {
    const point = pointOf(event);
    if (point.every((share) => share === clamped(share))) (onmark ?? ontap)(point);
  }

  function onkeydown(event) {
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    onmark(mark ? mark.map((share, axis) => clamped(share + ARROW_STEP * ARROWS[event.key][axis])) : [0.5, 0.5]);
  }

  const drawing = ondraw && {
    key: "drawing",
    // Or Chrome takes a quick drag for a fling, and the next tap for stopping it.
    mounted: (node) => node.addEventListener("touchmove", (event) => event.preventDefault(), { passive: false }),
    onpointerdown(event) {
      dragStart = event.isPrimary ? pointOf(event).map(clamped) : null;
      event.currentTarget.setPointerCapture(event.pointerId);
    },
    onpointermove(event) {
      if (!dragStart || !event.buttons) return;
      ondraw(dragStart, pointOf(event).map(clamped));
      redraw();
    },
    onpointerup: () => (dragStart = null),
  };
  const marking = onmark && { tabindex: 0, role: "application", "aria-label": label, onkeydown };
  const kind = ondraw ? " drawing" : onmark || ontap ? " marking" : "";
  return h(
    "div",
    {
      class: `picture${kind}`,
      style: { "--aspect": width / height },
      onclick: (onmark || ontap) && onclick,
      ...marking,
      ...drawing,
    },
    image,
    h(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true },
      region && outline(region, width, height),
      mark && ring(mark, width, height),
    ),
  );
}

function outline(region, width, height) {
  if (region.width === 1 && region.height === 1) return null;
  const box = `M${region.left * width} ${region.top * height}h${region.width * width}v${region.height * height}h${-region.width * width}z`;
  return [h("path", { class: "shade", d: `M0 0h${width}v${height}H0z${box}` }), h("path", { class: "region", d: box })];
}

function ring([x, y], width, height) {
  const circle = { cx: x * width, cy: y * height, r: 0.045 * Math.max(width, height) };
  return [h("circle", { class: "halo", ...circle }), h("circle", { class: "mark", ...circle })];
}
