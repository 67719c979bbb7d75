/**
 * The steps in front of each route, and the middleware that does them for an app's own routes.
 * @module
 */

import type { IncomingMessage } from "node:http";
import type { Context, Middleware } from "koa";
import {
  alreadyRead,
  BodyBuffer,
  isJsonType,
  notJson,
  type ReadBytes,
  readJsonBody,
} from "../../core/api/body.ts";
import { authenticate, checkAnonymous } from "../../core/api/caller.ts";
import type { AnonymousPolicy } from "../../core/api/context.ts";
import type { Operation } from "../../core/api/operation.ts";
import { errorReply } from "../../core/api/serve.ts";
import { COUNT, createRouteContext } from "../../core/api/settings.ts";
import { generateId } from "../../core/protocol/id.ts";
import { isObject } from "../../core/protocol/json.ts";
import type { Logger } from "../../core/runs/logger.ts";
import { sendReply } from "./connection.ts";
import type {
  AuthFunction,
  BodyParserOptions,
  CogitatorAppOptions,
  RouteContext,
} from "./types.ts";

/** Answers with the error's envelope, or breaks off an answer that has begun. */
export function sendError(
  ctx: Context,
  error: unknown,
  operation?: Operation,
): void {
  const logger: Logger = ctx.state.cogitator?.runtime.logger ?? console;
  const reply = errorReply(error, logger, operation);
  if (ctx.headerSent) return void ctx.res.destroy();
  discardBody(ctx);
  ctx.respond = true;
  sendReply(ctx, reply);
}

/** Answers whatever later middleware throws as `{ error: { message, code } }`. */
export function createErrorHandler(): Middleware {
  return (ctx, next) => next().catch((error) => sendError(ctx, error));
}

function readBytes(
  req: IncomingMessage,
  limit: number,
): Promise<Uint8Array | undefined> {
  return new Promise((resolve, reject) => {
    if (req.readableEnded || req.readableEncoding) {
      throw alreadyRead("Middleware that reads it must set ctx.request.body.");
    }
    if (!req.readable) return reject();
    const body = new BodyBuffer(limit);
    const take = (read: Uint8Array): void => {
      if (!body.add(read)) settle(undefined);
    };
    const end = (): void => settle(body.bytes);
    const settle = (bytes: Uint8Array | undefined): void => {
      // The request lasts as long as its answer, and would keep the bytes.
      req.off("data", take).off("end", end).off("close", reject);
      resolve(bytes);
    };
    // A listener does not restart a request that earlier middleware has paused.
    req.on("data", take).on("end", end).on("close", reject).resume();
  });
}

/**
 * Until the rest of a refused body is taken, its sender may not read the answer,
 * and on Deno the connection's next request waits.
 */
function discardBody({ req }: Context): void {
  req.resume();
}

/** Gives `ctx.request.body`, parsing it unless earlier middleware has. */
export async function readBody(ctx: Context, limit?: number): Promise<unknown> {
  const request = ctx.request as { body?: unknown };
  const header = (name: string): string => ctx.get(name);
  const { body } = request;
  // Other parsers set `{}` for a type that they do not know, such as `application/x+json`.
  const skipped = isObject(body) && !ctx.req.readableEnded &&
    !Object.keys(body).length;
  if (body === undefined || skipped) {
    const read: ReadBytes = (most) => readBytes(ctx.req, most);
    return request.body = await readJsonBody(header, read, limit)
      .finally(() => discardBody(ctx));
  }
  const sent = ctx.request.length || header("transfer-encoding");
  if (sent && !isJsonType(header("content-type"))) throw notJson();
  return body;
}

/**
 * Parses the JSON body of a POST, PUT or PATCH into `ctx.request.body`, unless that is set.
 * @throws {CogitatorError} `CONFIGURATION_ERROR` unless `limit` is a positive integer.
 */
export function createBodyParser(
  { limit }: BodyParserOptions = {},
): Middleware {
  if (limit !== undefined) COUNT(limit, "createBodyParser's limit");
  return async (ctx, next) => {
    if (/^(POST|PUT|PATCH)$/.test(ctx.method)) await readBody(ctx, limit);
    return next();
  };
}

/** Puts a context that is already checked in `ctx.state`. */
export function provideContext(api: RouteContext): Middleware {
  return (ctx, next) => {
    ctx.state.cogitator = api;
    ctx.state.requestId ??= generateId("req");
    ctx.state.startTime ??= Date.now();
    return next();
  };
}

/** Puts the {@link RouteContext}, which the route builders need, in `ctx.state.cogitator`. */
export function createContextMiddleware(
  options: CogitatorAppOptions,
): Middleware {
  return provideContext(createRouteContext(options, "createContextMiddleware"));
}

const askedBy = new WeakMap<Context, AuthFunction>();

/** Sets `ctx.state.auth`, unless this same function has already been asked. */
export async function identify(
  ctx: Context,
  auth: AuthFunction,
): Promise<void> {
  if (askedBy.get(ctx) !== auth) ctx.state.auth = await authenticate(auth, ctx);
}

/** Puts what `auth` returns in `ctx.state.auth`, and answers 401 if it throws. */
export function createAuthMiddleware(auth: AuthFunction): Middleware {
  return async (ctx, next) => {
    await identify(ctx, auth);
    askedBy.set(ctx, auth);
    return next();
  };
}

/** Under `deny`, answers 401 to a caller with no `userId`. */
export function createAnonymousMiddleware(
  policy?: AnonymousPolicy,
): Middleware {
  return async (ctx, next) => {
    try {
      checkAnonymous(policy, ctx.state.auth);
    } catch (error) {
      return sendError(ctx, error);
    }
    await next();
  };
}
