/**
 * Where a run stands, and how that is kept in its journal. Each node and each
 * state key has one entry, which is overwritten, so a record does not grow with
 * the number of steps.
 * @module
 */

import { failure } from "../protocol/error.ts";
import type { Journal } from "../runs/journal.ts";
import { hashOf } from "../runs/places.ts";
import { freeze, State, type Write } from "./state.ts";
import type { AnyWorkflow, GraphNode, WorkflowCaps } from "./workflow.ts";

/** What one node, or one item of a map, came to. */
export interface Finished {
  /** Its output. */
  output?: unknown;
  /** Its changes to the state. */
  writes?: Write[];
  /** The nodes that it leads to, when not all of its targets. */
  to?: readonly string[];
}

/** How far a node's visit, or an item of a map, has got. */
export interface Attempt {
  /** Its function was entered and has not been seen to end. */
  started?: true;
  /** It is done, and waits for the rest of its step. */
  result?: Finished;
}

/** One node's entry. */
export interface NodeRecord extends Attempt {
  /** Its kind when the entry was made. */
  kind: GraphNode["kind"];
  /** How many visits it has completed. */
  visits: number;
  /** While it is due: the step that led to it. */
  due?: number;
  /** While it is due: the node that first led to it. */
  from?: string;
  /** The step of its last completed visit. */
  step?: number;
  /** That visit's output. */
  output?: unknown;
  /** See {@link Finished.to}. */
  to?: readonly string[];
  /** A hash of its targets when it finished, which a router may have thousands of. Set only in a journal. */
  edges?: number;
}

/**
 * What a journal says of the run as a whole.
 * @internal
 */
export interface Header {
  /** The workflow's own name. */
  name: string;
  /** The same for all legs of the run. */
  workflowId: string;
  /** `running` also stands for a run whose process died. */
  status: "running" | "paused" | "failed" | "completed";
  /** The caps that its callers have set. */
  caps: WorkflowCaps;
  /** The id of the last request that worked on it. */
  request?: string;
}

/** The header of the workflow run in a record's journal, if it holds one. */
export function headerOf(journal: Journal): Header | undefined {
  return journal.get<Header>("workflow");
}

/** A run's state and the entries of its nodes. */
export class Progress {
  /** The run's state. */
  readonly state: State;
  /** By node index. */
  readonly records: (NodeRecord | undefined)[];
  /** Whether changes go to the journal. A run that is kept only on a pause starts without. */
  saving = false;

  readonly #workflow: AnyWorkflow;
  readonly #root: Journal;
  readonly #nodes: Journal;
  readonly #values: Journal;
  /** The step that ended last in this leg, and whether it had just one node. */
  #lastStep = 0;
  #lastWasAlone = false;

  /** Starts empty. */
  constructor(workflow: AnyWorkflow, root: Journal) {
    this.state = new State(workflow.reducers);
    this.records = new Array(workflow.nodes.size).fill(undefined);
    this.#workflow = workflow;
    this.#root = root;
    this.#nodes = root.at("node");
    this.#values = root.at("state");
  }

  /**
   * Reads the journal.
   * @throws {CogitatorError} `CHECKPOINT_MISMATCH` if the graph no longer fits it.
   */
  load(): void {
    const { nodes, entryPoint } = this.#workflow;
    for (const [name, record] of this.#nodes.entries<NodeRecord>()) {
      const node = nodes.get(name);
      if (!node) mismatch(name, "is gone");
      if (node.kind !== record.kind) mismatch(name, `was a ${record.kind}`);
      if (record.edges !== undefined && record.edges !== edgesOf(node)) {
        mismatch(name, "has run, and now leads to other nodes");
      }
      for (const target of record.result?.to ?? []) {
        if (!nodes.has(target)) mismatch(target, "is gone");
      }
      record.output = freeze(record.output, name);
      record.result &&= freeze(record.result, name);
      this.records[node.index] = record;
    }
    if (!this.records[nodes.get(entryPoint)!.index]) {
      mismatch(entryPoint, "has become the entry point");
    }
    this.state.apply(
      this.#values.entries().map(([key, value]) => [key, freeze(value, key)]),
    );
    this.saving = true;
  }

  /** Puts everything in the journal, and keeps it current from now on. */
  startSaving(): void {
    if (this.saving) return;
    this.saving = true;
    for (const node of this.#workflow.nodes.values()) {
      if (this.records[node.index]) this.save(node);
    }
    for (const [key, value] of Object.entries(this.state.values)) {
      this.#values.set(key, value);
    }
  }

  /** Notes a change to the header. */
  saveHeader(header: Header): void {
    if (this.saving) this.#root.set("workflow", header);
  }

  /** Notes a change to a node's entry. */
  save(node: GraphNode): void {
    if (!this.saving) return;
    const record = this.records[node.index]!;
    if (record.visits || record.result) {
      record.edges ??= edgesOf(node);
    }
    this.#nodes.set(node.name, record);
  }

  /** Changes the state. */
  write(changes: ReadonlyMap<string, unknown>): void {
    this.state.apply(changes);
    if (!this.saving) return;
    for (const [key, value] of changes) this.#values.set(key, value);
  }

  /**
   * Makes a node due.
   * @returns `false` if it already was.
   */
  lead(node: GraphNode, from: GraphNode | undefined, step: number): boolean {
    // Every field is listed, so that all records have one shape.
    const record = this.records[node.index] ??= {
      kind: node.kind,
      visits: 0,
      due: undefined,
      from: undefined,
      started: undefined,
      result: undefined,
      step: undefined,
      output: undefined,
      to: undefined,
      edges: undefined,
    };
    if (record.due !== undefined) return false;
    record.due = step;
    record.from = from?.name;
    this.save(node);
    return true;
  }

  /** Ends a node's visit, with its result. */
  complete(node: GraphNode, step: number): void {
    const record = this.records[node.index]!;
    this.#lastWasAlone = step !== this.#lastStep;
    this.#lastStep = step;
    record.visits++;
    record.step = step;
    record.output = record.result!.output;
    record.to = record.result!.to;
    record.due = record.from = record.result = undefined;
    this.save(node);
  }

  /** What a node that is due gets as its `input`. */
  inputOf(node: GraphNode): unknown {
    const { due, from } = this.records[node.index]!;
    const { sources, join } = node;
    // Then only `from` can have run since, however many sources there are.
    const followsOne = this.#lastWasAlone && due === this.#lastStep;
    if (sources.length > 1 && !followsOne) {
      const outputs: unknown[] = [];
      for (const { index } of sources) {
        const source = this.records[index];
        if (
          source?.step! >= due! && (source!.to?.includes(node.name) ?? true)
        ) {
          outputs.push(source!.output);
        }
      }
      if (outputs.length > (join ? 0 : 1)) return outputs;
    }
    if (from === undefined) return undefined;
    const source = sources[0]?.name === from
      ? sources[0]
      : this.#workflow.nodes.get(from)!;
    const { output } = this.records[source.index]!;
    return join ? [output] : output;
  }
}

function edgesOf({ targets }: GraphNode): number {
  return hashOf(JSON.stringify(targets.map(({ name }) => name).sort()));
}

/** Refuses a checkpoint that the workflow has changed too much for. */
export function mismatch(node: string, change: string): never {
  throw failure(
    "CHECKPOINT_MISMATCH",
    `The workflow no longer fits this checkpoint: node "${node}" ${change}. ` +
      `Resume it on the version that started it, or start a new run.`,
  );
}
