/**
 * Puts a scripted model on a loopback port, for the demo and for tests.
 * @module
 */

import { once } from "node:events";
import {
  createServer,
  type IncomingMessage,
  type ServerResponse,
} from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { ScriptedModel } from "../../core/testing/mod.ts";

/** A scripted model that is listening. */
export interface ServedModel {
  /** Ends in `/v1`. Append the path of any format. */
  baseUrl: string;
  /** Stops listening and drops every connection. */
  close(): Promise<void>;
}

async function relay(
  model: Pick<ScriptedModel, "fetch">,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const line = new AbortController();
  response.on("close", () => line.abort());
  const reply = await model.fetch(
    `http://${request.headers.host}${request.url}`,
    {
      method: "POST",
      headers: request.headers as Record<string, string>,
      body: await text(request),
      signal: line.signal,
    },
  );
  response.writeHead(reply.status, Object.fromEntries(reply.headers));
  response.flushHeaders();
  for await (const bytes of reply.body!) {
    // Waiting for each write keeps back-pressure, and sends the text before a cut.
    await new Promise((written) => response.write(bytes, written));
  }
  response.end();
}

/** Serves `model`. A cut or network fault breaks the socket; a hang-up aborts `request.signal`. */
export async function serveModel(
  model: Pick<ScriptedModel, "fetch">,
): Promise<ServedModel> {
  const server = createServer((request, response) => {
    relay(model, request, response).catch(() => response.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  return {
    baseUrl: `http://127.0.0.1:${port}/v1`,
    close: () =>
      new Promise((closed) => {
        server.close(() => closed());
        server.closeAllConnections();
      }),
  };
}
