/**
 * The socket server's settings, and what it takes over from its runtime's routers.
 * @module
 */

import type { IncomingMessage } from "node:http";
import type {
  AnonymousPolicy,
  RouteContext,
  RunLimits,
} from "../../core/api/context.ts";
import { capped } from "../../core/api/policy.ts";
import {
  checkRunLimits,
  contextsOf,
  COUNT,
  RULES,
} from "../../core/api/settings.ts";
import { MAX_TIMER_DELAY } from "../../core/chat/options.ts";
import { failure } from "../../core/protocol/error.ts";
import type { AuthContext } from "../../core/protocol/run.ts";
import { checkRules, number, type Rule, rule } from "../../core/runs/rules.ts";
import { checkSwarms } from "../../core/swarms/check_config.ts";

/**
 * Finds who is calling, from the upgrade request. It is asked at the handshake
 * and again before each run, and a throw refuses that one.
 */
export type WebSocketAuthFunction = (
  request: IncomingMessage,
) => AuthContext | undefined | Promise<AuthContext | undefined>;

/** Builds the deps of one run, from its connection's upgrade request. */
export type WebSocketDepsFunction = (request: IncomingMessage) => unknown;

/** Options of `setupWebSocket`. */
export interface WebSocketConfig {
  /**
   * Where clients connect.
   * @default "/ws"
   */
  path?: string;
  /** Finds who is connecting. The router's `auth` cannot, having no Koa context here. */
  auth?: WebSocketAuthFunction;
  /** Whether callers with no `userId` may connect. By default, as over HTTP. */
  anonymous?: AnonymousPolicy;
  /** Origins besides the server's own whose pages may connect, or `"*"` for any. */
  allowedOrigins?: readonly string[];
  /** Builds what tools get as `context.deps`, for each run. */
  deps?: WebSocketDepsFunction;
  /** Called once with what `deps` gave, however the run ends. */
  releaseDeps?(deps: unknown): unknown;
  /** Gives JSON to store with each run, from which the Cogitator's `deps` are built. */
  scope?: (request: IncomingMessage) => unknown;
  /**
   * Milliseconds between pings.
   * @default 30000
   */
  pingInterval?: number;
  /** Milliseconds for a pong to come, or the connection is dropped. By default `pingInterval`. */
  pingTimeout?: number;
  /**
   * The largest message, in bytes. A larger one closes the connection with 1009.
   * @default 1048576
   */
  maxPayloadSize?: number;
  /**
   * Messages, pings and unasked pongs that a client may send in a second. More
   * close the connection with 1008.
   * @default 100
   */
  maxMessagesPerSecond?: number;
  /**
   * Unsent bytes above which a client that does not read is dropped.
   * @default 16777216
   */
  maxBufferedBytes?: number;
}

const DELAY: Rule = number(
  "a positive whole number of milliseconds",
  (ms) => Number.isInteger(ms) && ms > 0 && ms <= MAX_TIMER_DELAY,
);

const CONFIG_RULES: Record<keyof WebSocketConfig, Rule> = {
  path: rule(
    'a path such as "/ws"',
    (value) => /^\/[^?#]*$/.test(value as string),
  ),
  auth: RULES.auth,
  anonymous: RULES.anonymous,
  allowedOrigins: rule(
    'a list of origins such as "https://app.example.com"',
    (value) =>
      Array.isArray(value) &&
      value.every((origin) => origin === "*" || originOf(origin)),
  ),
  deps: RULES.deps,
  releaseDeps: RULES.releaseDeps,
  scope: RULES.scope,
  pingInterval: DELAY,
  pingTimeout: DELAY,
  maxPayloadSize: COUNT,
  maxMessagesPerSecond: COUNT,
  maxBufferedBytes: COUNT,
};

/** Refuses settings that are unknown or of the wrong kind. */
export function checkConfig(
  context: RouteContext,
  config: WebSocketConfig,
): void {
  const { runtime, ...settings } = context ?? {};
  if (!runtime?.runner) {
    throw failure(
      "CONFIGURATION_ERROR",
      "setupWebSocket needs a route context with { runtime: new Cogitator(…) }.",
    );
  }
  checkRules(settings, RULES, "setupWebSocket's route context");
  checkRunLimits(settings.limits);
  checkSwarms(context.swarms);
  checkRules(config, CONFIG_RULES, "setupWebSocket");
}

/**
 * Gives the settings that a connection's runs follow. A socket must not be a
 * way around the HTTP routes, so it keeps their rules unless given its own.
 */
export function socketContext(
  context: RouteContext,
  { auth, anonymous, deps, releaseDeps, scope }: WebSocketConfig,
): RouteContext<IncomingMessage> {
  const routers = contextsOf(context.runtime);
  const denies = routers.some((router) => router.anonymous === "deny");
  const has = (name: "auth" | "scope"): boolean =>
    [context, ...routers].some((router) => router[name]);
  if (!auth && anonymous !== "allow" && (denies || has("auth"))) {
    throw failure(
      "CONFIGURATION_ERROR",
      "This runtime's router checks its callers, but that does not cover sockets. " +
        'Pass setupWebSocket an auth of its own, or anonymous: "allow".',
    );
  }
  if (!scope && has("scope")) {
    throw failure(
      "CONFIGURATION_ERROR",
      "This runtime's router gives its runs a scope, but that does not cover sockets. " +
        "Pass setupWebSocket a scope of its own.",
    );
  }
  return {
    ...context,
    agents: context.agents ?? {},
    workflows: context.workflows ?? {},
    swarms: context.swarms ?? {},
    auth,
    deps,
    releaseDeps,
    scope,
    anonymous: anonymous ?? context.anonymous ?? (denies ? "deny" : "allow"),
    authorizeThread: context.authorizeThread ?? (async (caller, threadId) => {
      for (const { authorizeThread } of routers) {
        if (authorizeThread && !await authorizeThread(caller, threadId)) {
          return false;
        }
      }
      return true;
    }),
    limits: { ...lowestLimits(routers), ...definedIn(context.limits) },
    workflowCheckpoints: context.workflowCheckpoints ??
      routers.find((router) => router.workflowCheckpoints)?.workflowCheckpoints,
  };
}

function definedIn(limits: RunLimits = {}): RunLimits {
  return Object.fromEntries(Object.entries(limits).filter(([, cap]) => cap));
}

function lowestLimits(routers: readonly RouteContext[]): RunLimits {
  const lowest: Record<string, number | undefined> = {};
  for (const { limits = {} } of routers) {
    for (const [name, cap] of Object.entries(limits)) {
      lowest[name] = capped(lowest[name], cap);
    }
  }
  return lowest;
}

/**
 * Whether the page behind an upgrade request may connect. Browsers let any page
 * open a socket with the user's cookies; other clients send no `Origin`.
 */
export function isOriginAllowed(
  { headers: { origin, host } }: IncomingMessage,
  allowed: readonly string[] = [],
): boolean {
  if (origin === undefined || allowed.includes("*")) return true;
  const from = originOf(origin);
  // Behind a proxy that ends TLS, the scheme that the page used is unknown.
  const own = `${origin.split(":", 1)[0]}://${host}`;
  return from !== undefined &&
    [own, ...allowed].some((other) => originOf(other) === from);
}

/** Unlike `URL.origin`, this keeps the schemes of extensions and mobile shells. */
function originOf(text: string): string | undefined {
  if (!URL.canParse(text)) return undefined;
  const { protocol, host } = new URL(text);
  return host && !host.includes("*") ? `${protocol}//${host}` : undefined;
}
