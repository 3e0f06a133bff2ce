// Calls the daemon.

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** `body` is a Blob or goes as JSON. Query values that are null or undefined are left out. */
export async function call(method, path, { query = {}, body, signal } = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(`/api/${path}?${new URLSearchParams(given)}`, {
    method,
    signal,
    headers: { "X-Requested-With": "page", ...(isJson && { "Content-Type": "application/json" }) },
    body: isJson ? JSON.stringify(body) : body,
  }).catch(() => {
    throw new Refusal(0, "The device does not answer.");
  });
  if (response.status === 401) location.reload();
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw new Refusal(response.status, answer?.error ?? "The device is busy. Try again.");
  return answer;
}

export const get = (path, query) => call("GET", path, { query });
export const post = (path, body, query) => call("POST", path, { body, query });
