/**
 * What agents need from the runtime around them.
 * @module
 */

import type { ChatOptions, Provider } from "../chat/options.ts";
import type { MediaPart, WireFormat } from "../protocol/message.ts";
import type { MultitaskStrategy } from "../protocol/run.ts";
import type { Runner } from "../runs/runner.ts";
import type { FileReference } from "./messages.ts";
import type { RunContext } from "./tool_context.ts";

/** How to reach a provider. For one that we know, every field is optional. */
export interface ProviderConfig extends Omit<Provider, "api" | "model"> {
  /** The URL up to the format's own path, such as `https://api.example.com/v1`. */
  baseUrl?: string;
}

/** `provider/model`, or a model together with its provider. */
export type ModelRef = string | { name: string; provider: ProviderConfig };

/**
 * An agent's say in how its models are reached.
 * @internal
 */
export interface ModelAccess {
  /** The provider of a model whose name has no prefix. */
  provider?: string;
  /** Serves one provider only. */
  apiKey?: string;
  /** A model of that provider. By default the first of the list. */
  keyFor?: ModelRef;
}

/** The price of a million tokens, in any one currency. */
export interface ModelPrice {
  /** Input that is not cached. */
  input: number;
  /** Output, reasoning included. */
  output: number;
  /** Input read from the cache. By default `input`. */
  cachedInput?: number;
  /** Input written to the cache. By default `input`. */
  cacheWrite?: number;
}

/**
 * A model, ready to call.
 * @internal
 */
export interface ModelEndpoint {
  /** `provider/model`. */
  id: string;
  /** What its tokens cost, if the app said. */
  price?: ModelPrice;
  /** The options of each call that do not depend on the conversation. */
  options:
    & Provider
    & { format: WireFormat }
    & Pick<ChatOptions, "retry" | "timeout" | "middleware">;
}

/** Turns a stored reference into bytes or a URL, or `undefined` if the caller has no such file. */
export type FileResolver = (
  file: FileReference,
  context: RunContext,
) => ResolvedFile | undefined | Promise<ResolvedFile | undefined>;

/** A file's bytes or URL. */
export type ResolvedFile = Omit<MediaPart, "type">;

/**
 * A `Cogitator`, as agents, workflows and swarms see it.
 * @internal
 */
export interface AgentHost {
  /** Sees runs to their end. */
  readonly runner: Runner;
  /** For a run that names none. */
  readonly multitaskStrategy: MultitaskStrategy;
  /** The app's hook for file references. */
  readonly resolveFile?: FileResolver;
  /**
   * Finds a list of models.
   * @throws {CogitatorError} `CONFIGURATION_ERROR` for an unknown provider or a missing key.
   */
  resolveModels(
    models: readonly (ModelRef | undefined)[],
    access: ModelAccess,
  ): ModelEndpoint[];
}
