/**
 * One leg of a swarm's run, as a strategy sees it.
 *
 * A strategy is ordinary code that starts from the top on every leg. It gets
 * the same results as before from {@link Session.turn} and
 * {@link Session.remember}, and must take everything that could differ between
 * legs from those two.
 * @module
 */

import type { Awaitable } from "../agents/agent.ts";
import type { AgentHost } from "../agents/host.ts";
import { CogitatorError, failure } from "../protocol/error.ts";
import { asJson, type JsonObject } from "../protocol/json.ts";
import type { Journal } from "../runs/journal.ts";
import { untilPaused } from "../runs/pool.ts";
import type { Run } from "../runs/run.ts";
import { Paused } from "../runs/waits.ts";
import { Blackboard } from "./blackboard.ts";
import type { SwarmConfig } from "./config.ts";
import type { SwarmEvents } from "./events.ts";
import type { Home } from "./home.ts";
import { MessageBus } from "./message_bus.ts";
import type { Reporter } from "./reporter.ts";
import type { Conclusion, TurnAnswer } from "./result.ts";
import type { ToolSpec } from "./tool_spec.ts";
import { takeTurn, type TurnRequest } from "./turn.ts";

/** A way for agents to work together. */
export interface Strategy {
  /** Tools that it lends to agents. */
  tools?: readonly ToolSpec[];
  /** Plays it through. */
  play(session: Session): Promise<Conclusion>;
}

/** What a run was asked. It is journaled on the first leg. */
export interface Task {
  /** The swarm that began the run. */
  swarmId: string;
  /** The strategy at that time. */
  strategy: string;
  /** The user's words. */
  input: string;
  /** Data from the app. */
  context?: JsonObject;
  /** Values for blackboard sections. */
  blackboard?: JsonObject;
}

/** What a {@link Session} is made from. */
export interface SessionParts {
  /** The runtime. */
  host: AgentHost;
  /** The swarm. */
  config: SwarmConfig;
  /** The run. */
  run: Run;
  /** What it was asked. */
  task: Task;
  /** Where its blackboard and conversation are. */
  home: Home;
  /** Where its events go. */
  reporter: Reporter;
  /** The swarm's listeners. */
  events: SwarmEvents;
}

const DEFAULT_CONCURRENCY = 10;

/** See the module's description. */
export class Session {
  /** The runtime. */
  readonly host: AgentHost;
  /** The swarm. */
  readonly config: SwarmConfig;
  /** The run. */
  readonly run: Run;
  /** What it was asked. */
  readonly task: Task;
  /** Where its blackboard and conversation are. */
  readonly home: Home;
  /** Where its events go. */
  readonly reporter: Reporter;
  /** The state that its agents share. */
  readonly blackboard: Blackboard;
  /** Their messages. */
  readonly messageBus: MessageBus;
  /** What a strategy's tools keep, such as votes and offers. */
  readonly notes: Journal;
  /** Whether the strategy is still going over what an earlier leg did. */
  replaying: boolean;
  /** The run's milliseconds when the leg ended, after which the blackboard takes no change. */
  endedAfter: number | undefined;

  readonly #width: number;
  readonly #lines: { free: number; waiting: (() => void)[] }[] = [];

  /** Takes up the run's journal. */
  constructor(
    { host, config, run, task, home, reporter, events }: SessionParts,
  ) {
    this.#width = config.resources?.maxConcurrency ?? DEFAULT_CONCURRENCY;
    this.host = host;
    this.config = config;
    this.run = run;
    this.task = task;
    this.home = home;
    this.reporter = reporter;
    this.notes = run.journal.at("note");
    this.replaying = !run.journal.at("turns").isEmpty();
    this.messageBus = new MessageBus(
      config,
      run.journal.at("bus"),
      task.swarmId,
    );
    this.blackboard = new Blackboard(config.blackboard, home.board, {
      events,
      check: () => {
        if (this.endedAfter !== undefined) throw noRunGoing();
      },
      changed: (change) =>
        reporter.event(
          "blackboard:write",
          change,
          () => ({ data: this.blackboard.getSection(change.section)?.data }),
        ),
    });
  }

  /** Sends one of the strategy's events, unless an earlier leg did. */
  announce(type: string, data: JsonObject): void {
    if (!this.replaying) this.reporter.event(type, data);
  }

  /** What `find` gave the first time, as JSON. It is journaled together with what `find` changed. */
  remember<T>(key: string, find: () => T): T {
    const memos = this.run.journal.at("memo");
    if (!memos.get(key)) memos.set(key, { value: asJson(find()) });
    return asJson(memos.get<{ value: T }>(key)!.value);
  }

  /** The same for the app's own code, which may be asynchronous. */
  async consult<T>(key: string, ask: () => Awaitable<T>): Promise<T> {
    const known = this.run.journal.at("memo").get(key);
    const value = known ? undefined : await this.run.stopper.race(ask());
    await this.home.save();
    return this.remember(key, () => value as T);
  }

  /**
   * Lets an agent answer, under the swarm's budgets and failure policy.
   * @returns `undefined` if it failed and was skipped.
   */
  turn(request: TurnRequest): Promise<TurnAnswer | undefined> {
    return takeTurn(this, request);
  }

  /** Does `work` for several at once, and gives the results in order. One that fails stops the rest. */
  async each<T, R>(
    items: readonly T[],
    work: (item: T) => Promise<R>,
  ): Promise<R[]> {
    const results: R[] = [];
    await untilPaused(items, this.#width, async (item, i) => {
      try {
        results[i] = await work(item);
      } catch (error) {
        throw error instanceof Paused ? error : this.fail(error);
      }
    });
    return results;
  }

  /**
   * Does `work` when there is room for it, for turns that models start. Each
   * depth of delegation has its own line, so nobody waits for its own delegator.
   */
  async inLine<T>(depth: number, work: () => Promise<T>): Promise<T> {
    const line = this.#lines[depth] ??= { free: this.#width, waiting: [] };
    if (line.free-- <= 0) {
      await new Promise<void>((go) => line.waiting.push(go));
    }
    try {
      return await work();
    } finally {
      line.free++;
      line.waiting.shift()?.();
    }
  }

  /** Fails the whole run, and stops the turns under way. A tool's throw alone would only reach its model. */
  fail(cause: unknown): never {
    this.run.stopper.stop(
      CogitatorError.isCogitatorError(cause)
        ? cause
        : failure("INTERNAL_ERROR", `The swarm failed: ${cause}`, { cause }),
    );
    throw this.run.stopper.reason;
  }
}

/** The refusal of a change to a blackboard whose run is not going on. */
export function noRunGoing(): CogitatorError {
  return failure(
    "INVALID_INPUT",
    "A blackboard can be changed only during its run. Pass values as run({ blackboard }).",
  );
}

/** The failure of a run in which everyone who could answer was skipped. */
export function nobodyAnswered(): CogitatorError {
  return failure("SWARM_NO_WORKERS", "No agent of the swarm could answer.");
}

/** Names a member's turn in a round, in the journal and in `agentResults`. */
export function roundKey(name: string, round: number): string {
  return `${name}_round${round}`;
}
