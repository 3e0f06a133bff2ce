// Calls the daemon, once. Every call has a time limit, since a device that has lost its power never answers.

export const DEFAULT_SPOT = "default";
export const askedSpot = new URLSearchParams(location.search).get("spot") || null;
export const chosenSpot = askedSpot ?? DEFAULT_SPOT;

const PASSING = [0, 408, 429, 502, 503, 504];

export class Refusal extends Error {
  /** The status is 0 if there was no answer. */
  constructor(status, message = "The device does not answer.") {
    super(message);
    this.status = status;
    /** Whether the same request may work in a moment. Nothing is known about its effect. */
    this.isPassing = PASSING.includes(status);
  }
}

/** The URL of a route, for the chosen spot unless `query` names another. Null and undefined values are left out. */
export function address(path, query = {}) {
  const given = Object.entries({ spot: askedSpot, ...query }).filter(([, value]) => value != null);
  return `/api/${path}?${new URLSearchParams(given)}`;
}

/** Resolves to the answer, its status and the steps of undo that it made. `body` is an ArrayBuffer, or goes as JSON. */
export async function call(method, path, { query, body, key, signal }) {
  const isJson = body !== undefined && !(body instanceof ArrayBuffer);
  const headers = { "X-Requested-With": "page" };
  if (isJson) headers["Content-Type"] = "application/json";
  if (key) headers["Idempotency-Key"] = key;
  let response;
  let text;
  try {
    response = await fetch(address(path, query), {
      method,
      signal,
      headers,
      body: isJson ? JSON.stringify(body) : body,
    });
    text = await response.text();
  } catch {
    throw new Refusal(0);
  }
  if (response.status === 401) location.reload();
  const answer = text && response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : null;
  if (!response.ok) throw new Refusal(response.status, answer?.error ?? "The device cannot do that now. Try again.");
  return { answer, status: response.status, steps: response.headers.get("Undo-Step")?.split(",") ?? [] };
}

/** A loader for `read`. */
export const getting = (path, query) => async (signal) => (await call("GET", path, { query, signal })).answer;

/** Runs `work` with a signal that aborts after so many milliseconds, or when `controller` does. */
export async function within(milliseconds, work, controller = new AbortController()) {
  const timer = setTimeout(() => controller.abort(), milliseconds);
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
  }
}

/** Resolves to an image that can be painted at once. */
export function loadImage(source, alt, signal) {
  const image = Object.assign(new Image(), { alt, draggable: false, src: source });
  return new Promise((resolve, reject) => {
    const fail = () => reject(new Refusal(0, "The picture has not come."));
    signal.addEventListener("abort", () => {
      image.removeAttribute("src");
      fail();
    });
    image.decode().then(() => resolve(image), fail);
  });
}

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
