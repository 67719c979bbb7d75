/**
 * The HTTP server of `serve` and `dev`.
 * @module
 */

import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import Koa from "koa";
import { contextsOf } from "../../core/api/settings.ts";
import { failure } from "../../core/protocol/error.ts";
import { cogitatorApp } from "../koa/app.ts";
import { sendError } from "../koa/middleware.ts";
import type { CogitatorAppOptions } from "../koa/types.ts";
import type { WebSocketConfig } from "../websocket/config.ts";
import { setupWebSocket } from "../websocket/setup.ts";
import { refuseUpgrade } from "../websocket/upgrades.ts";
import { createGuard, type Guard } from "./guard.ts";
import { AddressError, problem, wordsOf } from "./problems.ts";
import { LOCAL_USER, type Project } from "./project.ts";
import { count, type Flags, setting } from "./usage.ts";

/** A server that is listening. */
export interface Listening {
  /** The server itself. */
  server: Server;
  /** Where a browser on this machine finds it. */
  url: string;
}

/** Serves a project. With `playground`, a lone developer is also signed in. */
export async function listen(
  { config, options: given }: Project,
  flags: Flags,
  playground: boolean,
): Promise<Listening> {
  const port = count(flags, "port", [0, 65_535]) ?? 3000;
  const host = setting(flags, "host")?.replace(/^\[|\]$/g, "") ?? "127.0.0.1";
  const { address } = await lookup(host).catch(() => {
    throw new AddressError(
      `There is no address for "${host}". Give --host one such as 127.0.0.1.`,
    );
  });
  const options = { ...given, ...playground && { playground } };
  const sockets: WebSocketConfig = { ...Object(config.websocket) };
  const loopback = /^(::1$|(::ffff:)?127\.)/i.test(address);
  if (!loopback && !flags["allow-anonymous"]) {
    if (!options.auth) {
      throw problem(
        `Anyone who can reach ${host} could run your agents, since the config has no auth. ` +
          "Add auth, or pass --allow-anonymous.",
      );
    }
    // An `auth` that returns nothing for a caller with no token would let them in.
    options.anonymous ??= "deny";
  } else if (
    loopback && playground && !options.auth && options.anonymous !== "deny"
  ) {
    // Anonymous callers have no list of threads.
    const auth = () => ({ userId: LOCAL_USER });
    options.auth = auth;
    sockets.auth ??= auth;
  }

  const origins = [
    ...config.allowedOrigins ?? [],
    ...flags["allow-origin"] ?? [],
  ];
  const hosts = [...config.allowedHosts ?? [], ...flags["allow-host"] ?? []];
  if (!isIPv6(host)) hosts.push(host);
  const app = await createApp(options, createGuard(hosts, origins), origins);
  const server = createServer(app.callback());
  if (config.websocket) {
    sockets.allowedOrigins ??= origins;
    const guard = createGuard(hosts, sockets.allowedOrigins);
    // Every listener hears every upgrade, so only a server behind this one can be shielded.
    const inner = createServer();
    await setupWebSocket(inner, contextsOf(options.cogitator).at(-1)!, sockets);
    server.on("upgrade", (request, stream, head) => {
      const refusal = guard(request);
      if (refusal) refuseUpgrade(stream, 403, refusal);
      else if (!inner.emit("upgrade", request, stream, head)) {
        refuseUpgrade(stream, 503);
      }
    });
  }

  await once(server.listen(port, address), "listening").catch((error) => {
    throw new AddressError(
      error.code === "EADDRINUSE"
        ? `Port ${port} is in use. Stop what is using it, or choose another with --port.`
        : `Cannot listen: ${wordsOf(error)} Choose another --host or --port.`,
    );
  });
  const bound = (server.address() as AddressInfo).port;
  return {
    server,
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${bound}`,
  };
}

async function createApp(
  options: CogitatorAppOptions,
  guard: Guard,
  origins: readonly string[],
): Promise<Koa> {
  const app = new Koa();
  // The router logs its own failures. What reaches Koa is clients hanging up.
  app.silent = true;
  app.use((ctx, next) => {
    const refusal = guard(ctx.req);
    if (refusal) {
      return sendError(
        ctx,
        failure("UNAUTHORIZED", refusal, { statusCode: 403 }),
      );
    }
    const home = options.playground && ctx.method === "GET" && ctx.path === "/";
    return home ? ctx.redirect("/playground") : next();
  });
  if (origins.length) {
    const { default: cors } = await import("@koa/cors");
    app.use(cors({
      origin: (ctx) => ctx.get("origin"),
      // Cookies are for origins that were named.
      credentials: !origins.includes("*"),
      exposeHeaders: "*, retry-after, x-should-retry",
    }));
  }
  app.use(cogitatorApp(options).routes());
  return app;
}
