/**
 * The context of one attempt at a node. Most nodes read little of it, so each
 * member is made when it is first asked for.
 * @module
 */

import type { AgentHost } from "../agents/host.ts";
import { runNestedAgent } from "../agents/nested.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { Scope } from "../runs/run.ts";
import { Steps } from "../runs/steps.ts";
import { Stopper } from "../runs/stopper.ts";
import type { Execution } from "./execution.ts";
import type { NodeContext } from "./node.ts";
import type { Task } from "./task.ts";

/** Its private members, and the statics that reach them, are hidden from the node. */
export class Context implements NodeContext {
  readonly #execution: Execution;
  readonly #task: Task;
  #state: JsonObject | undefined;
  #stopper: Stopper | undefined;
  #scope: Scope | undefined;
  #steps: Steps | undefined;
  #closed = false;

  constructor(execution: Execution, task: Task) {
    this.#execution = execution;
    this.#task = task;
  }

  get state(): JsonObject {
    return this.#state ??= this.#execution.progress.state.lend();
  }

  get input(): unknown {
    const { node, index, item } = this.#task;
    return index === undefined ? this.#execution.progress.inputOf(node) : item;
  }

  get index(): number | undefined {
    return this.#task.index;
  }

  get nodeId(): string {
    return this.#task.node.name;
  }

  get workflowId(): string {
    return this.#execution.workflowId;
  }

  get runId(): string {
    return this.#execution.run.id;
  }

  get step(): number {
    return this.#execution.step;
  }

  get visit(): number {
    return this.#task.visit;
  }

  get idempotencyKey(): string {
    const { node, visit, index } = this.#task;
    // It goes into headers, which not every name can.
    const name = node.name.replace(
      /[^\w-]/g,
      (unit) => `%${unit.charCodeAt(0).toString(16)}.`,
    );
    return `${this.runId}:${idOf(name, visit, index)}`;
  }

  get signal(): AbortSignal {
    return Context.stopperOf(this).signal;
  }

  get userId(): string | undefined {
    return this.#execution.run.userId;
  }

  get scope(): unknown {
    return this.#execution.run.scope;
  }

  get deps(): unknown {
    return this.#execution.run.deps;
  }

  get cogitator(): AgentHost {
    return this.#execution.host;
  }

  get reportProgress(): NodeContext["reportProgress"] {
    return (progress) => {
      // A map reports its own progress, by items.
      if (this.#closed || this.index !== undefined) return;
      const percent = Math.min(Math.max(progress || 0, 0), 100);
      this.#execution.reporter.progressed(this.nodeId, percent);
    };
  }

  get interrupt(): NodeContext["interrupt"] {
    return (question) => this.#getSteps().interrupt(question);
  }

  get once(): NodeContext["once"] {
    return (key, effect) => this.#getSteps().once(key, effect);
  }

  get runAgent(): NodeContext["runAgent"] {
    return (agent, input) =>
      this.#getSteps().agent(
        agent.name,
        input,
        (scope) => runNestedAgent(this.cogitator, scope, agent, { input }),
      );
  }

  /** Stops the attempt, and stops with the run. */
  static stopperOf(context: Context): Stopper {
    return context.#stopper ??= new Stopper(context.#execution.run.stopper);
  }

  /** Does journaled work for a node, in a branch of its journal. */
  static within<T>(
    nodeContext: object,
    name: string,
    work: (scope: Scope, rerun: boolean) => Promise<T>,
  ): Promise<T> {
    const context = nodeContext as Context;
    return context.#getSteps().track(() => {
      const scope = context.#scope!;
      const journal = scope.journal.at("within").at(name);
      return work({ ...scope, journal }, context.#task.rerun);
    });
  }

  /** Refuses further steps. @returns The attempt's steps, if it took any. */
  static close(context: Context): Steps | undefined {
    context.#closed = true;
    return context.#steps;
  }

  /** Unlinks the attempt from the run. */
  static dispose(context: Context): void {
    context.#stopper?.dispose();
  }

  #getSteps(): Steps {
    if (this.#steps) return this.#steps;
    const { node, visit, index, rerun } = this.#task;
    const journal = this.#execution.branchOf(node);
    this.#scope = {
      run: this.#execution.run,
      journal: index === undefined ? journal : journal.at(`${index}`),
      stopper: Context.stopperOf(this),
    };
    this.#steps = new Steps(this.#scope, {
      id: idOf(node.name, visit, index),
      idempotent: node.work!.idempotent || rerun,
    });
    if (this.#closed) this.#steps.close();
    return this.#steps;
  }
}

function idOf(name: string, visit: number, index: number | undefined): string {
  return `${name}:${visit}${index === undefined ? "" : `.${index}`}`;
}
