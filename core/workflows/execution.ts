/**
 * Takes a run through its graph, a step at a time. All nodes of a step see the
 * same state, and their writes land together when the last has finished. So
 * neither the path taken nor the final state depends on timing.
 * @module
 */

import type { AgentHost } from "../agents/host.ts";
import { failure } from "../protocol/error.ts";
import { isMasked } from "../protocol/public_error.ts";
import type { Journal } from "../runs/journal.ts";
import { untilPaused } from "../runs/pool.ts";
import type { Run } from "../runs/run.ts";
import { Paused } from "../runs/waits.ts";
import { Frontier } from "./frontier.ts";
import { itemsOf, runMap } from "./map.ts";
import type { Attempt, Finished, Progress } from "./progress.ts";
import type { Reporter } from "./reporter.ts";
import {
  isThenable,
  perform,
  repeatsEffects,
  routeOf,
  type Task,
} from "./task.ts";
import type { AnyWorkflow, GraphNode, WorkflowCaps } from "./workflow.ts";

/** What an {@link Execution} is made from. */
export interface ExecutionParts {
  /** The runtime. */
  host: AgentHost;
  /** The run that it is the work of. */
  run: Run;
  /** The graph. */
  workflow: AnyWorkflow;
  /** The same for all legs of the run. */
  workflowId: string;
  /** Where the run stands. */
  progress: Progress;
  /** Tells the caller. */
  reporter: Reporter;
  /** The caps of this leg. */
  caps: Required<WorkflowCaps>;
  /** The nodes that may be repeated though their outcome is unknown. */
  rerun: readonly string[];
}

/** Nodes that never wait would otherwise keep timers and other requests out. */
const YIELD_AFTER_MS = 50;

/** One leg of a workflow's run. */
export class Execution {
  readonly host: AgentHost;
  readonly run: Run;
  readonly workflow: AnyWorkflow;
  readonly workflowId: string;
  readonly progress: Progress;
  readonly reporter: Reporter;
  readonly caps: Required<WorkflowCaps>;
  /** By node index, the milliseconds of its last visit in this leg. */
  readonly durations: Float64Array;
  /** The step under way, from 1. */
  step = 1;
  /** The first failure of a node. */
  failed: { nodeName: string; error: unknown } | undefined;

  readonly #frontier: Frontier;
  readonly #rerun: Set<string>;
  /** The branches of the journal that the step's nodes may have written to. */
  readonly #branches = new Map<GraphNode, Journal>();
  #yieldAt = Date.now() + YIELD_AFTER_MS;

  /** Finds what is due: the entry point of a new run, or what `progress` has loaded. */
  constructor(parts: ExecutionParts) {
    const { workflow, progress } = parts;
    this.host = parts.host;
    this.run = parts.run;
    this.workflow = workflow;
    this.workflowId = parts.workflowId;
    this.progress = progress;
    this.reporter = parts.reporter;
    this.caps = parts.caps;
    this.durations = new Float64Array(workflow.nodes.size);
    this.#frontier = new Frontier(workflow.reach);
    this.#rerun = new Set(parts.rerun);
    const entry = workflow.nodes.get(workflow.entryPoint)!;
    if (!progress.records[entry.index]) {
      this.#lead(entry, undefined);
      return;
    }
    for (const node of workflow.nodes.values()) {
      const { due, from, step = 0 } = progress.records[node.index] ?? {};
      this.step = Math.max(this.step, step + 1);
      if (due === undefined) continue;
      this.#frontier.add(node, workflow.nodes.get(from!));
      this.branchOf(node);
    }
  }

