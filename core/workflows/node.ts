/**
 * What a node is given, and what it gives back.
 * @module
 */

import type { Agent, AnyAgent, Awaitable } from "../agents/agent.ts";
import type { AgentAnswer } from "../agents/answer.ts";
import type { AgentHost } from "../agents/host.ts";
import type { Input } from "../agents/messages.ts";
import type { AnyTool } from "../agents/tool.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { DurableSteps } from "../runs/steps.ts";

/** The argument of a node's function. */
export interface NodeContext<State = JsonObject, Deps = unknown>
  extends DurableSteps {
  /** A shallow copy of the state as this step began. Its values are frozen. */
  readonly state: State;
  /**
   * The output of the node before this one. A join gets an array, of those
   * that ran; a map's node gets its item.
   */
  readonly input: unknown;
  /** In a map, the item's place in the list. */
  readonly index: number | undefined;
  /** The node's name. */
  readonly nodeId: string;
  /** Identifies this run of the workflow, across resumes. */
  readonly workflowId: string;
  /** The id that the run is stored and resumed under. */
  readonly runId: string;
  /** Counts the run's steps from 1. Nodes that run side by side share one. */
  readonly step: number;
  /** Counts this node's runs from 1. A retry or a resume is the same visit. */
  readonly visit: number;
  /** The same whenever this visit is tried again. Pass it to APIs that take one. */
  readonly idempotencyKey: string;
  /** Aborts when the run stops or this attempt times out. */
  readonly signal: AbortSignal;
  /** The run's owner, unless anonymous. */
  readonly userId: string | undefined;
  /** The JSON that was stored with the run. */
  readonly scope: unknown;
  /** What the app built for the run. */
  readonly deps: Deps;
  /** The runtime. */
  readonly cogitator: AgentHost;
  /** Tells the caller how far along the node is, from 0 to 100. */
  reportProgress(progress: number): void;
  /** Runs an agent as part of this node. If it pauses, so does the run, as with `interrupt`. */
  runAgent(agent: Agent<Deps>, input: Input): Promise<AgentAnswer>;
}

/** What a node's function may return. */
export interface NodeResult<State = JsonObject, Name extends string = string> {
  /** The keys to change. `undefined` removes one. */
  state?: Partial<State>;
  /** The `input` of the nodes that follow. */
  output?: unknown;
  /** The nodes to run next, in place of this node's edges. */
  next?: Name | readonly Name[];
}

/** A node's work. */
export type NodeFunction<
  State = JsonObject,
  Name extends string = string,
  Deps = unknown,
> = (
  context: NodeContext<State, Deps>,
) => Awaitable<NodeResult<State, Name> | undefined | void>;

/** A node, as a factory such as `agentNode` makes it. */
export interface WorkflowNode<
  State = JsonObject,
  Name extends string = string,
  Deps = unknown,
> {
  /** Describes it. The graph knows it by the name that it is added under. */
  readonly name: string;
  /** Its work. */
  readonly fn: NodeFunction<State, Name, Deps>;
  /** The agent or tool that does its work, whose own journal guards its effects. */
  readonly part?: AnyAgent | AnyTool;
}

/** How a node is run. In a map, these apply to each item. */
export interface NodeConfig {
  /** Milliseconds for one attempt. By default only the run's deadline applies. */
  timeout?: number;
  /**
   * Further attempts after a throw. One that timed out is tried again only if
   * that is safe: see `idempotent`.
   * @default 0
   */
  retries?: number;
  /**
   * Milliseconds between attempts.
   * @default 1000
   */
  retryDelay?: number;
  /** Lets an attempt that was cut off run again, with the same `idempotencyKey`. */
  idempotent?: boolean;
}

/** One item's entry in the output of a map that collects failures. */
export type MapOutcome<Output = unknown> =
  | { ok: true; output: Output }
  | { ok: false; error: { code: string; message: string } };

/** Combines a key's value with a node's write to it. It must not change either. */
export type Reducer<Value = unknown> = (current: Value, update: Value) => Value;
