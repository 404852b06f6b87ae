// The HTTP client of the service.

import { getElement } from "./dom.js";

const TOKEN_STORAGE_KEY = "graphrec-token";
const DEFAULT_TIMEOUT_MS = 60_000;
let pendingSignIn = null;

/** `path` is a list of segments, so that an id is always encoded as one. */
export function get(path, query = {}, timeoutMs = undefined) {
  const parameters = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value === "" ? [] : [[name, value]])),
  );
  return sendRequest("GET", path, `?${new URLSearchParams(parameters)}`, undefined, timeoutMs);
}

/** Returns the entry with `id` in one of `user`'s collections, or undefined if there is none. */
export async function findEntry(user, collection, id) {
  // The service lists an exact match first.
  const [entry] = await get(["users", user, collection], { q: id, n: 1 });
  return (entry?.item ?? entry?.user) === id ? entry : undefined;
}

export const put = (path, body = {}) => sendRequest("PUT", path, "", JSON.stringify(body));

export const remove = (path) => sendRequest("DELETE", path, "");

/** Wraps `load` so that only its latest call settles, which discards stale responses. */
export function keepLatestCall(load) {
  let latestCallId = 0;
  return (...parameters) => {
    const callId = ++latestCallId;
    const promise = load(...parameters);
    const settle = () => (callId === latestCallId ? promise : new Promise(() => {}));
    return promise.then(settle, settle);
  };
}

async function sendRequest(method, path, query, body, timeoutMs = DEFAULT_TIMEOUT_MS) {
  if (path.some((segment) => segment === "." || segment === "..")) {
    throw new Error("A browser cannot put the id . or .. in a path. Use the command line for it.");
  }
  const token = sessionStorage.getItem(TOKEN_STORAGE_KEY);
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const url = path.map(encodeURIComponent).join("/") + query;
  const signal = AbortSignal.timeout(timeoutMs);
  const response = await fetch(url, { method, headers, body, signal }).catch(() => {
    throw new Error("The service is not responding. Is `graphrec serve` still running?");
  });
  if (response.status === 401) {
    await (pendingSignIn ??= promptForToken(token !== null));
    return sendRequest(method, path, query, body, timeoutMs);
  }
  if (response.ok) return response.json();
  // A proxy's error page is not JSON.
  const problem = await response.json().catch(() => ({}));
  const error = new Error(problem.detail ?? `The service responded with ${response.status}.`);
  throw Object.assign(error, { status: response.status });
}

async function promptForToken(wasRejected) {
  const dialog = getElement("sign-in");
  const input = dialog.querySelector("input");
  dialog.querySelector(".error").hidden = !wasRejected;
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (input.validity.valid) sessionStorage.setItem(TOKEN_STORAGE_KEY, input.value);
  input.value = "";
  pendingSignIn = null;
}
