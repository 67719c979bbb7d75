/**
 * Describing a workflow, and refusing a broken one.
 * @module
 */

import type { AnyAgent } from "../agents/agent.ts";
import type { AnyTool } from "../agents/tool.ts";
import { isObject, type JsonObject } from "../protocol/json.ts";
import { compileSchema, type Schema } from "../protocol/schema.ts";
import { checkKeys, checkPositive } from "../runs/check.ts";
import { assemble, type Draft, refusal } from "./assemble.ts";
import { checkCaps, checkCount } from "./caps.ts";
import type {
  NodeConfig,
  NodeFunction,
  Reducer,
  WorkflowNode,
} from "./node.ts";
import { freeze } from "./state.ts";
import { isThenable } from "./task.ts";
import type { Work, Workflow, WorkflowCaps } from "./workflow.ts";

/** A workflow's description, and the caps of a run that sets none. */
export interface WorkflowOptions extends WorkflowCaps {
  /** What it is for. */
  description?: string;
}

/** Where a node goes in the graph. */
export interface Placement<Name extends string = string> {
  /** The nodes that lead to it. They may be added later. */
  after?: Name | readonly Name[];
}

/** Options of {@link WorkflowBuilder.addNode}. */
export interface NodeOptions<Name extends string = string>
  extends Placement<Name> {
  /** Its timeout and retries. */
  config?: NodeConfig;
  /** Agents that it runs through `runAgent`, so that their calls can be decided. */
  agents?: readonly AnyAgent[];
}

/** Options of {@link WorkflowBuilder.addMap}. */
export interface MapOptions<State = JsonObject, Name extends string = string>
  extends NodeOptions<Name> {
  /** The state key that holds the list, or a pure function that gives it. */
  over: (keyof State & string) | ((state: State) => readonly unknown[]);
  /** A state key to store the map's output in. */
  into?: keyof State & string;
  /** How many items may run at once. By default the run's `maxConcurrency`. */
  concurrency?: number;
  /**
   * With `collect`, a failed item does not fail the run, and the output is a
   * list of `MapOutcome`.
   * @default "fail"
   */
  onError?: "fail" | "collect";
}

/** Options of {@link WorkflowBuilder.addLoop}. */
export interface LoopOptions<State = JsonObject, Name extends string = string>
  extends Placement<Name> {
  /** Whether to make another pass. */
  condition: (state: State) => boolean | Promise<boolean>;
  /** Where to go if so. */
  back: Name;
  /** Where to go if not. Left out, this branch ends. */
  exit?: Name;
}

const NODE_OPTIONS = ["after", "config", "agents"];
const MAP_OPTIONS = [...NODE_OPTIONS, "over", "into", "concurrency", "onError"];
const CONFIG = ["timeout", "retries", "retryDelay", "idempotent"];
const MAX_NAME_LENGTH = 128;

/**
 * Builds a {@link Workflow}. Give `Name` a union of the node names to have
 * every mention of one checked.
 *
 * @example
 * ```ts
 * import { WorkflowBuilder } from "@cognikit/core";
 *
 * const workflow = new WorkflowBuilder<{ n: number }, "add" | "again">("count")
 *   .initialState({ n: 0 })
 *   .addNode("add", ({ state }) => ({ state: { n: state.n + 1 } }))
 *   .addLoop("again", { after: "add", condition: ({ n }) => n < 3, back: "add" })
 *   .build();
 * ```
 */
export class WorkflowBuilder<
  State extends object = JsonObject,
  Name extends string = string,
  Deps = unknown,
