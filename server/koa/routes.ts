/**
 * The table of operations as Koa routes.
 * @module
 */

import Router, { type RouterContext } from "@koa/router";
import type { Middleware } from "koa";
import { callerOf } from "../../core/api/caller.ts";
import type { Call, Group, Operation } from "../../core/api/operation.ts";
import { operations } from "../../core/api/operations.ts";
import { byPath, noSuchRoute, optionsReply } from "../../core/api/routing.ts";
import { serve } from "../../core/api/serve.ts";
import { readQuery } from "../../core/api/validate.ts";
import { failure } from "../../core/protocol/error.ts";
import { nodeTransport } from "../transport/node_transport.ts";
import { beginStream, Connection, sendReply } from "./connection.ts";
import { identify, readBody, sendError } from "./middleware.ts";
import type { RouteContext } from "./types.ts";

const transport = nodeTransport();

const swaggerAssets: Call["swaggerAssets"] = async () =>
  (await import("./swagger_assets.ts")).swaggerAssets;

/** What is left of the request's path without the operation's own. */
function basePathOf(ctx: RouterContext, { path }: Operation): string {
  const own = path.split("/").length - 1;
  return ctx.path.replace(/\/$/, "").split("/").slice(0, -own).join("/");
}

/** Whatever middleware has not done by now, the route does, so that no composition skips a check. */
async function answer(ctx: RouterContext, operation: Operation): Promise<void> {
  const api: RouteContext | undefined = ctx.state.cogitator;
  if (!api) {
    throw failure(
      "CONFIGURATION_ERROR",
      "Use createContextMiddleware(options) before a route builder's routes.",
    );
  }
  if (operation.group === "protocols" && !operation.enabled!(api)) {
    throw noSuchRoute();
  }
  const input = operation.method === "POST"
    ? await readBody(ctx, api.bodyLimit)
    : readQuery(operation.input, ctx.querystring);
  if (api.auth && !operation.open) await identify(ctx, api.auth);
  const left = new AbortController();
  const connection = new Connection(ctx, () => left.abort());
  const call: Call = {
    api,
    caller: callerOf(api, ctx, ctx.state.auth, transport),
    params: ctx.params,
    input,
    signal: left.signal,
    header: (name) => ctx.req.headers[name] as string | undefined,
    basePath: basePathOf(ctx, operation),
    swaggerAssets,
  };
  const reply = await serve(operation, call, (headers) => {
    beginStream(ctx, headers);
    return connection;
  });
  if (reply) sendReply(ctx, reply);
}

/**
 * Makes a router that serves these operations, and `OPTIONS` on their paths.
 * @param before Runs in front of each operation, and of nothing else.
 */
export function routesFor(
  served: readonly Operation[],
  ...before: Middleware[]
): Router {
  const router = new Router();
  for (const operation of served) {
    router.register(operation.path, [operation.method], [
      ...before,
      (ctx) =>
        answer(ctx, operation).catch((error) =>
          sendError(ctx, error, operation)
        ),
    ]);
  }
  for (const [path, sharing] of byPath(served)) {
    const reply = optionsReply(sharing);
    router.options(path, (ctx) => sendReply(ctx, reply));
  }
  return router;
}

function routesOf(...groups: Group[]): Router {
  return routesFor(operations.filter(({ group }) => groups.includes(group)));
}

/** The routes under `/agents`, and `/approvals`. Each builder needs `createContextMiddleware` in front. */
export function createAgentRoutes(): Router {
  return routesOf("agents");
}

/** The routes under `/threads`. */
export function createThreadRoutes(): Router {
  return routesOf("threads");
}

/** `GET /tools`. */
export function createToolRoutes(): Router {
  return routesOf("tools");
}

/** The routes under `/workflows`, and those under `/runs` that resume them. */
export function createWorkflowRoutes(): Router {
  return routesOf("workflows", "runs");
}

/** The routes under `/swarms`, and those under `/runs` that resume them. */
export function createSwarmRoutes(): Router {
  return routesOf("swarms", "runs");
}

/** The routes under `/jobs`, and those that submit a run for the background. */
export function createJobRoutes(): Router {
  return routesOf("jobs");
}

/** The routes under `/streams`, for `resumableStreams`. */
export function createStreamRoutes(): Router {
  return routesOf("streams");
}

/** The routes of other vendors' protocols. Those that `protocols` does not list answer 404. */
export function createProtocolRoutes(): Router {
  return routesOf("protocols");
}

/** `GET /health` and `GET /ready`. */
export function createHealthRoutes(): Router {
  return routesOf("health");
}

/** `GET /openapi.json` and `GET /docs`, whether or not `enableSwagger` is set. */
export function createSwaggerRoutes(): Router {
  return routesOf("docs");
}
