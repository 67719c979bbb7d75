/**
 * The whole API as one Koa router.
 * @module
 */

import type Router from "@koa/router";
import type { RouterMiddleware } from "@koa/router";
import type { Context } from "koa";
import { checkAnonymous } from "../../core/api/caller.ts";
import { operationsOf } from "../../core/api/operations.ts";
import { noSuchRoute } from "../../core/api/routing.ts";
import { createRouteContext } from "../../core/api/settings.ts";
import { getPlayground } from "../playground/page.ts";
import { identify, provideContext, sendError } from "./middleware.ts";
import { routesFor } from "./routes.ts";
import type { CogitatorAppOptions, RouteContext } from "./types.ts";

const ANY_PATH = "{/*unmatched}";

function isUnanswered(ctx: Context): boolean {
  return ctx.status === 404 && ctx.body == null && ctx.respond !== false &&
    !ctx.headerSent;
}

/** Leaves a request to later middleware, and answers it only if none does. */
function unmatched(api: RouteContext): RouterMiddleware {
  return async (ctx, next) => {
    // Later routers read both, and `allowedMethods()` would take this for a route.
    delete ctx.params.unmatched;
    ctx.matched = ctx.matched?.filter(({ path }) =>
      !String(path).endsWith(ANY_PATH)
    );
    await next();
    if (!isUnanswered(ctx)) return;
    ctx.state.cogitator = api;
    try {
      if (api.auth) await identify(ctx, api.auth);
      checkAnonymous(api.anonymous, ctx.state.auth);
      throw noSuchRoute();
    } catch (error) {
      sendError(ctx, error);
    }
  };
}

/**
 * Makes a router with every route.
 *
 * @example
 * ```ts
 * import Koa from "koa";
 * import { Agent, Cogitator } from "@cognikit/core";
 *
 * const chat = new Agent({ name: "chat", model: "openai/gpt-5.5", instructions: "Be brief." });
 * new Koa().use(cogitatorApp({ cogitator: new Cogitator(), agents: { chat } }).routes());
 * ```
 *
 * @throws {CogitatorError} `CONFIGURATION_ERROR` for an unknown or invalid option.
 */
export function cogitatorApp(options: CogitatorAppOptions): Router {
  const api = createRouteContext(options, "cogitatorApp");
  const served = operationsOf(api);
  if (api.playground) served.push(getPlayground);
  const router = routesFor(served, provideContext(api));
  router.all(ANY_PATH, unmatched(api));
  return router;
}
