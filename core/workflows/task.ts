/**
 * Runs a node's function, or one item of a map: "started" is stored first, and
 * an attempt that was cut off is never repeated unless that is known to be safe.
 * @module
 */

import { CogitatorError, failure } from "../protocol/error.ts";
import { isObject } from "../protocol/json.ts";
import { Stopper } from "../runs/stopper.ts";
import { traced } from "../runs/tracer.ts";
import { Paused } from "../runs/waits.ts";
import { Context } from "./context.ts";
import type { Execution } from "./execution.ts";
import type { Attempt, Finished } from "./progress.ts";
import { freeze, NotJson } from "./state.ts";
import type { GraphNode } from "./workflow.ts";

/** One visit to a node, or one item of that visit. */
export interface Task {
  /** The node. */
  readonly node: GraphNode;
  /** Which visit, from 1. */
  readonly visit: number;
  /** In a map, the item's place. */
  readonly index: number | undefined;
  /** In a map, the item. */
  readonly item: unknown;
  /** Whether the caller lets an effect of unknown outcome be repeated. */
  readonly rerun: boolean;
  /** How far it has got. */
  readonly record: Attempt;
}

const DEFAULT_RETRY_DELAY = 1_000;

/** The failure of a node that did something that no node may. */
export function stepFailed(node: GraphNode, fault: string): CogitatorError {
  return failure("WORKFLOW_STEP_FAILED", `Node "${node.name}" ${fault}.`);
}

/** Whether running a node again after it was cut off needs the caller's word. */
export function repeatsEffects({ work }: GraphNode): boolean {
  return !!work && !work.journaled && !work.idempotent;
}

/**
 * Runs a task, with its retries. The caller records the result.
 * @throws {Paused} If it waits for an answer.
 */
export function perform(execution: Execution, task: Task): Promise<Finished> {
  const { node: { name }, visit, index } = task;
  return traced(
    execution.run,
    () => ({ type: "node", name, visit, index }),
    () => runTask(execution, task),
  );
}

async function runTask(
  execution: Execution,
  task: Task,
): Promise<Finished> {
  const { run, reporter, progress } = execution;
  const { node, record } = task;
  const { fn, timeout, retries = 0 } = node.work!;
  const grace = run.settings.limits.abortGrace;
  for (let attempt = 0;; attempt++) {
    const before = record.started;
    execution.mark(task, true);
    if (progress.saving) await reporter.commit();
    if (run.stopper.reason) {
      execution.mark(task, before);
      throw run.stopper.reason;
    }

    const context = new Context(execution, task);
    const stopper = timeout ? Context.stopperOf(context) : run.stopper;
    if (timeout) stopper.stopAfter(timeout, () => tooLong(node));
    run.effectStarted = true;
    let value: unknown;
    let thrown: { error: unknown } | undefined;
    try {
      value = fn(context);
      if (isThenable(value)) value = await stopper.race(value, grace);
    } catch (error) {
      thrown = { error };
    }
    const steps = Context.close(context);
    const underWay = steps?.close();
    if (underWay) await settle(underWay, stopper, grace);
    Context.dispose(context);

    const cutOff = thrown && stopper.reason;
    if (!cutOff && steps?.paused) {
      execution.mark(task, undefined);
      throw new Paused();
    }
    // Should the result be unusable, the node has still run, so it stays marked.
    if (!thrown) return toFinished(execution, task, value);
    if (!cutOff) execution.mark(task, undefined);
    const error = cutOff || thrown.error;
    const safe = cutOff ? !repeatsEffects(node) : mayPass(error);
    if (!safe || attempt >= retries || run.stopper.reason) throw error;
    execution.log(node, error);
    if (progress.saving) await reporter.commit();
    await run.stopper.sleep(node.work!.retryDelay ?? DEFAULT_RETRY_DELAY);
  }
}

/** Whether a value needs awaiting. Awaiting one that does not would cost most of a step. */
export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown>)?.then === "function";
}

/** Waits for steps that the node left running, but only briefly after a stop. */
async function settle(
  underWay: Promise<unknown>,
  stopper: Stopper,
  grace: number,
): Promise<void> {
  const limit = new Stopper();
  const off = stopper.onStop((reason) => limit.stopAfter(grace, () => reason));
  await limit.race(underWay).catch(() => {});
  off();
  limit.dispose();
}

function mayPass(error: unknown): boolean {
  return !CogitatorError.isCogitatorError(error) ||
    (error.retryable !== false && error.code !== "OUTCOME_UNKNOWN");
}

function tooLong({ name, work }: GraphNode): CogitatorError {
  return failure(
    "RUN_TIMEOUT",
    `Node "${name}" took longer than ${work!.timeout} ms.`,
  );
}

function toFinished(
  execution: Execution,
  { node, index }: Task,
  value: unknown,
): Finished {
  if (value === undefined || value === null) return {};
  const shape = "; return { state, output, next }";
  if (!isObject(value)) throw stepFailed(node, `returned a bare value${shape}`);
  for (const key in value) {
    if (key === "state" || key === "output" || key === "next") continue;
    throw stepFailed(node, `returned the key "${key}"${shape}`);
  }
  const { state, output, next } = value;
  if (state !== undefined && !isObject(state)) {
    throw stepFailed(node, "returned a state that is not an object");
  }
  if (next !== undefined && index !== undefined) {
    throw stepFailed(node, "is a map, whose items cannot return next");
  }
  const unclear = state && execution.progress.state.unclearKey(state);
  if (unclear !== undefined) {
    throw stepFailed(
      node,
      `spread the state, so the reducer of "${unclear}" would take its value ` +
        "in twice; return only the keys that change",
    );
  }
  const { nodes } = execution.workflow;
  try {
    return {
      output: freeze(output, "output"),
      writes: state && execution.progress.state.writesOf(state),
      to: next === undefined
        ? undefined
        : routeOf(node, next, (name) => nodes.has(name), "is not a node"),
    };
  } catch (error) {
    if (!(error instanceof NotJson)) throw error;
    throw stepFailed(node, `returned what JSON cannot keep: ${error.message}`);
  }
}

/** Checks the name or names that a node leads to. */
export function routeOf(
  node: GraphNode,
  chosen: unknown,
  allowed: (name: string) => boolean,
  otherwise: string,
): string[] {
  const names: string[] = Array.isArray(chosen) ? [...chosen] : [chosen];
  for (const name of names) {
    if (allowed(name)) continue;
    const shown = typeof name === "string"
      ? JSON.stringify(name.slice(0, 128))
      : `a value of type ${typeof name}`;
    throw stepFailed(node, `chose ${shown}, which ${otherwise}`);
  }
  return names;
}
