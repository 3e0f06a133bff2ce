// Calls the daemon.

export const DEFAULT_SPOT = "default";
export const askedSpot = new URLSearchParams(location.search).get("spot") || null;
export const chosenSpot = askedSpot ?? DEFAULT_SPOT;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The URL of a route, for the chosen spot unless `query` names another. Null and undefined values are left out. */
export function address(path, query = {}) {
  const given = Object.entries({ spot: askedSpot, ...query }).filter(([, value]) => value != null);
  return `/api/${path}?${new URLSearchParams(given)}`;
}

/** Adds a time limit to `signal`. A device that lost its power never answers, and its last decision must not stay up. */
export const patience = (signal) => AbortSignal.any([AbortSignal.timeout(6000), signal].filter(Boolean));

/** `body` is a Blob or goes as JSON. */
export async function call(method, path, { query = {}, body, signal } = {}) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(address(path, query), {
    method,
    signal,
    headers: { "X-Requested-With": "page", ...(isJson && { "Content-Type": "application/json" }) },
    body: isJson ? JSON.stringify(body) : body,
  }).catch(() => {
    throw new Refusal(0, "The device does not answer.");
  });
  if (response.status === 401) location.reload();
  const answer = await response.json().catch(() => null);
  if (signal?.aborted) throw new Refusal(0, "The device does not answer.");
  if (!response.ok) throw new Refusal(response.status, answer?.error ?? "The device is busy. Try again.");
  return answer;
}

export const get = (path, query) => call("GET", path, { query });
export const post = (path, body, query) => call("POST", path, { body, query });
