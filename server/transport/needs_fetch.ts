/**
 * Spots the network settings that only `fetch` would honour.
 * @module
 */

import process from "node:process";

/** Mocks and tracers put a function of their own in its place. */
const FETCH_AT_LOAD = globalThis.fetch;

const PROXY_VARIABLES = [
  "https_proxy",
  "HTTPS_PROXY",
  "http_proxy",
  "HTTP_PROXY",
];

/** Where undici, and so Node's `fetch`, keeps its global dispatcher. */
const DISPATCHER_SLOTS = [
  Symbol.for("undici.globalDispatcher.2"),
  Symbol.for("undici.globalDispatcher.1"),
];

/** Whether `dispatcher` is more than the plain `Agent` that `fetch` makes for itself on first use. */
function isCustom(dispatcher: Record<PropertyKey, unknown>): boolean {
  if (dispatcher.constructor.name !== "Agent") return true;
  // `compose()` wraps `dispatch`; certificates and sockets are set by `connect`.
  if (dispatcher.dispatch !== dispatcher.constructor.prototype.dispatch) {
    return true;
  }
  const options = Object.getOwnPropertySymbols(dispatcher)
    .find(({ description }) => description === "options");
  return !!options && !!Object(dispatcher[options]).connect;
}

/** Only the forms that every runtime reads alike count; `fetch` judges the rest. */
function isExempt(hostname: string): boolean {
  const list = process.env.no_proxy ?? process.env.NO_PROXY ?? "";
  return list === "*" ||
    list.toLowerCase().split(/[\s,]+/).some((entry) =>
      entry.startsWith(".") ? hostname.endsWith(entry) : hostname === entry
    );
}

/** Whether a proxy, a global dispatcher or a replaced `fetch` may apply to requests for `hostname`. */
export function needsFetch(hostname: string): boolean {
  if (globalThis.fetch !== FETCH_AT_LOAD) return true;
  const dispatcher = DISPATCHER_SLOTS
    .map((slot) => Reflect.get(globalThis, slot)).find(Boolean);
  if (dispatcher && isCustom(dispatcher)) return true;
  return PROXY_VARIABLES.some((name) => process.env[name]) &&
    !isExempt(hostname);
}
