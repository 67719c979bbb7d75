/**
 * What a swarm's run comes to.
 * @module
 */

import type { AgentAnswer } from "../agents/answer.ts";
import type { PublicError } from "../protocol/public_error.ts";
import type { Outcome } from "../protocol/run.ts";
import type { SwarmStrategy } from "./config.ts";
import type { NegotiationResult } from "./strategies/negotiation_table.ts";

/** An agent's answer in one turn. */
export type TurnAnswer = Pick<
  AgentAnswer,
  | "output"
  | "usage"
  | "cost"
  | "structured"
  | "structuredError"
  | "truncated"
  | "media"
>;

/** What one agent used. */
export interface AgentUsage {
  /** Tokens of its finished turns. */
  tokens: number;
  /** Their cost; 0 without a price. */
  cost: number;
  /** How many turns. */
  runs: number;
  /** Their milliseconds. */
  duration: number;
}

/** What a run has used, over all its legs. */
export interface SwarmUsage {
  /** Tokens of every model call, those of failed turns too. */
  totalTokens: number;
  /** Their cost; 0 without a price. */
  totalCost: number;
  /** Milliseconds, not counting pauses. */
  elapsedTime: number;
  /** By agent name. */
  agentUsage: Record<string, AgentUsage>;
}

/** One speech in a debate. */
export interface DebateEntry {
  /** From 1. */
  round: number;
  /** Whose seat it was. */
  agentName: string;
  /** Its role, if it has one. */
  role?: string;
  /** What it said. */
  content: string;
}

/** An agent's failure that the run got past. */
export interface AgentFailure extends PublicError {
  /** Who failed. */
  agentName: string;
}

/** What a strategy concludes. */
export interface Conclusion
  extends
    Pick<Outcome, "structured" | "structuredError" | "truncated" | "media"> {
  /** The swarm's answer; empty while it is paused. */
  output: string;
  /** How a vote ended, and for what. */
  consensus?: {
    outcome: "reached" | "escalated" | "supervisor-decided";
    decision?: string;
    rounds: number;
  };
  /** The last round's votes, by agent name. */
  votes?: Map<string, string>;
  /** By agent name. */
  bids?: Map<string, number>;
  /** The bidder who got the task. */
  auctionWinner?: string;
  /** Every speech, in order. */
  debateTranscript?: DebateEntry[];
  /** The latest output of each stage that ran. */
  pipelineOutputs?: Map<string, string>;
  /** How a negotiation ended. */
  negotiationResult?: NegotiationResult;
}

/** How a swarm's run ended, when it did not fail. All of it is safe to show to its owner. */
export interface SwarmResult
  extends
    Conclusion,
    Pick<Outcome, "status" | "pauseId" | "pendingApprovals" | "interrupts"> {
  /** What resumes it, if it is paused. */
  runId: string;
  /** The swarm that began the run. */
  swarmId: string;
  /** Its configured name. */
  swarmName: string;
  /** Its strategy. */
  strategy: SwarmStrategy;
  /** The run's thread, if it has one. */
  threadId?: string;
  /** The finished turns, under keys that depend on the strategy. */
  agentResults: Map<string, TurnAnswer>;
  /** Failures that were retried, skipped or failed over. */
  failures: AgentFailure[];
  /** What it used. */
  usage: SwarmUsage;
}

/** Makes one turn's answer the swarm's. */
export function concludeWith(answer: TurnAnswer): Conclusion {
  const { usage: _usage, cost: _cost, ...conclusion } = answer;
  return conclusion;
}
