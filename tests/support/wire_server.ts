/**
 * A loopback server whose every byte a test decides.
 * @module
 */

import { once } from "node:events";
import {
  createServer,
  type IncomingHttpHeaders,
  type ServerResponse,
} from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { text } from "node:stream/consumers";

/** A request that the server has read. */
export interface Seen {
  url: string;
  headers: IncomingHttpHeaders;
  body: Record<string, unknown>;
  response: ServerResponse;
  socket: Socket;
  /** Resolves when its connection has closed. */
  closed: Promise<void>;
}

/** Answers one request. */
export type Answer = (response: ServerResponse, seen: Seen) => unknown;

/** A listening server. */
export interface WireServer extends AsyncDisposable {
  origin: string;
  /** Its Chat Completions URL. */
  api: string;
  requests: Seen[];
  /** Gives request number `index`, once it has been answered. */
  request(index: number): Promise<Seen>;
}

/** Starts a server that gives `answers` in turn, and the last one from then on. */
export async function wireServer(...answers: Answer[]): Promise<WireServer> {
  const requests: Seen[] = [];
  const sockets = new Map<Socket, Promise<void>>();
  const server = createServer(async (request, response) => {
    const { socket, headers } = request;
    if (!sockets.has(socket)) {
      sockets.set(socket, new Promise((done) => socket.once("close", done)));
    }
    const body = JSON.parse(await text(request).catch(() => "") || "{}");
    const closed = sockets.get(socket)!;
    const seen = { url: request.url!, headers, body, response, socket, closed };
    const answer = answers[requests.push(seen) - 1] ?? answers.at(-1);
    answer?.(response, seen);
    server.emit("answered");
  });
  // As a proxy it answers for every host, also to Node's `fetch`, which tunnels.
  server.on("connect", (_, socket) => {
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    server.emit("connection", socket);
  });
  // Only the client may close a connection, or tests of that would prove nothing.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    origin,
    api: `${origin}/v1/chat/completions`,
    requests,
    async request(index) {
      while (!requests[index]) await once(server, "answered");
      return requests[index];
    },
    async [Symbol.asyncDispose]() {
      const stopped = once(server.close(), "close");
      server.closeAllConnections();
      await stopped;
    },
  };
}

/** Frames payloads as server-sent events. */
export function events(...payloads: unknown[]): string {
  return payloads.map((payload) => `data: ${JSON.stringify(payload)}\n\n`)
    .join("");
}

/** One Chat Completions event of text. */
export function delta(content: string, index = 0): string {
  return events({ choices: [{ index, delta: { content } }] });
}

/** The Chat Completions event that ends a choice. */
export function stop(index = 0): string {
  return events({ choices: [{ index, delta: {}, finish_reason: "stop" }] });
}

/** The Chat Completions event that ends a stream. */
export const DONE = "data: [DONE]\n\n";

/** A Chat Completions usage event of 5 tokens. */
export const USAGE: string = events({
  choices: [],
  usage: { prompt_tokens: 3, completion_tokens: 2, total_tokens: 5 },
});

/** Begins a stream with `body`, and leaves it open. */
export const holds = (body: string): Answer => (response) =>
  response.writeHead(200, { "content-type": "text/event-stream" }).write(body);

/** Sends `body` as a whole stream. */
export const streams = (body: string): Answer => (response, seen) => {
  holds(body)(response, seen);
  response.end();
};

/** Streams a whole Chat Completions reply. */
export const says = (...words: string[]): Answer =>
  streams(words.map((word) => delta(word)).join("") + stop() + USAGE + DONE);

/** Answers with JSON. */
export const json =
  (status: number, body: unknown, headers = {}): Answer => (response) =>
    response
      .writeHead(status, { "content-type": "application/json", ...headers })
      .end(JSON.stringify(body));

/** A promise, and the function that resolves it. */
export function gate(): { opened: Promise<void>; open(): void } {
  let open!: () => void;
  return { opened: new Promise((resolve) => open = resolve), open };
}
