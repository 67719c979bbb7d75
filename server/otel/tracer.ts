/**
 * The runtime's tracer, on the OpenTelemetry API.
 * @module
 */

import type * as Otel from "@opentelemetry/api";
import { failure } from "../../core/protocol/error.ts";
import { importPeer } from "../../core/protocol/optional_peer.ts";
import { checkKeys } from "../../core/runs/check.ts";
import type { Run } from "../../core/runs/run.ts";
import type { Activity, CallWatcher, Tracer } from "../../core/runs/tracer.ts";
import { Metrics } from "./metrics.ts";
import { type Destination, Recording, type Settled } from "./recording.ts";

/** What {@link openTelemetry} takes. */
export interface OpenTelemetryOptions {
  /** In place of the global one. */
  tracerProvider?: Otel.TracerProvider;
  /** In place of the global one. */
  meterProvider?: Otel.MeterProvider;
  /**
   * Puts instructions, messages, tool arguments and results on spans.
   * @default false
   */
  recordContent?: boolean;
}

const SCOPE = "@cognikit/core";

/**
 * Makes the `tracer` of a `Cogitator`, which reports runs, model calls, tools and
 * nodes to OpenTelemetry.
 *
 * @example
 * ```ts
 * import { Cogitator } from "@cognikit/core";
 * import { openTelemetry } from "@cognikit/core/otel";
 *
 * const cogitator = new Cogitator({ tracer: await openTelemetry() });
 * ```
 *
 * @throws {CogitatorError} `UNIMPLEMENTED` if `@opentelemetry/api` is not installed.
 */
export async function openTelemetry(
  options: OpenTelemetryOptions = {},
): Promise<Tracer> {
  const known = ["tracerProvider", "meterProvider", "recordContent"];
  checkKeys(options, known, "openTelemetry()");
  const { tracerProvider, meterProvider, recordContent = false } = options;
  // The "false" of an environment variable must not turn it on.
  if (typeof recordContent !== "boolean") {
    throw failure("CONFIGURATION_ERROR", "recordContent must be a boolean.");
  }
  const api = await importPeer(
    "@opentelemetry/api",
    () => import("@opentelemetry/api"),
  );
  const tracer = (tracerProvider ?? api.trace).getTracer(SCOPE);
  return new SpanTracer({ api, tracer, recordContent }, meterProvider);
}

class SpanTracer implements Tracer {
  readonly #destination: Destination;
  readonly #meterProvider: Otel.MeterProvider | undefined;
  readonly #roots = new WeakMap<Run, Otel.Context>();
  readonly #metrics = new WeakMap<Otel.MeterProvider, Metrics>();
  #warned = false;

  constructor(destination: Destination, meterProvider?: Otel.MeterProvider) {
    this.#destination = destination;
    this.#meterProvider = meterProvider;
  }

  async trace<T>(
    run: Run,
    activity: Activity,
    work: (watcher?: CallWatcher) => Promise<T>,
  ): Promise<T> {
    const begun = this.#safely(run, () => this.#begin(run, activity));
    if (!begun) return work();
    const { recording, context } = begun;
    const end = (settled: Settled): void =>
      this.#safely(run, () => recording.end(settled, this.#currentMetrics()));
    try {
      const value = await this.#destination.api.context
        .with(context, () => work(recording));
      end({ value });
      return value;
    } catch (error) {
      end({ error });
      throw error;
    }
  }

  #begin(
    run: Run,
    activity: Activity,
  ): { recording: Recording; context: Otel.Context } {
    const { api } = this.#destination;
    const active = api.context.active();
    // With no context manager nothing is ever active, but a run is still one trace.
    const parent = api.trace.getSpan(active)
      ? active
      : this.#roots.get(run) ?? active;
    const recording = new Recording(this.#destination, run, activity, parent);
    const context = api.trace.setSpan(parent, recording.span);
    if (activity.type === "run") {
      this.#roots.set(run, context);
      const ids = recording.span.spanContext();
      if (api.isSpanContextValid(ids)) run.traceId = ids.traceId;
    }
    return { recording, context };
  }

  /** Unlike a tracer, a meter taken before the SDK is set up stays deaf for good. */
  #currentMetrics(): Metrics {
    const provider = this.#meterProvider ??
      this.#destination.api.metrics.getMeterProvider();
    const metrics = this.#metrics.get(provider) ??
      new Metrics(() => provider.getMeter(SCOPE));
    this.#metrics.set(provider, metrics);
    return metrics;
  }

  /** Samplers and processors are the app's code, and run inside ours. */
  #safely<T>(run: Run, record: () => T): T | undefined {
    try {
      return record();
    } catch (error) {
      if (this.#warned) return;
      this.#warned = true;
      run.settings.logger.error("Tracing failed; runs go on", { error });
    }
  }
}
