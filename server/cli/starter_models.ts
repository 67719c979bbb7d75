/**
 * The models that the demo and a new project use, given a provider's key.
 * @module
 */

import { PROVIDERS } from "../../core/runtime/providers.ts";

/** Each model, and the variables that hold its key. The first with a key is used. */
export const STARTER_MODELS: [model: string, keys: readonly string[]][] = [
  ["openai/gpt-5.5", PROVIDERS.openai.keys!],
  ["anthropic/claude-haiku-4-5", PROVIDERS.anthropic.keys!],
  ["google/gemini-flash-latest", PROVIDERS.google.keys!],
];
