/**
 * What runs tell a tracer. With none set, nothing here is built or called.
 * @module
 */

import type { ChatOptions } from "../chat/options.ts";
import type { ToolCall } from "../protocol/message.ts";
import type { Usage } from "../protocol/usage.ts";
import type { Run } from "./run.ts";
import type { Verdict } from "./waits.ts";

/**
 * A piece of a run that is worth a span.
 * @internal
 */
export type Activity =
  /** One leg of a run: from its start or a resume, to its end or a pause. */
  | { type: "run" }
  /** An agent inside a tool call, a workflow node or a swarm's turn. */
  | { type: "agent"; name: string }
  /** A call to one model, its retries included. */
  | { type: "model"; id: string; request: ChatOptions }
  /** A visit to a workflow node, or one item of a map. */
  | { type: "node"; name: string; visit: number; index?: number }
  /** A tool call. `state` has its outcome once the work has ended. */
  | {
    type: "tool";
    description: string;
    state: {
      call: ToolCall;
      verdict?: Verdict;
      outcome?: { result?: unknown; error?: string };
      unknown?: true;
    };
  };

/**
 * Hears of a model call while it is under way.
 * @internal
 */
export interface CallWatcher {
  /** A chunk has arrived. */
  chunk(): void;
  /** Once for each request, failed ones too. */
  spend(usage: Usage | undefined, cost: number | undefined): void;
}

/** Watches runs. `openTelemetry()` from `@cognikit/core/otel` makes one. */
export interface Tracer {
  /**
   * Calls `work` at once, and settles as it does.
   * @internal
   */
  trace<T>(
    run: Run,
    activity: Activity,
    work: (watcher?: CallWatcher) => Promise<T>,
  ): Promise<T>;
}

/** Does `work`, under the run's tracer if it has one. */
export function traced<T>(
  run: Run,
  describe: () => Activity,
  work: (watcher?: CallWatcher) => Promise<T>,
): Promise<T> {
  const { tracer } = run.settings;
  return tracer ? tracer.trace(run, describe(), work) : work();
}
