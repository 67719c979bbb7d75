/**
 * Who is calling, and what their runs are given.
 * @module
 */

import type { Transport } from "../chat/transport.ts";
import { CogitatorError, failure } from "../protocol/error.ts";
import { isObject } from "../protocol/json.ts";
import type { AuthContext } from "../protocol/run.ts";
import type { RunOptions } from "../runs/options.ts";
import type { AnonymousPolicy, ApiSettings } from "./context.ts";
import { statusOf } from "./errors.ts";
import type { Call } from "./operation.ts";

/** The sender of a request. */
export interface Caller {
  /** What the app's `auth` returned. */
  readonly auth?: AuthContext;
  /** Absent for an anonymous caller. */
  readonly userId?: string;
  /** Gives the JSON that is stored with their runs. */
  readonly scope?: () => unknown;
  /** Builds the deps of their runs. */
  readonly buildDeps?: () => unknown;
  /** Releases those deps. */
  releaseDeps?(deps: unknown): unknown;
  /** Moves the bytes of their runs' model calls. */
  readonly transport?: Transport;
}

/** Asks the app who is calling. What it throws never reaches the caller. */
export async function authenticate<Req>(
  auth: ApiSettings<Req>["auth"],
  request: Req,
): Promise<AuthContext | undefined> {
  let found: unknown;
  try {
    found = await auth?.(request) ?? undefined;
  } catch (cause) {
    const { status, statusCode } = Object(cause);
    const own = CogitatorError.isCogitatorError(cause) ? statusOf(cause) : 0;
    throw (status ?? statusCode ?? own) >= 500
      ? failure("INTERNAL_ERROR", "auth failed.", { cause })
      : failure("UNAUTHORIZED", "Unauthorized");
  }
  // Taking `false` or a numeric id for "anonymous" would let everybody in, as one user.
  if (
    found === undefined ||
    (isObject(found) && typeof (found.userId ?? "") === "string")
  ) return found;
  throw failure(
    "CONFIGURATION_ERROR",
    "auth must return { userId: string } or undefined, and throw to refuse a caller.",
  );
}

/** Refuses a caller with no `userId` under the `deny` policy. */
export function checkAnonymous(
  policy: AnonymousPolicy | undefined,
  auth: AuthContext | undefined,
): void {
  if (policy === "deny" && !auth?.userId) {
    throw failure("UNAUTHORIZED", "Unauthorized");
  }
}

/** Binds the app's functions of a request to this one. */
export function callerOf<Req>(
  { scope, deps, releaseDeps }: ApiSettings<Req>,
  request: Req,
  auth: AuthContext | undefined,
  transport?: Transport,
): Caller {
  return {
    auth,
    // A missing header reads as "" in Koa.
    userId: auth?.userId || undefined,
    scope: scope && (() => scope(request)),
    buildDeps: deps && (() => deps(request)),
    releaseDeps,
    transport,
  };
}

/** The caller's id, for operations that would mix up all anonymous callers. */
export function requireUser({ caller }: Call): string {
  if (caller.userId) return caller.userId;
  throw failure("UNAUTHORIZED", "This route needs a signed-in user.");
}

/** The options of any run that a call starts or resumes. */
export async function runOptionsOf(
  { caller, signal, sink, request, streamId, beforeTool }: Call,
): Promise<RunOptions<never>> {
  const { userId, buildDeps, releaseDeps, transport } = caller;
  const scope = caller.scope && await caller.scope();
  return {
    userId,
    scope,
    // The table holds agents of any deps, and it is the app that matches the two.
    buildDeps: buildDeps as (() => never) | undefined,
    releaseDeps,
    transport,
    signal,
    sink,
    request,
    streamId,
    beforeTool,
  };
}
