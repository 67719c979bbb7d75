/**
 * Building a run's deps and releasing them.
 * @module
 */

import { digest } from "../protocol/digest.ts";
import { failure } from "../protocol/error.ts";
import type { RunnerSettings, RunOptions } from "./options.ts";

/** Deps in use. */
export interface Borrowed {
  /** What tools get. */
  deps: unknown;
  /** Call once. It never rejects. */
  release(): Promise<void>;
}

/** Gets deps from the caller if it offers any, and otherwise from the runtime. */
export async function borrowDeps(
  settings: RunnerSettings,
  options: RunOptions,
): Promise<Borrowed> {
  const { userId, scope, buildDeps } = options;
  const given = options.deps !== undefined;
  const build = given ? undefined : buildDeps ?? settings.deps;
  const releaser = buildDeps ? options : settings;
  const deps = build ? await build({ userId, scope }) : options.deps;
  return {
    deps,
    async release() {
      try {
        if (build) await releaser.releaseDeps?.(deps);
      } catch (error) {
        settings.logger.error("releaseDeps failed", { error });
      }
    },
  };
}

/**
 * Gets deps for a run whose scope is `scope`. A caller who goes on with it from
 * another scope offers that one's deps, which may be another tenant's.
 */
export async function borrowDepsIn(
  scope: unknown,
  settings: RunnerSettings,
  options: RunOptions,
): Promise<Borrowed> {
  const { userId, scope: callers, deps, buildDeps } = options;
  const foreign = (buildDeps || deps !== undefined) && scope !== callers &&
    scope !== undefined && callers !== undefined &&
    await digest(scope) !== await digest(callers);
  if (!foreign) return await borrowDeps(settings, { ...options, scope });
  if (settings.deps) return await borrowDeps(settings, { userId, scope });
  throw failure(
    "THREAD_FORBIDDEN",
    "This run began in another scope. Resume it from there, " +
      "or let the server build deps from a scope: new Cogitator({ deps }).",
  );
}
