/**
 * Our side of the client rows, on `node:http`.
 * @module
 */

import { nodeTransport } from "@cognikit/core/koa";
import type { Connect } from "./client.ts";
import { connect as connectOn } from "./cognikit.ts";

/** Makes a client. */
export const connect: Connect = (format, baseUrl) =>
  connectOn(format, baseUrl, nodeTransport());
