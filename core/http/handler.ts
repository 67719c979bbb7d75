/**
 * The API as a fetch handler, for Deno, Bun, Workers, Hono and Next.
 * @module
 */

import { readJsonBody } from "../api/body.ts";
import { authenticate, callerOf, checkAnonymous } from "../api/caller.ts";
import type { ApiOptions } from "../api/context.ts";
import type { Operation, Reply } from "../api/operation.ts";
import { operationsOf } from "../api/operations.ts";
import { byPath, noSuchRoute, optionsReply } from "../api/routing.ts";
import { errorReply, type OpenStream, serve } from "../api/serve.ts";
import { createRouteContext } from "../api/settings.ts";
import { readQuery } from "../api/validate.ts";
import type { Transport } from "../chat/transport.ts";
import { failure } from "../protocol/error.ts";
import { isObject } from "../protocol/json.ts";
import { readBytes, ResponseChannel } from "./bodies.ts";
import { routeMatcher } from "./routes.ts";

/** What {@link createHandler} takes. `auth`, `deps` and `scope` are given the `Request`. */
export interface HandlerOptions extends ApiOptions<Request> {
  /** The path that the API is served under, such as `/api`. */
  basePath?: string;
  /**
   * Keeps a serverless host alive until a run has stored its end, even after
   * the client has left. On Next, pass `after`. A Worker's own is found in the
   * handler's arguments.
   */
  waitUntil?: (work: Promise<unknown>) => void;
  /** Moves the bytes of model calls, in place of `fetch`. */
  transport?: Transport;
}

/** Answers a request. It never rejects. `host` is whatever else the runtime passes. */
export type Handler = (
  request: Request,
  ...host: unknown[]
) => Promise<Response>;

type Waiter = Required<Pick<HandlerOptions, "waitUntil">>;

function isWaiter(value: unknown): value is Waiter {
  return isObject(value) && typeof value.waitUntil === "function";
}

/**
 * Makes a handler that serves every operation.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { Cogitator } from "@cognikit/core";
 *
 * const handler = createHandler({ cogitator: new Cogitator(), basePath: "/api" });
 * const response = await handler(new Request("http://localhost/api/agents"));
 * assert.deepEqual(await response.json(), { agents: [] });
 * ```
 */
export function createHandler(options: HandlerOptions): Handler {
  const { basePath: base = "", waitUntil, transport, ...rest } = options ?? {};
  const api = createRouteContext(rest, "createHandler");
  if (api.playground) {
    throw failure(
      "CONFIGURATION_ERROR",
      "createHandler cannot serve the playground. Use cogitatorApp from @cognikit/core/koa.",
    );
  }
  const basePath = new URL(`http://host/${base}`).pathname
    .replace(/\/+/g, "/").replace(/\/$/, "");
  const match = routeMatcher(byPath(operationsOf(api)), basePath);

  async function answer(
    request: Request,
    signal: AbortSignal,
    openStream: OpenStream,
  ): Promise<Reply | undefined> {
    let operation: Operation | undefined;
    try {
      const { pathname, search } = new URL(request.url);
      const route = match(pathname);
      const method = request.method === "HEAD" ? "GET" : request.method;
      if (route && method === "OPTIONS") return optionsReply(route.operations);
      operation = route?.operations.find((row) => row.method === method);
      if (!route || !operation) {
        checkAnonymous(api.anonymous, await authenticate(api.auth, request));
        throw noSuchRoute();
      }
      const header = (name: string): string | undefined =>
        request.headers.get(name) ?? undefined;
      const input = method === "POST"
        ? await readJsonBody(
          header,
          (limit) => readBytes(request, limit),
          api.bodyLimit,
        )
        : readQuery(operation.input, search);
      const auth = operation.open
        ? undefined
        : await authenticate(api.auth, request);
      const caller = callerOf(api, request, auth, transport);
      const { params } = route;
      const call = { api, caller, params, input, signal, header, basePath };
      return await serve(operation, call, openStream);
    } catch (error) {
      return errorReply(error, api.runtime.logger, operation);
    }
  }

  return (request, ...host) =>
    new Promise((respond, fail) => {
      const connection = new AbortController();
      const leave = (): void => connection.abort();
      request.signal.addEventListener("abort", leave);
      if (request.signal.aborted) leave();
      const work = answer(request, connection.signal, (headers) => {
        const channel = new ResponseChannel(connection);
        respond(new Response(channel.body, { headers }));
        return channel;
      }).then((reply) => {
        request.signal.removeEventListener("abort", leave);
        if (!reply) return;
        const body = request.method === "HEAD" ? null : reply.body;
        respond(new Response(body, reply));
      }).catch(fail);
      if (waitUntil) waitUntil(work);
      else host.find(isWaiter)?.waitUntil(work);
    });
}
