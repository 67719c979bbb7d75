/**
 * Routes a server's upgrade requests by path, beside any other listeners.
 * @module
 */

import type { Buffer } from "node:buffer";
import { type IncomingMessage, type Server, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { failure } from "../../core/protocol/error.ts";

/** A listener for a server's `upgrade` event. */
export type UpgradeListener = (
  request: IncomingMessage,
  stream: Duplex,
  head: Buffer,
) => void;

// One listener serves all of our paths. With one each, every listener would
// leave an unknown path to the others, and its connection would hang.
const switchboards = new WeakMap<
  Server,
  { paths: Map<string, UpgradeListener>; route: UpgradeListener }
>();

/**
 * Sends the upgrades for `path` to `listener`.
 * @returns A function that stops doing so.
 */
export function onUpgrade(
  server: Server,
  path: string,
  listener: UpgradeListener,
): () => void {
  const { paths, route } = switchboards.get(server) ?? addSwitchboard(server);
  const name = normalize(path);
  if (paths.has(name)) {
    throw failure(
      "CONFIGURATION_ERROR",
      `setupWebSocket already serves ${path} on this server.`,
    );
  }
  if (paths.size === 0) server.on("upgrade", route);
  paths.set(name, listener);
  return () => {
    if (paths.get(name) === listener) paths.delete(name);
    if (paths.size === 0) server.off("upgrade", route);
  };
}

/** Answers an upgrade request in plain text, and hangs up. */
export function refuseUpgrade(
  stream: Duplex,
  status: number,
  text: string = STATUS_CODES[status]!,
): void {
  stream.on("error", () => {});
  stream.end(
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n` +
      "Connection: close\r\nContent-Type: text/plain\r\n" +
      `Content-Length: ${text.length}\r\n\r\n${text}`,
    () => stream.destroy(),
  );
}

function addSwitchboard(
  server: Server,
): NonNullable<ReturnType<typeof switchboards.get>> {
  const paths = new Map<string, UpgradeListener>();
  const route: UpgradeListener = (request, stream, head) => {
    const listener = paths.get(normalize(request.url!));
    if (listener) listener(request, stream, head);
    else if (server.listenerCount("upgrade") === 1) refuseUpgrade(stream, 404);
  };
  switchboards.set(server, { paths, route });
  return { paths, route };
}

/** Like the router, ignores a query, a trailing slash and letter case. */
function normalize(url: string): string {
  return url.split("?", 1)[0].replace(/\/$/, "").toLowerCase();
}