  /**
   * Runs until nothing is due.
   * @throws {Paused} When a step has done all that it can without an answer.
   */
  async finish(): Promise<void> {
    this.#refuseUnknownOutcomes();
    const { records } = this.progress;
    for (let step; (step = this.#frontier.next()).length > 0; this.step++) {
      for (const node of step) this.#checkVisits(node);
      if (step.length === 1) {
        if (!records[step[0].index]!.result) await this.#visit(step[0]);
      } else {
        const left = step.filter((node) => !records[node.index]!.result);
        const { maxConcurrency } = this.caps;
        await this.each(left, maxConcurrency, (node) => this.#visit(node));
      }
      this.#endStep(step);
    }
  }

  /** Does `work` for each item, `limit` at a time, and stores what finishes. */
  async each<T>(
    items: readonly T[],
    limit: number,
    work: (item: T) => Promise<void>,
  ): Promise<void> {
    let unstarted = items.length;
    let running = 0;
    await untilPaused(items, limit, async (item) => {
      unstarted--;
      running++;
      try {
        await work(item);
      } catch (error) {
        if (!(error instanceof Paused)) unstarted = 0;
        throw error;
      } finally {
        // A result is stored with the next start. If none is coming, it must not
        // wait for the slowest sibling. A failed write stops the run by itself.
        if (--running > 0 && unstarted <= 0 && this.progress.saving) {
          this.reporter.commit().catch(() => {});
        }
      }
    });
  }

  /** Call before starting work. @returns A promise if it should wait first. */
  pace(now: number): Promise<void> | undefined {
    const { behind } = this.reporter;
    this.reporter.behind = undefined;
    if (behind) return this.#storing(behind);
    if (now < this.#yieldAt) return undefined;
    return new Promise((resolve) =>
      setTimeout(() => {
        this.#yieldAt = Date.now() + YIELD_AFTER_MS;
        resolve();
      })
    );
  }

  /** A node's own branch of the journal. It is emptied when the step ends. */
  branchOf(node: GraphNode): Journal {
    const branch = this.run.journal.at("work").at(node.name);
    this.#branches.set(node, branch);
    return branch;
  }

  /** Records whether a task's function has been entered and not yet left. */
  mark({ node, index, record }: Task, started: Attempt["started"]): void {
    record.started = started;
    if (index === undefined) this.progress.save(node);
    else itemsOf(this.#branches.get(node)!).set(`${index}`, record);
  }

  /** Logs a failure that will not be the run's own, if clients are not told its cause. */
  log({ name }: GraphNode, error: unknown): void {
    if (!isMasked(error)) return;
    const { id: runId, settings: { logger } } = this.run;
    logger.error("A workflow node failed", { node: name, runId, error });
  }

  /** Results are stored with the next start, which a wait must not put off. */
  async #storing<T>(wait: PromiseLike<T>): Promise<T> {
    const stored = this.progress.saving && this.reporter.commit();
    return (await Promise.all([this.run.stopper.race(wait), stored]))[0];
  }

  async #visit(node: GraphNode): Promise<void> {
    const { progress, reporter } = this;
    const record = progress.records[node.index]!;
    const startedAt = Date.now();
    const wait = this.pace(startedAt);
    if (wait) await wait;
    this.run.stopper.check();
    reporter.started(node.name, startedAt);
    let result: Finished;
    try {
      if (node.work) {
        const task: Task = {
          node,
          visit: record.visits + 1,
          index: undefined,
          item: undefined,
          rerun: this.#rerun.size > 0 && this.#rerun.has(node.name),
          record,
        };
        result =
          await (node.mapping ? runMap(this, node, task) : perform(this, task));
      } else {
        // A node that only routes hands its input on.
        result = { output: Object.freeze(progress.inputOf(node)) };
        if (node.choose) {
          const chosen = node.choose(progress.state.copy());
          result.to = this.#routeOf(
            node,
            isThenable(chosen) ? await this.#storing(chosen) : chosen,
          );
        }
      }
    } catch (error) {
      if (error instanceof Paused) throw error;
      if (this.failed) this.log(node, error);
      this.failed ??= { nodeName: node.name, error };
      reporter.failed(node.name, error);
      throw error;
    }
    record.started = undefined;
    record.result = result;
    progress.save(node);
    const duration = this.durations[node.index] = Date.now() - startedAt;
    reporter.completed(node.name, result.output, duration);
  }

  #routeOf(node: GraphNode, chosen: unknown): string[] {
    const { nodes } = this.workflow;
    return routeOf(
      node,
      chosen,
      (name) => !!nodes.get(name)?.sources.includes(node),
      `does not list "${node.name}" in its after`,
    );
  }

  /** There is no `await` here, so a step's end is stored whole or not at all. */
  #endStep(step: GraphNode[]): void {
    const { progress, workflow: { nodes } } = this;
    const { records } = progress;
    progress.write(progress.state.combine(step.map(({ name, index }) => ({
      name,
      writes: records[index]!.result!.writes,
    }))));
    for (const node of step) progress.complete(node, this.step);
    this.#frontier.finish(step);
    for (const node of step) {
      const { to } = records[node.index]!;
      if (to) { for (const name of to) this.#lead(nodes.get(name)!, node); }
      else for (const target of node.targets) this.#lead(target, node);
    }
    // The caller's word was for the visit that had been cut off, not for later ones.
    if (this.#rerun.size) this.#rerun.clear();
    if (this.#branches.size === 0) return;
    for (const branch of this.#branches.values()) branch.clear();
    this.#branches.clear();
    // A node that started over need not have asked the same questions.
    for (const wait of this.run.waits.all()) this.run.waits.remove(wait);
  }

  #lead(node: GraphNode, from: GraphNode | undefined): void {
    if (this.progress.lead(node, from, this.step)) {
      this.#frontier.add(node, from);
    }
  }

  #checkVisits({ name, index }: GraphNode): void {
    const { visits, result } = this.progress.records[index]!;
    if (visits < this.caps.maxIterations || result) return;
    throw failure(
      "WORKFLOW_CYCLE_DETECTED",
      `Node "${name}" has run ${visits} times, and maxIterations is ` +
        `${this.caps.maxIterations}. Check the loop's condition, or raise it.`,
    );
  }

  /** Comes before anything starts, so that the refusal changes nothing. */
  #refuseUnknownOutcomes(): void {
    const names: string[] = [];
    for (const [node, branch] of this.#branches) {
      const record = this.progress.records[node.index]!;
      if (!repeatsEffects(node) || this.#rerun.has(node.name)) continue;
      const items = itemsOf(branch).entries<Attempt>();
      if (record.started || items.some(([, item]) => item.started)) {
        names.push(node.name);
      }
    }
    if (names.length === 0) return;
    throw failure(
      "OUTCOME_UNKNOWN",
      `Node "${names[0]}" started earlier and did not finish, so it may have ` +
        `taken effect. To run it again, resume with rerun: ${
          JSON.stringify(names)
        }.`,
    );
  }
}
