/**
 * What a swarm is made from.
 * @module
 */

import type { AnyAgent, Awaitable } from "../agents/agent.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { Blackboard, BlackboardConfig } from "./blackboard.ts";
import type { MessagingConfig } from "./message_bus.ts";
import type { DistributedConfig } from "./queue.ts";

/** How a swarm's agents work together. */
export type SwarmStrategy =
  | "hierarchical"
  | "round-robin"
  | "pipeline"
  | "consensus"
  | "auction"
  | "debate"
  | "negotiation";

/** A team of agents and its rules. It holds no state, so one serves any number of runs. */
export interface SwarmConfig {
  /** Identifies it in pauses, and names its blackboard in a thread. */
  name: string;
  /** How its agents work together. */
  strategy: SwarmStrategy;
  /** Delegates in a hierarchy, and settles a vote or a deadlock when asked to. */
  supervisor?: AnyAgent;
  /** Those whom the supervisor delegates to. */
  workers?: readonly AnyAgent[];
  /** Those who take turns, vote, bid, debate or negotiate. */
  agents?: readonly AnyAgent[];
  /** A pipeline's stages, unless `pipeline.stages` gives them. */
  stages?: readonly PipelineStage[];
  /** Sums up a debate, and mediates a negotiation. */
  moderator?: AnyAgent;
  /** A member with no turn of its own, which can stand in for one that fails. */
  router?: AnyAgent;
  /** By agent name. */
  agentMetadata?: Record<string, AgentMetadata>;
  /** Options of that strategy. */
  hierarchical?: HierarchicalConfig;
  /** Options of that strategy. */
  roundRobin?: RoundRobinConfig;
  /** Options of that strategy. */
  pipeline?: PipelineConfig;
  /** Options of that strategy. */
  consensus?: ConsensusConfig;
  /** Options of that strategy. */
  auction?: AuctionConfig;
  /** Options of that strategy. */
  debate?: DebateConfig;
  /** Options of that strategy. */
  negotiation?: NegotiationConfig;
  /** Lets agents write to each other. */
  messaging?: MessagingConfig;
  /** Gives agents shared state. */
  blackboard?: BlackboardConfig;
  /** Caps on one run. */
  resources?: SwarmResources;
  /** What an agent's failure does to the run. */
  errorHandling?: SwarmErrorHandling;
  /** Runs the swarm on a queue's workers. */
  distributed?: DistributedConfig;
}

/** What a swarm knows of a member. */
export interface AgentMetadata {
  /** A debate seats `advocate` and `critic` as sides. */
  role?: string;
  /** Shown to the supervisor, and to the agent itself when it bids. */
  expertise?: readonly string[];
  /**
   * Its share of a weighted vote, and its priority in a negotiation.
   * @default 1
   */
  weight?: number;
}

/** A supervisor delegates to workers, and answers. */
export interface HierarchicalConfig {
  /** How long a chain of delegations may be: 3 by default, at most 5. */
  maxDelegationDepth?: number;
  /** Lets workers message each other and delegate to each other. Off by default. */
  workerCommunication?: boolean;
  /** With `supervisor`, the default, it can read the messages between workers. */
  routeThrough?: "supervisor" | "direct";
  /** How much of a worker's answer its delegator reads: all (the default), 500 characters or none. */
  visibility?: "full" | "summary" | "none";
}

/** One agent answers each run. */
export interface RoundRobinConfig {
  /** By default `sequential`. */
  rotation?: "sequential" | "random";
  /** Gives runs with the same key to the same agent. Off by default. */
  sticky?: boolean;
  /** By default the key is the run's thread, or else its user. */
  stickyKey?: (input: string) => Awaitable<string | undefined>;
}

/** One step of a pipeline. */
export interface PipelineStage {
  /** Unique in the pipeline. */
  name: string;
  /** Does the step. */
  agent: AnyAgent;
  /** `true` insists on an entry in `pipeline.gates`; `false` turns that entry off. */
  gate?: boolean;
}

/** A check on a stage's output. */
export interface PipelineGate {
  /** Whether the output may go on. A throw means no. */
  condition: (output: string) => Awaitable<boolean>;
  /** By default `abort`. `skip` carries on regardless. */
  onFail?: "abort" | "skip" | "retry-previous" | `goto:${string}`;
  /** How often this gate may send the pipeline elsewhere: 3 by default. */
  maxRetries?: number;
}

