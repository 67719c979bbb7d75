/**
 * Checks that depend on a server's settings, shared by its operations.
 * @module
 */

import { failure } from "../protocol/error.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { RouteContext, ThreadMessageRole } from "./context.ts";
import type { Call } from "./operation.ts";
import { invalid } from "./validate.ts";

/** The roles that clients may post, unless `threadMessageRoles` says otherwise. */
export const DEFAULT_ROLES: readonly ThreadMessageRole[] = [
  "user",
  "assistant",
];

/** Quotes a client's own text in a message, without echoing all of a long one. */
export function quote(text: string): string {
  return JSON.stringify(text.slice(0, 100));
}

/**
 * Finds an agent, workflow or swarm by name, among own keys only.
 * @param kind Names it in the 404, such as `Agent`.
 */
export function findNamed<T>(
  exposed: Record<string, T>,
  name: string,
  kind: string,
): T {
  if (Object.hasOwn(exposed, name)) return exposed[name];
  throw failure("NOT_FOUND", `${kind} ${quote(name)} not found.`);
}

/** Refuses the keys of `context` that `acceptContext` does not admit. */
export function checkContext(
  { api: { acceptContext }, input }: Call<{ context?: JsonObject }>,
): void {
  if (!input.context || acceptContext === true) return;
  const refused = Object.keys(input.context).find((key) =>
    !acceptContext || !acceptContext.includes(key)
  );
  if (refused === undefined) return;
  throw invalid(
    `context key ${quote(refused)} is not accepted. ` +
      `The server's acceptContext option lists the keys that are.`,
  );
}

/** Refuses a role that `threadMessageRoles` does not admit. */
export function checkRole(
  { threadMessageRoles: roles = DEFAULT_ROLES }: RouteContext,
  role: string,
  field: string,
): void {
  if (roles.includes(role as ThreadMessageRole)) return;
  throw invalid(
    `${field}: the role ${quote(role)} is not accepted. ` +
      `The server's threadMessageRoles option admits: ${roles.join(", ")}.`,
  );
}

/** Whether the app's `authorizeThread` lets the caller touch a thread. */
export async function mayTouch(
  { api, caller }: Call,
  threadId: string | undefined,
): Promise<boolean> {
  return threadId === undefined || !api.authorizeThread ||
    await api.authorizeThread(caller.auth, threadId);
}

/** Refuses a caller whom the app's `authorizeThread` does not let touch a thread. */
export async function checkThread(
  call: Call,
  threadId: string | undefined,
): Promise<void> {
  if (await mayTouch(call, threadId)) return;
  throw failure("THREAD_FORBIDDEN", "You may not use this thread.");
}

/** Refuses another user's thread. Its run would too, but only after its first event has opened the stream. */
export async function checkOwnerEarly(
  { api, caller: { userId }, sink }: Call,
  threadId: string | undefined,
): Promise<void> {
  if (threadId && sink) await api.runtime.threads.check(threadId, { userId });
}

/** Leaves out of a listing whatever is on a thread that the caller may not touch. */
export async function touchable<T>(
  call: Call,
  items: readonly T[],
  threadOf: (item: T) => string | undefined,
): Promise<T[]> {
  const kept: T[] = [];
  for (const item of items) {
    if (await mayTouch(call, threadOf(item))) kept.push(item);
  }
  return kept;
}

/** Holds what a request asks for to a cap. Asking for nothing gives the cap. */
export function capped(
  asked: number | undefined,
  cap: number | undefined,
): number | undefined {
  return asked === undefined ? cap : Math.min(asked, cap ?? Infinity);
}
