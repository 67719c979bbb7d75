/**
 * Serves on loopback.
 * @module
 */

import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";

/** Listens on a free port. @returns The server's origin. */
export async function listen(server: Server): Promise<string> {
  // A contender waits out the others' turns, and should keep its connections.
  server.keepAliveTimeout = 600_000;
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
