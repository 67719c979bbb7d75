/**
 * Spots the settings that only `fetch` would honour.
 * @module
 */

import process from "node:process";

const PROXY_VARIABLES = [
  "HTTPS_PROXY",
  "https_proxy",
  "HTTP_PROXY",
  "http_proxy",
];
const DISPATCHER = Symbol.for("undici.globalDispatcher.1");

/** Whether a proxy or a global dispatcher is configured. */
export function needsFetch(): boolean {
  const dispatcher = Reflect.get(globalThis, DISPATCHER);
  return (dispatcher && dispatcher.constructor.name !== "Agent") ||
    PROXY_VARIABLES.some((name) => process.env[name]);
}
