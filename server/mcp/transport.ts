/**
 * The official SDK, loaded on demand, and its two transports.
 * @module
 */

import type * as Mcp from "@modelcontextprotocol/client";
import { importPeer } from "../../core/protocol/optional_peer.ts";
import { parseJson } from "../../core/providers/wire.ts";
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
function bounded(response: Response, onCut: () => void): Response {
  const { body, status, headers } = response;
  if (!body) return response;
  let room = MAX_ANSWER_BYTES;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(read, controller) {
      if ((room -= read.length) >= 0) return controller.enqueue(read);
      onCut();
      throw tooLarge(`${MAX_ANSWER_BYTES} bytes`);
    },
  });
  // Without `statusText`: Node's `fetch` gives some that its `Response` refuses.
  return new Response(body.pipeThrough(counter), { status, headers });
}

function httpTransport(
  sdk: Sdk,
  { url, headers, fetch }: McpHttpTarget,
): Mcp.Transport {
  const transport = new sdk.StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers },
    fetch: async (url, init) =>
      bounded(
        await (fetch ?? globalThis.fetch)(url, init),
        // The SDK would resume the stream, and wait for an answer that cannot fit.
        () => giveUp(parseJson(`${init?.body}`)),
      ),
  });
  /** The SDK ignores this second answer to a request that has had its first. */
  const giveUp = (message: unknown): void => {
    if (!sdk.isJSONRPCRequest(message)) return;
    const error = { code: STREAM_ENDED, message: "The stream ended." };
    transport.onmessage?.({ jsonrpc: "2.0", id: message.id, error });
  };
  // Left alone, the SDK waits out its timeout when a server dies in mid-answer.
  const send = transport.send.bind(transport);
  transport.send = (message, options) =>
    send(message, { ...options, onRequestStreamEnd: () => giveUp(message) });
  return transport;
}
