/**
 * One activity's span and measurements, from its start to its end.
 * @module
 */

import type * as Otel from "@opentelemetry/api";
import { CogitatorError } from "../../core/protocol/error.ts";
import { publicError } from "../../core/protocol/public_error.ts";
import type { ChatChoice } from "../../core/protocol/request.ts";
import { addUsage, emptyUsage, type Usage } from "../../core/protocol/usage.ts";
import type { Run } from "../../core/runs/run.ts";
import type { Activity, CallWatcher } from "../../core/runs/tracer.ts";
import { Paused } from "../../core/runs/waits.ts";
import { finishReasonOf, promptOf, replyOf } from "./content.ts";
import { describe, type Description } from "./describe.ts";
import { type Metrics, TOKEN_COUNTS } from "./metrics.ts";

/** Where recordings go. */
export interface Destination {
  /** The API package. */
  api: typeof Otel;
  /** Makes the spans. */
  tracer: Otel.Tracer;
  /** Whether prompts, replies, arguments and results are recorded. */
  recordContent: boolean;
}

/** How an activity's work settled. */
export type Settled = { value: unknown } | { error: unknown };

interface Ending {
  outcome: "completed" | "paused" | "cancelled" | "failed";
  /** Of a failure: its class, and what its owner would be told. */
  error?: { type: string; message: string };
}

/** As a {@link CallWatcher} it only takes notes, so it can neither slow nor fail a stream. */
export class Recording implements CallWatcher {
  /** The open span. */
  readonly span: Otel.Span;

  readonly #api: typeof Otel;
  readonly #activity: Activity;
  readonly #description: Description;
  readonly #withContent: boolean;
  readonly #startedAt = performance.now();
  #firstChunkAt: number | undefined;
  #requests = 0;
  #usage: Usage | undefined;
  #cost: number | undefined;

  /** Starts the span. */
  constructor(
    { api, tracer, recordContent }: Destination,
    run: Run,
    activity: Activity,
    parent: Otel.Context,
  ) {
    this.#api = api;
    this.#activity = activity;
    const { name, labels, details } = this.#description = describe(
      run,
      activity,
    );
    const thread = { "gen_ai.conversation.id": run.plan.threadId };
    this.span = tracer.startSpan(name, {
      kind: api.SpanKind[activity.type === "model" ? "CLIENT" : "INTERNAL"],
      attributes: { ...labels, ...details, ...thread },
    }, parent);
    this.#withContent = recordContent && this.span.isRecording();
  }

  /** See {@link CallWatcher.chunk}. */
  chunk(): void {
    this.#firstChunkAt ??= performance.now();
  }

  /** See {@link CallWatcher.spend}. */
  spend(usage: Usage | undefined, cost: number | undefined): void {
    this.#requests++;
    if (usage) addUsage(this.#usage ??= emptyUsage(), usage);
    if (cost !== undefined) this.#cost = (this.#cost ?? 0) + cost;
  }

  /** Ends the span, and records the metrics. */
  end(settled: Settled, metrics: Metrics): void {
    const { span } = this;
    const { metric, labels } = this.#description;
    const seconds = (performance.now() - this.#startedAt) / 1_000;
    const { outcome, error } = endingOf(this.#activity, settled);
    const ending = {
      "cognikit.outcome": outcome,
      ...error && { "error.type": error.type },
    };
    try {
      span.setAttributes(ending);
      if (error) {
        const message = this.#withContent ? error.message : undefined;
        span.setStatus({ code: this.#api.SpanStatusCode.ERROR, message });
      }
      const reply = "value" in settled
        ? settled.value as ChatChoice
        : undefined;
      if (this.#withContent) span.setAttributes(this.#content(reply));
      if (this.#activity.type === "model") this.#endCall(reply, metrics);
      metrics.seconds(metric, seconds, { ...labels, ...ending });
    } finally {
      span.end();
    }
  }

  #endCall(reply: ChatChoice | undefined, metrics: Metrics): void {
    const { labels } = this.#description;
    const usage = this.#usage, cost = this.#cost;
    const wait = this.#firstChunkAt &&
      (this.#firstChunkAt - this.#startedAt) / 1_000;
    for (const [name, field] of TOKEN_COUNTS) {
      this.span.setAttributes({ [`gen_ai.usage.${name}`]: usage?.[field] });
    }
    this.span.setAttributes({
      "gen_ai.response.finish_reasons": reply &&
        [finishReasonOf(reply.finishReason)],
      "gen_ai.response.time_to_first_chunk": wait,
      "cognikit.requests": this.#requests,
      "cognikit.cost": cost,
    });
    if (usage) metrics.tokens(usage, labels);
    if (cost) metrics.cost(cost, labels);
    if (wait !== undefined) {
      const name = "gen_ai.client.inference.time_to_first_chunk";
      metrics.seconds(name, wait, labels);
    }
  }

  #content(reply: ChatChoice | undefined): Otel.Attributes {
    const activity = this.#activity;
    if (activity.type === "model") {
      return { ...promptOf(activity.request), ...reply && replyOf(reply) };
    }
    if (activity.type !== "tool") return {};
    const { call, verdict, outcome } = activity.state;
    return {
      "gen_ai.tool.description": activity.description,
      "gen_ai.tool.call.arguments": JSON.stringify(
        verdict?.updatedArguments ?? call.arguments,
      ),
      "gen_ai.tool.call.result": JSON.stringify(outcome?.result),
    };
  }
}

function endingOf(activity: Activity, settled: Settled): Ending {
  if ("error" in settled) {
    const { error } = settled;
    if (error instanceof Paused) return { outcome: "paused" };
    const { code, message } = publicError(error);
    if (code === "RUN_ABORTED" || code === "RUN_INTERRUPTED") {
      return { outcome: "cancelled" };
    }
    const foreign = error instanceof Error &&
      !(error instanceof CogitatorError);
    const type = foreign ? (error as Error).name : code;
    return { outcome: "failed", error: { type, message } };
  }
  if (activity.type === "tool") {
    const { outcome, unknown } = activity.state;
    const message = outcome?.error;
    const type = unknown ? "OUTCOME_UNKNOWN" : "TOOL_EXECUTION_FAILED";
    if (message !== undefined) {
      return { outcome: "failed", error: { type, message } };
    }
  }
  const paused = activity.type === "run" && Object(settled.value).pauseId;
  return { outcome: paused ? "paused" : "completed" };
}
