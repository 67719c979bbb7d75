/**
 * Turns every provider's token counts into one {@link Usage}.
 * @module
 */

import { isObject } from "../protocol/json.ts";
import type { Usage } from "../protocol/usage.ts";

/** The counts that we read, each with the names that it goes by. */
const NAMES = {
  /** All input. */
  prompt: "prompt_tokens promptTokenCount inputTokens promptTokens",
  /** Anthropic leaves `read` and `created` out of this. */
  input: "input_tokens",
  read: "cache_read_input_tokens",
  created: "cache_creation_input_tokens",
  /** Gemini leaves this out of `prompt`. */
  toolUse: "toolUsePromptTokenCount",
  output:
    "completion_tokens output_tokens candidatesTokenCount outputTokens completionTokens",
  /** Gemini leaves this out of `output`. */
  thoughts: "thoughtsTokenCount",
  reasoning: "reasoning_tokens thinking_tokens reasoningTokens",
  cached:
    "cached_tokens prompt_cache_hit_tokens cachedContentTokenCount cachedInputTokens",
  written: "cache_write_tokens cacheWriteTokens",
  total: "total_tokens totalTokenCount totalTokens",
};

/** The latest value of each count. */
export type TokenCounts = { [Name in keyof typeof NAMES]?: number };

const COUNT_BY_NAME = /* @__PURE__ */ new Map(
  /* @__PURE__ */ Object.entries(NAMES).flatMap(([count, names]) =>
    names.split(" ").map((name) => [name, count as keyof TokenCounts])
  ),
);

/** Notes a usage object. Counts are running totals, so they replace and never add. */
export function noteCounts(
  counts: TokenCounts,
  usage: unknown,
  nested?: boolean,
): void {
  if (!isObject(usage)) return;
  for (const name in usage) {
    const value = usage[name];
    if (typeof value === "number") {
      const count = COUNT_BY_NAME.get(name);
      // Gateways fill later events with zeros, but no running total falls to zero.
      if (count && value >= 0 && value < 2 ** 53) {
        counts[count] = value || (counts[count] ?? 0);
      }
    } else if (!nested && isObject(value) && name.endsWith("tokens_details")) {
      noteCounts(counts, value, true);
    }
  }
}

/** Gives the usage, or `undefined` when none was reported. */
export function toUsage(counts: TokenCounts): Usage | undefined {
  if (!Object.keys(counts).length) return undefined;
  const { prompt, read, created, thoughts, total = 0 } = counts;
  const inputTokens = (counts.toolUse ?? 0) +
    (prompt ?? (counts.input ?? 0) + (read ?? 0) + (created ?? 0));
  // xAI and Gemini's compatible endpoint count reasoning in the total alone.
  const outputTokens = Math.max(
    (counts.output ?? 0) + (thoughts ?? 0),
    inputTokens && total - inputTokens,
  );
  const usage: Usage = {
    inputTokens,
    outputTokens,
    totalTokens: Math.max(total, inputTokens + outputTokens),
  };
  const reasoning = counts.reasoning ?? thoughts;
  const cached = counts.cached ?? read;
  const written = counts.written ?? created;
  if (reasoning !== undefined) usage.reasoningTokens = reasoning;
  if (cached !== undefined) usage.cachedInputTokens = cached;
  if (written !== undefined) usage.cacheWriteTokens = written;
  return usage;
}
