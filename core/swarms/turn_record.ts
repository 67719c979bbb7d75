/**
 * The journal's record of each turn, and what they add up to.
 * @module
 */

import { failure } from "../protocol/error.ts";
import { addUsage } from "../protocol/usage.ts";
import type { Run } from "../runs/run.ts";
import type {
  AgentFailure,
  AgentUsage,
  SwarmResult,
  TurnAnswer,
} from "./result.ts";
import type { Session } from "./session.ts";
import type { TurnRequest } from "./turn.ts";

/** One turn. */
export interface TurnRecord {
  /** How many turns began before it. */
  order: number;
  /** The member whose turn it is. */
  seat: string;
  /** Who is answering: that member, or a stand-in. */
  agent: string;
  /** Its key in `agentResults`. */
  label?: string;
  /** Milliseconds, over all its tries. */
  duration: number;
  /** The tries that failed. */
  failures: AgentFailure[];
  /** For a stand-in that cannot see them in the transcript. */
  callsMade?: string;
  /** Set once it has finished. */
  answer?: TurnAnswer;
  /** Set once it has been given up. */
  skipped?: true;
}

const DEFAULT_MAX_TURNS = 1_000;

/** Finds a turn's record, or counts a new turn and makes one. */
export function beginTurn(
  session: Session,
  { key, label, agent: { name } }: TurnRequest,
): TurnRecord {
  const { run, config } = session;
  const earlier = run.journal.at("turns").get<TurnRecord>(key);
  if (earlier?.seat === name) return earlier;
  if (earlier) {
    session.fail(failure(
      "CHECKPOINT_MISMATCH",
      `The swarm has changed since the run began: a turn of "${earlier.seat}" now falls to "${name}".`,
    ));
  }
  const { maxTurns = DEFAULT_MAX_TURNS } = config.resources ?? {};
  const order = run.journal.get<number>("turnCount") ?? 0;
  if (order >= maxTurns) {
    session.fail(failure(
      "SWARM_MAX_TURNS",
      `The swarm had not finished after ${maxTurns} turns (resources.maxTurns).`,
    ));
  }
  run.journal.set("turnCount", order + 1);
  const record = {
    order,
    seat: name,
    agent: name,
    label,
    duration: 0,
    failures: [],
  };
  saveTurn(run, key, record);
  return record;
}

/** Stores a changed record. */
export function saveTurn(run: Run, key: string, record: TurnRecord): void {
  run.journal.at("turns").set(key, record);
}

/** Every turn so far, in the order in which they began. */
export function turnsOf(run: Run): TurnRecord[] {
  return run.journal.at("turns").entries<TurnRecord>()
    .map(([, record]) => record).sort((a, b) => a.order - b.order);
}

/** Adds up a run's turns. Turns with one label give their last answer and their whole usage. */
export function tally(
  run: Run,
): Pick<SwarmResult, "agentResults" | "failures" | "usage"> {
  const turns = turnsOf(run);
  const agentResults = new Map<string, TurnAnswer>();
  const used = new Map<string, AgentUsage>();
  for (const { agent, label, answer, duration } of turns) {
    if (!answer) continue;
    const sum = used.get(agent) ?? { tokens: 0, cost: 0, runs: 0, duration: 0 };
    used.set(agent, {
      tokens: sum.tokens + answer.usage.totalTokens,
      cost: sum.cost + (answer.cost ?? 0),
      runs: sum.runs + 1,
      duration: sum.duration + duration,
    });
    if (label === undefined) continue;
    const earlier = agentResults.get(label);
    const merged = { ...answer, usage: { ...answer.usage } };
    addUsage(merged.usage, earlier?.usage);
    if (earlier?.cost) merged.cost = earlier.cost + (answer.cost ?? 0);
    agentResults.set(label, merged);
  }
  return {
    agentResults,
    failures: turns.flatMap((turn) => turn.failures),
    usage: {
      totalTokens: run.spent.usage.totalTokens,
      totalCost: run.spent.cost ?? 0,
      elapsedTime: run.elapsed,
      agentUsage: Object.fromEntries(used),
    },
  };
}
