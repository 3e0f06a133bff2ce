// Puts a region on a picture as a box, and lets a finger, the mouse or the keyboard change it.

import { element } from "./dom.js";

const SIDES = ["left", "top", "width", "height"];

export const WHOLE = { left: 0, top: 0, width: 1, height: 1 };

export function place(box, region) {
  for (const side of SIDES) box.style[side] = `${100 * region[side]}%`;
}

/** Fills `numbers` with a field for each side. A drag sets them while `frame` has the class "drawing". */
export function regionEditor(frame, numbers, outline) {
  const inputs = SIDES.map((name, index) => element("input", { name, type: "number", required: true, ...(index < 2 ? { min: 0, max: 98 } : { min: 2, max: 100 }) }));
  numbers.replaceChildren(...SIDES.map((side, index) => element("label", {}, `${side[0].toUpperCase()}${side.slice(1)} `, inputs[index])));

  const proposed = () => Object.fromEntries(inputs.map(({ name, value }) => [name, value / 100]));

  function propose(region) {
    for (const input of inputs) input.value = Math.round(100 * region[input.name]);
    outline(region);
  }

  /** In whole per cent, so that the numbers in the form add up exactly. */
  function pointOf(event) {
    const box = frame.getBoundingClientRect();
    const share = (offset, size) => Math.round(100 * Math.min(1, Math.max(0, offset / size))) / 100;
    return [share(event.clientX - box.left, box.width), share(event.clientY - box.top, box.height)];
  }

  frame.onpointerdown = (down) => {
    if (!frame.classList.contains("drawing")) return;
    const [x0, y0] = pointOf(down);
    frame.setPointerCapture(down.pointerId);
    frame.onpointermove = (move) => {
      const [x, y] = pointOf(move);
      propose({ left: Math.min(x, x0), top: Math.min(y, y0), width: Math.abs(x - x0), height: Math.abs(y - y0) });
    };
  };
  frame.onlostpointercapture = () => (frame.onpointermove = null);
  numbers.oninput = () => outline(proposed());
  return { propose, proposed };
}
