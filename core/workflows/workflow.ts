/**
 * A workflow that has been built and checked.
 * @module
 */

import type { AnyAgent } from "../agents/agent.ts";
import type { AnyTool } from "../agents/tool.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { CompiledSchema } from "../protocol/schema.ts";
import type { NodeConfig, NodeFunction, Reducer } from "./node.ts";

/** Caps on one run of a workflow. */
export interface WorkflowCaps {
  /**
   * How many nodes may run at once.
   * @default 4
   */
  maxConcurrency?: number;
  /**
   * How often any one node may run, over all resumes. It bounds the passes of
   * a loop, and not the length of a graph.
   * @default 100
   */
  maxIterations?: number;
}

/**
 * The function of a node or a map, and how to run it.
 * @internal
 */
export interface Work extends NodeConfig {
  /** What to call. */
  fn: NodeFunction;
  /** Whether it goes on from its own journal, and so can always be entered again. */
  journaled: boolean;
}

/**
 * How a map treats its list.
 * @internal
 */
export interface Mapping {
  /** Reads the list from the state. */
  items(state: JsonObject): unknown;
  /** The state key that gets the outputs. */
  into: string | undefined;
  /** How many items may run at once. */
  concurrency: number | undefined;
  /** Whether a failed item is reported in the output rather than thrown. */
  collect: boolean;
}

/** A node in its place in a graph. */
export interface GraphNode {
  /** Unique in the workflow. */
  readonly name: string;
  /** Which builder method added it. */
  readonly kind: "node" | "map" | "conditional" | "loop" | "parallel";
  /** How many nodes were added before it. */
  readonly index: number;
  /** Set for a node or a map. */
  readonly work: Work | undefined;
  /** Set for a map. */
  readonly mapping: Mapping | undefined;
  /** Set for a conditional or a loop: names the targets to take. */
  readonly choose: ((state: JsonObject) => unknown) | undefined;
  /** The nodes with an edge to this one, those of its `after` first. */
  sources: GraphNode[];
  /** The nodes that its edges lead to. */
  targets: GraphNode[];
  /** Whether it has several sources, not counting those that loop back to it. */
  join: boolean;
  /** Set if a cycle starts here: the nodes that lead back, and the end of a pass in {@link Workflow.reach}. */
  cycle: { from: Set<GraphNode>; end: number } | undefined;
}

/** One edge of a graph. */
export interface WorkflowEdge {
  /** The node that it leaves. */
  from: string;
  /** The node that it leads to. */
  to: string;
  /** `always` is taken unless the node returns `next`; the others are chosen. */
  kind: "always" | "conditional" | "back" | "exit";
}

/** What `WorkflowBuilder.build` gives. It holds no state of any run. */
export interface Workflow<State = JsonObject> extends Readonly<WorkflowCaps> {
  /** Its checkpoints are kept under this name. */
  readonly name: string;
  /** What it is for. */
  readonly description?: string;
  /** The state that each run starts from. */
  readonly initialState: State;
  /** The node that runs first. */
  readonly entryPoint: string;
  /** In the order in which they were added. */
  readonly nodes: ReadonlyMap<string, GraphNode>;
  /** Every declared edge. */
  readonly edges: readonly WorkflowEdge[];
  /** Checks a run's input. */
  readonly input?: CompiledSchema;
  /** By state key. */
  readonly reducers: ReadonlyMap<string, Reducer>;
  /** The agents and tools that it may run. */
  readonly parts: readonly (AnyAgent | AnyTool)[];
  /** What work at each node can lead to next, by index, with the cycles taken out. */
  readonly reach: readonly (readonly number[])[];
}

/** A workflow with any state. */
export type AnyWorkflow = Workflow<object>;
