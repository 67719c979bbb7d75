/**
 * Starts and resumes runs of workflows.
 * @module
 */

import {
  decideAsOther,
  type DecideOptions,
  type Receipt,
} from "../agents/decide.ts";
import type { AgentHost } from "../agents/host.ts";
import { failure } from "../protocol/error.ts";
import { generateId } from "../protocol/id.ts";
import { checkId } from "../runs/check.ts";
import { accessDenied, fromStore } from "../runs/store_errors.ts";
import type { RecordHead, Store } from "../store/store.ts";
import { checkCaps } from "./caps.ts";
import {
  type CheckpointStore,
  storeOf,
  workflowNameOf,
} from "./checkpoints.ts";
import { startingState } from "./input.ts";
import { Leg, type LegPlan } from "./leg.ts";
import type {
  ExecuteOptions,
  ResumeOptions,
  WorkflowEvent,
  WorkflowResult,
  WorkflowRunOptions,
} from "./options.ts";
import { streamEvents } from "./stream.ts";
import type { AnyWorkflow, Workflow, WorkflowCaps } from "./workflow.ts";

/** The first of `stores` that has a run's record, with that record's head. */
export async function locateRun(
  stores: readonly (Store | undefined)[],
  id: string,
): Promise<{ store: Store; head: RecordHead } | undefined> {
  for (const store of new Set(stores)) {
    const found = store && await fromStore(store.read({ kind: "run", id }));
    if (found) return { store, head: found.head };
  }
}

/**
 * Runs workflows. A run that fails resolves, with `status: "failed"` and the id
 * to resume from. A call rejects only when it is refused, and no node has run.
 */
export class WorkflowExecutor {
  readonly #host: AgentHost;
  readonly #checkpoints: Store | undefined;

  /**
   * Makes an executor. It starts nothing.
   * @param checkpoints Where runs are kept. Without it, paused runs go to the runtime's own store.
   */
  constructor(cogitator: AgentHost, checkpoints?: Store | CheckpointStore) {
    if (!cogitator?.runner) {
      throw failure(
        "CONFIGURATION_ERROR",
        "WorkflowExecutor needs a Cogitator.",
      );
    }
    this.#host = cogitator;
    this.#checkpoints = checkpoints && storeOf(checkpoints);
  }

  /** Runs a workflow, with `input` laid over its initial state. */
  async execute<State extends object>(
    workflow: Workflow<State>,
    input: Partial<State> = {},
    options: ExecuteOptions = {},
  ): Promise<WorkflowResult<State>> {
    const { checkpoint = false, request } = options;
    checkRun(workflow, options);
    if (checkpoint && !this.#checkpoints) {
      throw failure(
        "INVALID_INPUT",
        "checkpoint: true needs a store: new WorkflowExecutor(cogitator, store).",
      );
    }
    const leg = new Leg(this.#host, workflow, {
      // Every try of one request must land on the same record.
      runId: request ? `run_${request.id}` : generateId("run"),
      store: this.#checkpoints ?? this.#host.runner.settings.store,
      record: checkpoint || request ? "create" : "on-pause",
      target: { type: "workflow", name: options.servedAs ?? workflow.name },
      checkpointing: checkpoint,
      state: await startingState(workflow, input),
    }, options);
    return await leg.run() as WorkflowResult<State>;
  }

  /**
   * Goes on with a run that paused, failed or lost its process, passing over
   * the nodes that finished. For a completed run it gives the result again.
   *
   * @param id The run's `checkpointId` or `runId`.
   * @throws {CogitatorError} `CHECKPOINT_NOT_FOUND` unless it is a run of this
   * workflow that `options.userId` owns; `CHECKPOINT_MISMATCH` if the graph no longer fits it.
   */
  async resume<State extends object>(
    workflow: Workflow<State>,
    id: string,
    options: ResumeOptions = {},
  ): Promise<WorkflowResult<State>> {
    checkRun(workflow, options);
    checkRerun(workflow, options.rerun ?? []);
    const leg = new Leg(this.#host, workflow, {
      runId: id,
      ...await this.#find(workflow, id),
      record: "existing",
      checkpointing: true,
    }, options);
    return await leg.run() as WorkflowResult<State>;
  }

  /** Decides calls in somebody else's paused run, as one whom their tools' `approver` accepts. */
  async decide(
    workflow: AnyWorkflow,
    id: string,
    options: DecideOptions & WorkflowCaps,
  ): Promise<Receipt> {
    const { maxConcurrency, maxIterations } = options;
    const own = { maxConcurrency, maxIterations };
    return await decideAsOther(
      this.#host,
      {
        key: { kind: "run", id },
        ...await this.#find(workflow, id),
        parts: workflow.parts,
      },
      options,
      async (asOwner) => {
        const { status, error } = await this.resume(workflow, id, {
          ...own,
          ...asOwner,
        });
        if (status === "failed") throw error;
        return { status };
      },
    );
  }

  /** Like {@link WorkflowExecutor.execute}, as events. Leaving the loop early stops the run. */
  stream<State extends object>(
    workflow: Workflow<State>,
    input?: Partial<State>,
    options: Omit<ExecuteOptions, "sink"> = {},
  ): AsyncGenerator<WorkflowEvent<State>, void> {
    return streamEvents(
      options.signal,
      (own) => this.execute(workflow, input, { ...options, ...own }),
    );
  }

  /** Like {@link WorkflowExecutor.resume}, as events. Leaving the loop early stops the run. */
  resumeStream<State extends object>(
    workflow: Workflow<State>,
    id: string,
    options: Omit<ResumeOptions, "sink"> = {},
  ): AsyncGenerator<WorkflowEvent<State>, void> {
    return streamEvents(
      options.signal,
      (own) => this.resume(workflow, id, { ...options, ...own }),
    );
  }

  async #find(
    workflow: AnyWorkflow,
    id: string,
  ): Promise<Pick<LegPlan, "store" | "target">> {
    checkId(id ?? null, "checkpointId");
    const stores = [this.#checkpoints, this.#host.runner.settings.store];
    const found = await locateRun(stores, id);
    if (!found || workflowNameOf(found.head) !== workflow.name) {
      throw accessDenied({ kind: "run", id });
    }
    const { name } = JSON.parse(found.head.summary!);
    return { store: found.store, target: { type: "workflow", name } };
  }
}

/** Refuses a value that is not a built workflow. */
export function checkWorkflow(workflow: AnyWorkflow, subject: string): void {
  if (workflow?.nodes instanceof Map) return;
  throw failure(
    "CONFIGURATION_ERROR",
    `${subject} is not a workflow. Pass what WorkflowBuilder's build() gives.`,
  );
}

function checkRun(workflow: AnyWorkflow, options: WorkflowRunOptions): void {
  checkWorkflow(workflow, "The first argument");
  checkCaps(options, "INVALID_INPUT");
}

function checkRerun({ nodes }: AnyWorkflow, rerun: readonly string[]): void {
  if (!Array.isArray(rerun)) {
    throw failure("INVALID_INPUT", "rerun must be a list of node names.");
  }
  const unknown = rerun.find((name) => !nodes.has(name));
  if (unknown === undefined) return;
  const shown = JSON.stringify(String(unknown).slice(0, 128));
  throw failure("INVALID_INPUT", `rerun lists ${shown}, which is not a node.`);
}
