// Numbers, times and the daemon's reports as people read them.

export const number = (value) => value.toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const count = (value, thing) => `${number(value)} ${thing}${value === 1 ? "" : "s"}`;
export const quoted = (name) => `“${name}”`;
export const size = (bytes) => (bytes >= 1e9 ? `${(bytes / 1e9).toFixed(1)} GB` : `${(bytes / 1e6).toFixed(1)} MB`);
export const capitalised = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}`;

export function duration(seconds) {
  const units = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
    [1, "s"],
  ];
  const [length, unit] = units.find(([length]) => seconds >= length) ?? units.at(-1);
  return `${Math.floor(seconds / length)} ${unit}`;
}

export const ago = (seconds) => `${duration(seconds)} ago`;

/** Without the numbers that the operating system gives its errors. */
export const plain = (problem) => problem.replace(/\[(Errno -?\d+|SSL: \w+)\] ?| \(_ssl\.c:\d+\)/g, "");

/** What a spot that has no decision is doing. */
export const waitingIn = (mode) => ({ parts: "Waiting for a part", visits: "Waiting for a visit" })[mode] ?? "Starting";

/** The examples that do not count for want of detail in their pictures, or null. */
export function sittingOut(counts) {
  const total = Object.values(counts).reduce((a, b) => a + b, 0);
  const classes = Object.keys(counts).join(", ");
  return total
    ? `${count(total, "example")} of ${classes} sit out: their stored pictures have too little detail for this region.`
    : null;
}

/** What has drifted and what to do, or null. */
export function driftOf({ input, corrections }) {
  if (input) {
    return "The pictures have changed. If the light or the camera has, teach some of the new ones under Review.";
  }
  return corrections
    ? "It is being corrected more often than before. If old labels have gone stale, set a window."
    : null;
}
