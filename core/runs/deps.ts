/**
 * Building a run's deps and releasing them.
 * @module
 */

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
