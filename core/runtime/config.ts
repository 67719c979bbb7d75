/**
 * The runtime's configuration, and its checks.
 * @module
 */

import type { FileResolver } from "../agents/host.ts";
import { checkStrategy } from "../agents/start.ts";
import { failure } from "../protocol/error.ts";
import type { MultitaskStrategy } from "../protocol/run.ts";
import { checkKeys, checkPositive } from "../runs/check.ts";
import type { Logger } from "../runs/logger.ts";
import type { Limits, RunHooks } from "../runs/options.ts";
import type { Store } from "../store/store.ts";
import type { Retention } from "./housekeeping.ts";
import type { LlmConfig } from "./models.ts";

/** What a `Cogitator` is made from. Everything is optional. */
export interface CogitatorConfig extends RunHooks {
  /** Providers, and how models are called. */
  llm?: LlmConfig;
  /** Where threads and pauses are kept. Without it they last as long as the process has room. */
  memory?: Store;
  /** Caps on runs. */
  limits?: Partial<Limits>;
  /** How long unused data is kept. */
  retention?: Partial<Retention>;
  /**
   * What a new run does when its thread has one going.
   * @default "enqueue"
   */
  multitaskStrategy?: MultitaskStrategy;
  /** Lets messages hold a `fileId` in place of bytes. Check that the file is the caller's. */
  resolveFile?: FileResolver;
  /**
   * Where hidden failures go.
   * @default console
   */
  logger?: Logger;
}

const OPTIONS: (keyof CogitatorConfig)[] = [
  "llm",
  "memory",
  "limits",
  "retention",
  "multitaskStrategy",
  "resolveFile",
  "logger",
  "deps",
  "releaseDeps",
  "onUsage",
  "onPause",
  "tracer",
];

/** Throws `CONFIGURATION_ERROR`, naming what is wrong. */
export function checkConfig(config: CogitatorConfig): void {
  checkKeys(config, OPTIONS, "Cogitator");
  const { memory, multitaskStrategy = "enqueue" } = config;
  const fault = memory !== undefined && typeof memory?.acquire !== "function"
    ? "memory must be a store, such as inMemoryStore() or sqliteStore({ path })"
    : config.tracer !== undefined &&
      typeof config.tracer?.trace !== "function" &&
      "tracer must be the result of `await openTelemetry()`";
  if (fault) throw failure("CONFIGURATION_ERROR", `${fault}.`);
  checkStrategy(multitaskStrategy, "CONFIGURATION_ERROR");
}

/** Lays checked, positive numbers over their defaults. */
export function withDefaults<T extends object>(
  defaults: T,
  given: Partial<T> = {},
  subject: string,
): T {
  checkKeys(given, Object.keys(defaults), subject);
  const set = Object.entries(given).filter(([, value]) => value !== undefined);
  for (const [key, value] of set) checkPositive(value, `${subject}.${key}`);
  return { ...defaults, ...Object.fromEntries(set) };
}