> {
  readonly #name: string;
  readonly #options: WorkflowOptions;
  readonly #drafts: Draft[] = [];
  readonly #reducers = new Map<string, Reducer>();
  readonly #parts = new Set<AnyAgent | AnyTool>();
  #initialState = {} as State;
  #entryPoint: string | undefined;
  #input: Workflow["input"];

  /** Starts a workflow with no nodes. */
  constructor(name: string, options: WorkflowOptions = {}) {
    this.#name = name;
    this.#options = options;
    this.#checkName(name, "its name");
    const known = ["description", "maxConcurrency", "maxIterations"];
    checkKeys(options, known, `Workflow "${name}"`);
    checkCaps(options, "CONFIGURATION_ERROR");
  }

  /** Sets the JSON that each run starts from. */
  initialState(state: State): this {
    this.#need(isObject(state), "initialState must be an object");
    try {
      this.#initialState = freeze(state, "initialState");
    } catch (error) {
      this.#need(false, `${(error as Error).message}, which is not JSON`);
    }
    return this;
  }

  /** Names the first node. Needed unless exactly one node has no edge leading to it. */
  entryPoint(name: Name): this {
    this.#entryPoint = name;
    return this;
  }

  /** Declares the state keys that a request may set, and what they must fit. */
  input(schema: Schema): this {
    this.#input = compileSchema(schema, `Workflow "${this.#name}": input`);
    this.#need(
      isObject(this.#input.json.properties),
      "input must be the schema of an object, with its properties listed",
    );
    return this;
  }

  /** Makes every write to `key` go through `reduce`, in the order in which the nodes were added. */
  reducer<Key extends keyof State & string>(
    key: Key,
    reduce: Reducer<State[Key]>,
  ): this {
    this.#needFunction(reduce, `the reducer of "${key}"`);
    this.#reducers.set(key, reduce as Reducer);
    return this;
  }

  /** Adds a node. With several `after`, it runs once, when every branch that was taken has come. */
  addNode(
    name: Name,
    node: NodeFunction<State, Name, Deps> | WorkflowNode<State, Name, Deps>,
    options: NodeOptions<Name> = {},
  ): this {
    const work = this.#workOf(name, node, options);
    return this.#add(name, "node", options, NODE_OPTIONS, { work });
  }

  /** Adds a node that runs once for each item of a list. Its output is the list of their outputs. */
  addMap(
    name: Name,
    node: NodeFunction<State, never, Deps> | WorkflowNode<State, never, Deps>,
    options: MapOptions<State, Name>,
  ): this {
    const { over, into, concurrency, onError = "fail" } = { ...options };
    this.#need(
      typeof over === "string" || typeof over === "function",
      `map "${name}" needs over: a state key, or a function of the state`,
    );
    this.#need(
      onError === "fail" || onError === "collect",
      `onError of map "${name}" must be "fail" or "collect"`,
    );
    checkCount(concurrency, `concurrency of map "${name}"`);
    return this.#add(name, "map", options, MAP_OPTIONS, {
      work: this.#workOf(name, node, options),
      mapping: {
        items: (state) =>
          typeof over === "function" ? over(state as State) : state[over],
        into,
        concurrency,
        collect: onError === "collect",
      },
    });
  }

  /** Adds a choice among the nodes that list it in `after`. `choose` must have no effects. */
  addConditional(
    name: Name,
    choose: (
      state: State,
    ) => Name | readonly Name[] | Promise<Name | readonly Name[]>,
    options: Placement<Name> = {},
  ): this {
    this.#needFunction(choose, `the choice of conditional "${name}"`);
    return this.#add(name, "conditional", options, ["after"], {
      choose: choose as Draft["choose"],
    });
  }

  /** Adds a choice between another pass and leaving. `condition` must have no effects. */
  addLoop(name: Name, options: LoopOptions<State, Name>): this {
    const { condition, back, exit } = { ...options };
    this.#needFunction(condition, `the condition of loop "${name}"`);
    const known = ["after", "condition", "back", "exit"];
    const route = (again: unknown): unknown => again ? back : exit ?? [];
    return this.#add(name, "loop", options, known, {
      choose(state) {
        const again = condition(state as State);
        return isThenable(again) ? again.then(route) : route(again);
      },
      leadsTo: exit === undefined ? [back] : [back, exit],
    });
  }

  /** Adds a fan-out that starts all of `targets`. */
  addParallel(
    name: Name,
    targets: readonly Name[],
    options: Placement<Name> = {},
  ): this {
    this.#need(Array.isArray(targets), `parallel "${name}" needs a list`);
    const leadsTo = [...targets];
    return this.#add(name, "parallel", options, ["after"], { leadsTo });
  }

  /**
   * Checks the graph and gives the workflow.
   * @throws {CogitatorError} `CONFIGURATION_ERROR`, naming the node at fault.
   */
  build(): Workflow<State> {
    return {
      name: this.#name,
      ...this.#options,
      initialState: this.#initialState,
      ...assemble(this.#name, this.#drafts, this.#entryPoint),
      input: this.#input,
      reducers: new Map(this.#reducers),
      parts: [...this.#parts],
    };
  }

  #add(
    name: string,
    kind: Draft["kind"],
    options: Placement,
    known: readonly string[],
    { work, mapping, choose, leadsTo }: Partial<Draft>,
  ): this {
    this.#checkName(name, "a node's name");
    checkKeys(options, known, `Node "${name}"`);
    const { after: given = [] } = options;
    const after = Array.isArray(given) ? given.slice() : [given];
    this.#drafts.push({ name, kind, after, work, mapping, choose, leadsTo });
    return this;
  }

  #workOf(
    name: string,
    node: NodeFunction<State, Name, Deps> | WorkflowNode<State, Name, Deps>,
    { config, agents }: NodeOptions,
  ): Work {
    const fn = typeof node === "function" ? node : node?.fn;
    const part = typeof node === "function" ? undefined : node?.part;
    this.#needFunction(fn, `node "${name}"`);
    if (config) {
      checkKeys(config, CONFIG, `The config of node "${name}"`);
      checkPositive(config.timeout, `timeout of node "${name}"`);
      checkCount(config.retries, `retries of node "${name}"`, 0);
      checkCount(config.retryDelay, `retryDelay of node "${name}"`, 0);
    }
    if (part) this.#parts.add(part);
    agents?.forEach((agent) => this.#parts.add(agent));
    return { fn: fn as NodeFunction, journaled: !!part, ...config };
  }

  #checkName(name: unknown, what: string): void {
    if (typeof name === "string" && name && name.length <= MAX_NAME_LENGTH) {
      return;
    }
    this.#need(
      false,
      `${what} must be 1 to ${MAX_NAME_LENGTH} characters, not ${
        JSON.stringify(name)
      }`,
    );
  }

  #needFunction(value: unknown, what: string): void {
    if (typeof value === "function") return;
    throw refusal(this.#name, `${what} must be a function`);
  }

  #need(holds: boolean, fault: string): void {
    if (!holds) throw refusal(this.#name, fault);
  }
}
