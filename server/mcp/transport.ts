/**
 * The official SDK, loaded on demand, and its two transports.
 * @module
 */

import type * as Mcp from "@modelcontextprotocol/client";
import { importPeer } from "../../core/protocol/optional_peer.ts";
import { tooLarge } from "../../core/sse/parser.ts";
import type { McpHttpTarget, McpStdioTarget } from "./options.ts";

/** The SDK's exports. */
export type Sdk = typeof Mcp;

/** The JSON-RPC code that we give a request whose stream ended with no answer. */
export const STREAM_ENDED = -31_999;

const MAX_ANSWER_BYTES = 2 ** 27;

/** @throws {CogitatorError} `UNIMPLEMENTED` if the SDK is not installed. */
export function loadSdk(): Promise<Sdk> {
  return importPeer(
    "@modelcontextprotocol/client",
    () => import("@modelcontextprotocol/client"),
  );
}

/** Makes a transport that has not started. */
export async function transportTo(
  sdk: Sdk,
  target: McpStdioTarget | McpHttpTarget,
): Promise<Mcp.Transport> {
  if ("url" in target) return httpTransport(sdk, target);
  const { command, args, cwd } = target;
  const env: Record<string, string> = {};
  for (const [name, value] of Object.entries(target.env ?? {})) {
    if (value !== undefined) env[name] = value;
  }
  const stdio = await import("@modelcontextprotocol/client/stdio");
  return new stdio.StdioClientTransport({ command, args, cwd, env });
}

/** The SDK would read an endless answer whole. */
function bounded(response: Response): Response {
  if (!response.body) return response;
  let room = MAX_ANSWER_BYTES;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(read, controller) {
      if ((room -= read.length) >= 0) return controller.enqueue(read);
      throw tooLarge(`${MAX_ANSWER_BYTES} bytes`);
    },
  });
  return new Response(response.body.pipeThrough(counter), response);
}

function httpTransport(
  sdk: Sdk,
  { url, headers, fetch }: McpHttpTarget,
): Mcp.Transport {
  const transport = new sdk.StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers },
    fetch: async (url, init) =>
      bounded(await (fetch ?? globalThis.fetch)(url, init)),
  });
  // Left alone, the SDK waits out its timeout when a server dies in mid-answer.
  // It ignores this second answer to a request that has had its first.
  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    if (!sdk.isJSONRPCRequest(message)) return send(message, options);
    const error = { code: STREAM_ENDED, message: "The stream ended." };
    return send(message, {
      ...options,
      onRequestStreamEnd: () =>
        transport.onmessage?.({ jsonrpc: "2.0", id: message.id, error }),
    });
  };
  return transport;
}