/** What `stageInput` knows of its run. */
export interface PipelineContext {
  /** What the swarm was asked. */
  input: string;
  /** The run's context. */
  context: JsonObject | undefined;
  /** The stage's position, from 0. */
  stageIndex: number;
  /** The latest output of each stage that has run. */
  outputs: ReadonlyMap<string, string>;
  /** The output that a gate refused, when that is why this stage runs. */
  refused: string | undefined;
  /** The run's shared state. */
  blackboard: Blackboard;
}

/** Each stage's output feeds the next. */
export interface PipelineConfig {
  /** In order. */
  stages?: readonly PipelineStage[];
  /** Writes a stage's whole prompt. `previous` is the output of the stage before it, or else the input. */
  stageInput?: (
    previous: string,
    stage: PipelineStage,
    context: PipelineContext,
  ) => Awaitable<string>;
  /** By stage name. */
  gates?: Record<string, PipelineGate>;
}

/** Agents vote until enough of them agree. */
export interface ConsensusConfig {
  /** The share of all voters that the leading choice needs: 0.5 by default. */
  threshold?: number;
  /** By default 3. */
  maxRounds?: number;
  /** By default `majority`. */
  resolution?: "majority" | "unanimous" | "weighted";
  /** By default `fail`. */
  onNoConsensus?: "fail" | "escalate" | "supervisor-decides";
  /** By agent name, in place of the weights in `agentMetadata`. */
  weights?: Record<string, number>;
}

/** Agents bid, and the winner does the task. */
export interface AuctionConfig {
  /** Agents rate themselves, unless there is a `bidFunction`. */
  bidding?: "capability-match" | "custom";
  /** Gives an agent's bid, with no model call. */
  bidFunction?: (agent: AnyAgent, task: string) => Awaitable<number>;
  /** By default `highest-bid`. */
  selection?: "highest-bid" | "weighted-random";
  /** The lowest bid that can win: 0 by default. */
  minBid?: number;
}

/** Agents argue over rounds. */
export interface DebateConfig {
  /** By default 3. */
  rounds?: number;
  /** In `structured`, the default, each side speaks at once. In `freeform`, one agent after another. */
  format?: "structured" | "freeform";
  /** The most tokens in one speech. */
  maxTokensPerTurn?: number;
}

/** Agents trade offers until one is accepted. */
export interface NegotiationConfig {
  /** By default 10. */
  maxRounds?: number;
  /** For each party: 3 by default. */
  maxOffersPerRound?: number;
  /** Milliseconds after which an offer that every recipient has had a turn on expires: 60,000 by default. */
  offerTimeout?: number;
  /** Milliseconds after which a party loses its turn: 30,000 by default. */
  turnTimeout?: number;
  /** The share of all parties that an agreement must bind: 0.5 by default. */
  quorum?: number;
  /** As listed (the default), by weight, or those with the most offers to answer first. */
  turnOrder?: "round-robin" | "priority" | "dynamic";
  /** By default `escalate`. */
  onDeadlock?:
    | "escalate"
    | "fail"
    | "supervisor-decides"
    | "majority-rules"
    | "arbitrate";
}

/** Caps on one run. A resume keeps counting where it stopped. */
export interface SwarmResources {
  /** Agents that vote, bid or speak at once: 10 by default. */
  maxConcurrency?: number;
  /** Turns in all: 1,000 by default. One more fails with `SWARM_MAX_TURNS`. */
  maxTurns?: number;
  /** Tokens after which a further model call fails with `BUDGET_EXCEEDED`. */
  tokenBudget?: number;
  /** The same for cost, by the runtime's price table. */
  costLimit?: number;
  /** Milliseconds, not counting pauses. A run can only ask for less. */
  timeout?: number;
  /** Caps on each turn: model calls, tokens in one reply, and milliseconds. */
  perAgent?: { maxIterations?: number; maxTokens?: number; timeout?: number };
}

/** What an agent's failure does to the run. */
export interface SwarmErrorHandling {
  /** By default `abort`. */
  onAgentFailure?: "abort" | "retry" | "skip" | "failover";
  /** By default 3 retries, with an exponential wait from 1,000 up to 30,000 milliseconds. */
  retry?: {
    maxRetries?: number;
    backoff?: "constant" | "linear" | "exponential";
    initialDelay?: number;
    maxDelay?: number;
  };
  /** From an agent's name to the name of the member that stands in for it. */
  failover?: Record<string, string>;
  /** Puts the finished turns' outputs in a failed run's `swarm:error` event. */
  partialResults?: boolean;
}
