/**
 * A transport on `node:http`, which costs about half the CPU of Node's `fetch`.
 * @module
 */

import http from "node:http";
import https from "node:https";
import { urlToHttpOptions } from "node:url";
import { fetchTransport } from "../../core/chat/fetch_transport.ts";
import type { Transport, TransportRequest } from "../../core/chat/transport.ts";
import { needsFetch } from "./needs_fetch.ts";

/** How long a whole reply's body may take to end before its connection is dropped. */
const LINGER_MS = 1_000;
/** Under the minute after which common load balancers drop an idle connection. */
const IDLE_SOCKET_MS = 50_000;
const MAX_CACHED_URLS = 256;

const pool = { keepAlive: true, timeout: IDLE_SOCKET_MS };
const plainAgent = new http.Agent(pool);
const secureAgent = new https.Agent(pool);
const viaFetch = fetchTransport();
const targets = new Map<string, http.RequestOptions>();

function targetOf(url: string): http.RequestOptions {
  let target = targets.get(url);
  if (!target) {
    const { protocol, hostname, port, path } = urlToHttpOptions(new URL(url));
    const agent = protocol === "https:" ? secureAgent : plainAgent;
    target = { protocol, hostname, port, path, agent, method: "POST" };
    if (targets.size >= MAX_CACHED_URLS) targets.clear();
    targets.set(url, target);
  }
  return target;
}

const transport: Transport = (request, handler) => {
  const target = targetOf(request.url);
  if (needsFetch(target.hostname!)) return viaFetch(request, handler);
  let outgoing: http.ClientRequest;
  let response: http.IncomingMessage | undefined;
  let paused = false;
  let closed = false;
  /** Kept for a repeat, but not through the reply: it may be megabytes. */
  let unanswered: TransportRequest | undefined = request;

  // `read()` joins all the HTTP chunks of one network read, where a "data"
  // listener would decode and flush each by itself.
  const pump = (): void => {
    for (let bytes; (closed || !paused) && (bytes = response!.read());) {
      if (!closed) handler.data(bytes);
    }
  };

  const fail = (cause: unknown): void => {
    // What arrived before the break is still part of the reply.
    paused = false;
    if (response) pump();
    if (closed) return;
    closed = true;
    handler.error(cause);
  };

  const open = (options: http.RequestOptions): void => {
    const sent = outgoing = (target.agent === secureAgent ? https : http)
      .request({
        ...options,
        headers: {
          "user-agent": "cognikit",
          ...unanswered!.headers,
          "accept-encoding": "identity",
        },
      });
    sent.on("response", (incoming) => {
      response = incoming;
      unanswered = undefined;
      incoming.on("error", fail).on("readable", pump).on("end", () => {
        if (!closed) handler.end();
      });
      if (closed) return;
      handler.head(
        incoming.statusCode!,
        (name) => incoming.headers[name]?.toString() ?? null,
      );
    });
    sent.on("error", (cause: NodeJS.ErrnoException) => {
      // The server dropped an idle connection just as we took it. The rest of
      // the pool may be as stale, so the one repeat gets a connection of its own.
      const stale = sent.reusedSocket && !response && !closed &&
        (cause.code === "ECONNRESET" || cause.code === "EPIPE");
      if (stale) open({ ...target, agent: false });
      else if (sent === outgoing) fail(cause);
    });
    sent.end(unanswered!.body);
  };
  open(target);

  return {
    pause() {
      paused = true;
    },
    resume() {
      paused = false;
      if (response) pump();
    },
    close(complete) {
      if (closed) return;
      closed = true;
      if (response?.complete) return pump();
      if (!complete || !response) return void outgoing.destroy();
      // The end of the body is usually just behind the terminal event.
      const linger = setTimeout(() => outgoing.destroy(), LINGER_MS);
      linger.unref();
      response.socket?.unref();
      response.once("close", () => clearTimeout(linger));
      pump();
    },
  };
};

/**
 * Gives the process-wide transport on `node:http` and `node:https`, with
 * keep-alive pools whose idle sockets never hold the process open. Requests go
 * through `fetch` instead while a proxy or a global dispatcher is configured,
 * or the global `fetch` has been replaced.
 */
export function nodeTransport(): Transport {
  return transport;
}
