/**
 * One leg of a workflow's run, from taking its record to its result.
 * @module
 */

import { answersAny, applyAnswers } from "../agents/answers.ts";
import type { AgentHost } from "../agents/host.ts";
import { failure } from "../protocol/error.ts";
import { generateId } from "../protocol/id.ts";
import type { Pause } from "../protocol/run.ts";
import type { Run, RunPlan } from "../runs/run.ts";
import { accessDenied } from "../runs/store_errors.ts";
import { Paused } from "../runs/waits.ts";
import type { Store } from "../store/store.ts";
import { chooseCaps } from "./caps.ts";
import { Execution } from "./execution.ts";
import type { ResumeOptions, WorkflowResult } from "./options.ts";
import { type Header, headerOf, Progress } from "./progress.ts";
import { Reporter } from "./reporter.ts";
import type { AnyWorkflow } from "./workflow.ts";

/** Which run a leg belongs to. */
export interface LegPlan {
  /** The run's id, which is its record's. */
  runId: string;
  /** Where that record is. */
  store: Store;
  /** The name that the run was started under. */
  target: RunPlan["target"];
  /** How the record is used. */
  record: RunPlan["record"];
  /** Whether the caller is told the id as a `checkpointId`. */
  checkpointing: boolean;
  /** What a new run starts from. */
  state?: ReadonlyMap<string, unknown>;
}

/** Runs a workflow until it completes, pauses or fails. */
export class Leg {
  readonly #host: AgentHost;
  readonly #workflow: AnyWorkflow;
  readonly #plan: LegPlan;
  readonly #options: ResumeOptions;
  /** Set once nothing can refuse the leg any more. */
  #execution: Execution | undefined;

  /** Starts nothing. */
  constructor(
    host: AgentHost,
    workflow: AnyWorkflow,
    plan: LegPlan,
    options: ResumeOptions,
  ) {
    this.#host = host;
    this.#workflow = workflow;
    this.#plan = plan;
    this.#options = options;
  }

  /** Rejects only if the leg was refused, in which case no node has run. */
  async run(): Promise<WorkflowResult<object>> {
    const { name } = this.#workflow;
    const { runId, store, record, target } = this.#plan;
    const plan: RunPlan = {
      target,
      summary: { ...target, workflow: name },
      key: { kind: "run", id: runId },
      store,
      record,
      // Waiting also covers the lease of a process that has died.
      whenBusy: "enqueue",
      runId,
    };
    try {
      const pause = await this.#host.runner.run(
        plan,
        this.#options,
        (run) => this.#work(run),
      );
      return { ...this.#result(pause ? "paused" : "completed"), ...pause };
    } catch (thrown) {
      if (!this.#execution) throw thrown;
      const error = asError(thrown);
      const failedNode = this.#execution.failed?.nodeName;
      return { ...this.#result("failed"), error, failedNode };
    }
  }

  async #work(run: Run): Promise<Pause | undefined> {
    const options = this.#options;
    const workflow = this.#workflow;
    const { record, checkpointing, runId } = this.#plan;
    const stored = record !== "on-pause";
    const progress = new Progress(workflow, run.journal);
    const earlier = headerOf(run.journal);
    if (earlier || record === "existing") {
      await this.#takeUp(run, earlier, progress);
    } else {
      await run.loadDeps();
      progress.write(this.#plan.state!);
      if (stored) keep(run, progress);
    }

    const header: Header = {
      name: workflow.name,
      workflowId: earlier?.workflowId ?? generateId("wf"),
      status: "running",
      caps: {
        maxConcurrency: options.maxConcurrency ?? earlier?.caps.maxConcurrency,
        maxIterations: options.maxIterations ?? earlier?.caps.maxIterations,
      },
      request: options.request?.id,
    };
    const { workflowId } = header;
    const reporter = new Reporter(run, options, stored);
    const execution = new Execution({
      host: this.#host,
      run,
      workflow,
      workflowId,
      progress,
      reporter,
      caps: chooseCaps(header.caps, workflow),
      rerun: options.rerun ?? [],
    });
    reporter.began({ workflowId, ...checkpointing && { checkpointId: runId } });
    if (earlier?.status === "completed") {
      this.#execution = execution;
      return void await reporter.commit();
    }
    progress.saveHeader(header);
    // Nobody is told to resume from a checkpoint that was never stored.
    if (stored && !earlier) await reporter.commit();
    this.#execution = execution;
    try {
      await execution.finish();
      header.status = "completed";
    } catch (error) {
      header.status = error instanceof Paused ? "paused" : "failed";
      // Only an object can be marked as having come after an effect.
      if (header.status === "failed") throw asError(error);
      keep(run, progress);
      return run.pause();
    } finally {
      progress.saveHeader(header);
      if (stored) await reporter.commit();
    }
  }

  /** Checks that the run may go on, and records the caller's answers. */
  async #takeUp(
    run: Run,
    header: Header | undefined,
    progress: Progress,
  ): Promise<void> {
    const options = this.#options;
    const { request } = options;
    if (!header) throw accessDenied(run.plan.key);
    const retried = request !== undefined && request.id === header.request;
    const answering = !retried && answersAny(options);
    const finished = header.status === "completed";
    if (finished && !retried && (answering || options.unfinishedOnly)) {
      throw failure("RUN_NOT_PAUSED", "This run has completed.");
    }
    // The second of a double click must not try the failed node once more.
    if (run.hold!.waited && header.status === "failed" && !retried) {
      throw failure(
        answering ? "RUN_NOT_PAUSED" : "THREAD_BUSY",
        "Another request was running this workflow, and failed. Resume it again to go on.",
      );
    }
    progress.load();
    if (finished) {
      run.spent = run.journal.get<Pick<Run, "spent">>("carried")!.spent;
      return;
    }
    run.restore();
    await run.loadDeps();
    if (answering || (header.status === "paused" && !retried)) {
      await applyAnswers(run, options, this.#workflow.parts);
    }
  }

  #result(status: WorkflowResult["status"]): WorkflowResult<object> {
    const { run, progress, durations, workflowId } = this.#execution!;
    const nodeResults: WorkflowResult["nodeResults"] = new Map();
    for (const { name, index } of this.#workflow.nodes.values()) {
      const record = progress.records[index];
      if (!record?.visits && !record?.result) continue;
      const { output } = record.result ?? record;
      nodeResults.set(name, { output, duration: durations[index] });
    }
    return {
      status,
      workflowId,
      workflowName: this.#workflow.name,
      runId: run.id,
      ...this.#plan.checkpointing && { checkpointId: run.id },
      state: structuredClone(progress.state.values),
      nodeResults,
      duration: run.elapsed,
      usage: run.spent.usage,
      ...run.spent.cost !== undefined && { cost: run.spent.cost },
    };
  }
}

function asError(cause: unknown): Error {
  return cause instanceof Error
    ? cause
    : new Error("A node threw a value that is no Error.", { cause });
}

function keep(run: Run, progress: Progress): void {
  run.carry();
  progress.startSaving();
}
