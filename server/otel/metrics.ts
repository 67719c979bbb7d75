/**
 * The instruments, with the conventions' names, units and buckets.
 * @module
 */

import type { Attributes, Counter, Histogram, Meter } from "@opentelemetry/api";
import type { Usage } from "../../core/protocol/usage.ts";

/** The conventions' name for each count, in attributes and in metrics alike. */
export const TOKEN_COUNTS: [name: string, field: keyof Usage][] = [
  ["input_tokens", "inputTokens"],
  ["output_tokens", "outputTokens"],
  ["cache_read.input_tokens", "cachedInputTokens"],
  ["cache_write.input_tokens", "cacheWriteTokens"],
  ["reasoning.output_tokens", "reasoningTokens"],
];

const INFERENCE = "gen_ai.client.inference";

/** Makes each instrument on first use. */
export class Metrics {
  readonly #meter: () => Meter;
  readonly #histograms = new Map<string, Histogram>();
  readonly #counters = new Map<string, Counter>();

  /** Asks for the meter only when it records, so that a broken one costs no span. */
  constructor(meter: () => Meter) {
    this.#meter = meter;
  }

  /** Records a length of time. */
  seconds(name: string, value: number, labels: Attributes): void {
    // From 10 ms to over 20 minutes: the conventions' buckets, carried further.
    this.#histogram(name, "s", 0.01, 2, 18).record(value, labels);
  }

  /** Records what one model call used. */
  tokens(usage: Usage, labels: Attributes): void {
    const counted = { ...labels, "gen_ai.token.modality": "unknown" };
    for (const [name, field] of TOKEN_COUNTS) {
      const count = usage[field];
      if (!count) continue;
      this.#counter(`${INFERENCE}.usage.${name}`, "{token}")
        .add(count, counted);
      if (name.includes(".")) continue;
      this.#histogram(`${INFERENCE}.operation.${name}`, "{token}", 1, 4, 14)
        .record(count, labels);
    }
  }

  /** Records what one model call cost, in the price table's currency. */
  cost(cost: number, labels: Attributes): void {
    this.#counter("cognikit.cost").add(cost, labels);
  }

  #counter(name: string, unit?: string): Counter {
    const counter = this.#counters.get(name) ??
      this.#meter().createCounter(name, { unit });
    this.#counters.set(name, counter);
    return counter;
  }

  #histogram(
    name: string,
    unit: string,
    first: number,
    factor: number,
    length: number,
  ): Histogram {
    const bound = (_: unknown, i: number): number => first * factor ** i;
    const histogram = this.#histograms.get(name) ??
      this.#meter().createHistogram(name, {
        unit,
        advice: { explicitBucketBoundaries: Array.from({ length }, bound) },
      });
    this.#histograms.set(name, histogram);
    return histogram;
  }
}
