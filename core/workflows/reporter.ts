/**
 * Tells a run's caller what its nodes are doing.
 * @module
 */

import type { JsonObject } from "../protocol/json.ts";
import { publicError } from "../protocol/public_error.ts";
import { emit, type Run } from "../runs/run.ts";

/** Callbacks on a run's nodes. One that throws is logged, and the run goes on. */
export interface WorkflowListeners {
  /** A node begins a visit, or takes one up again. */
  onNodeStart?(nodeName: string): unknown;
  /** A node is done. With checkpoints, that is stored by now. */
  onNodeComplete?(nodeName: string, output: unknown, duration: number): unknown;
  /** A node has failed, after any retries. */
  onNodeError?(nodeName: string, error: unknown): unknown;
  /** A node has called `reportProgress`, or a map has got further. */
  onNodeProgress?(nodeName: string, progress: number): unknown;
}

/** While a run is stored, its events are held back until what they tell of has been. */
export class Reporter {
  /** Set while the caller is slow to read. Await it, and clear it, before starting more. */
  behind: Promise<void> | undefined;
  readonly #run: Run;
  readonly #listeners: WorkflowListeners;
  readonly #heard: boolean;
  #held: (() => void)[] | undefined;

  /** With `hold`, events wait for {@link Reporter.commit}. */
  constructor(run: Run, listeners: WorkflowListeners, hold: boolean) {
    const { onNodeStart, onNodeComplete, onNodeError, onNodeProgress } =
      listeners;
    this.#run = run;
    this.#listeners = listeners;
    this.#heard = Boolean(
      run.sink ?? onNodeStart ?? onNodeComplete ?? onNodeError ??
        onNodeProgress,
    );
    if (hold && this.#heard) this.#held = [];
  }

  /** Stores the journal, and then sends the events that were waiting for that. */
  async commit(): Promise<void> {
    const held = this.#held?.splice(0);
    await this.#run.flush();
    held?.forEach((send) => send());
  }

  /** The run begins, or goes on. */
  began(data: JsonObject): void {
    this.#tell("workflow_started", data);
  }

  /** A node begins. */
  started(nodeName: string, timestamp: number): void {
    if (!this.#heard) return;
    this.#tell(
      "node_started",
      { nodeName, timestamp },
      () => this.#listeners.onNodeStart?.(nodeName),
    );
  }

  /** A node is done. */
  completed(nodeName: string, output: unknown, duration: number): void {
    if (!this.#heard) return;
    this.#tell(
      "node_completed",
      { nodeName, output, duration },
      () => this.#listeners.onNodeComplete?.(nodeName, output, duration),
    );
  }

  /** A node has failed. Only the callback gets the error itself. */
  failed(nodeName: string, error: unknown): void {
    const { message, code } = publicError(error);
    this.#tell(
      "node_error",
      { nodeName, error: message, code },
      () => this.#listeners.onNodeError?.(nodeName, error),
    );
  }

  /** A node has got further. This is not stored, so it is never held. */
  progressed(nodeName: string, progress: number): void {
    if (!this.#heard) return;
    this.#send(
      "node_progress",
      { nodeName, progress },
      () => this.#listeners.onNodeProgress?.(nodeName, progress),
    );
  }

  #tell(event: string, data: JsonObject, callback?: () => unknown): void {
    if (this.#held) this.#held.push(() => this.#send(event, data, callback));
    else this.#send(event, data, callback);
  }

  #send(event: string, data: JsonObject, callback?: () => unknown): void {
    const run = this.#run;
    this.behind = emit(run, { type: "workflow", event, data }) || this.behind;
    const log = (error: unknown): void =>
      run.settings.logger.error("A workflow listener failed", { event, error });
    try {
      const result = callback?.();
      if (result instanceof Promise) result.catch(log);
    } catch (error) {
      log(error);
    }
  }
}
