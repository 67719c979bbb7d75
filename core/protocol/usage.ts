/**
 * Token counts.
 * @module
 */

/** Tokens that a call or a run used. Optional counts appear only when reported. */
export interface Usage {
  /** All input, cache reads and writes included. */
  inputTokens: number;
  /** All output, reasoning included. */
  outputTokens: number;
  /** Input and output together. */
  totalTokens: number;
  /** The part of `outputTokens` spent on reasoning. */
  reasoningTokens?: number;
  /** The part of `inputTokens` read from the provider's cache. */
  cachedInputTokens?: number;
  /** The part of `inputTokens` written to the provider's cache. */
  cacheWriteTokens?: number;
}

/** A count of nothing, to add to. */
export function emptyUsage(): Usage {
  return { inputTokens: 0, outputTokens: 0, totalTokens: 0 };
}

/** Adds `more` into `total`, in place. */
export function addUsage(total: Usage, more: Usage | undefined): void {
  for (const name in more) {
    const key = name as keyof Usage;
    const count = more[key];
    if (count !== undefined) total[key] = (total[key] ?? 0) + count;
  }
}
