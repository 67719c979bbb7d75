/**
 * Runs a team of agents.
 * @module
 */

import { decideAsOther } from "../agents/decide.ts";
import type { AgentHost } from "../agents/host.ts";
import { abortWith } from "../chat/on_abort.ts";
import { failure } from "../protocol/error.ts";
import { generateId } from "../protocol/id.ts";
import { asJson, isObject, type JsonObject } from "../protocol/json.ts";
import type { Answers, AuthContext } from "../protocol/run.ts";
import { checkId, checkPositive } from "../runs/check.ts";
import { Journal } from "../runs/journal.ts";
import type { RunOptions } from "../runs/options.ts";
import type { RunTarget } from "../runs/waits.ts";
import { Blackboard, type BlackboardConfig } from "./blackboard.ts";
import { type BlackboardView, viewBlackboard } from "./board_view.ts";
import { checkSwarmConfig } from "./check_config.ts";
import type { SwarmConfig, SwarmStrategy } from "./config.ts";
import { Listeners, type SwarmEvents } from "./events.ts";
import { type Leg, resume, start } from "./legs.ts";
import { membersOf } from "./members.ts";
import { MessageBus } from "./message_bus.ts";
import { enqueue } from "./queue.ts";
import type { SwarmCallbacks } from "./reporter.ts";
import type { SwarmResult, SwarmUsage } from "./result.ts";
import { noRunGoing, type Session } from "./session.ts";
import { tally } from "./turn_record.ts";

/** Options of any leg of a swarm's run. */
export interface SwarmOptions extends RunOptions, SwarmCallbacks {
  /** The name that a server knows the swarm by, if that is not its own. */
  servedAs?: string;
}

/** What {@link Swarm.run} takes. */
export interface SwarmRunOptions extends SwarmOptions {
  /** The task. */
  input: string;
  /** JSON that every agent reads as data from the application. */
  context?: JsonObject;
  /** Agents see this thread's history, and it keeps the exchange and the blackboard. */
  threadId?: string;
  /** Values to write to blackboard sections before the first turn. */
  blackboard?: JsonObject;
}

/** What {@link Swarm.resume} takes. */
export interface SwarmResumeOptions extends SwarmOptions, Answers {
  /** The owner, for tools whose `approver` needs more than a `userId`. */
  auth?: AuthContext;
}

/**
 * A team of agents under one strategy. Runs share nothing but the
 * configuration, so any number can go on at once.
 *
 * @example
 * ```ts
 * import { Agent, Cogitator, Swarm } from "@cognikit/core";
 * import { scriptedModel } from "@cognikit/core/testing";
 *
 * const voter = (name: string) =>
 *   new Agent({ name, model: scriptedModel(["VOTE: ship"]) });
 * const swarm = new Swarm(new Cogitator(), {
 *   name: "release",
 *   strategy: "consensus",
 *   agents: [voter("qa"), voter("security")],
 * });
 * const { output } = await swarm.run({ input: "Ship or hold?" });
 * ```
 */
export class Swarm {
  /** Identifies this object in the results of the runs that it begins. */
  readonly id: string = generateId("swarm");
  /** Its configured name. */
  readonly name: string;
  /** Its strategy. */
  readonly strategyType: SwarmStrategy;
  /** What happens in any of its runs. */
  readonly events: SwarmEvents;

  readonly #host: AgentHost;
  readonly #config: SwarmConfig;
  readonly #listeners = new Listeners();
  readonly #going = new Map<AbortController, Promise<unknown>>();
  #latest: Session | undefined;
  #closed = false;

  /**
   * Checks the config, and makes the swarm.
   * @param host A `Cogitator`.
   * @throws {CogitatorError} `CONFIGURATION_ERROR`, naming the key.
   */
  constructor(host: AgentHost, config: SwarmConfig) {
    if (!host?.runner) {
      throw failure(
        "CONFIGURATION_ERROR",
        "A Swarm's first argument is a Cogitator.",
      );
    }
    checkSwarmConfig(config, "swarm");
    this.#host = host;
    this.#config = config;
    this.name = config.name;
    this.strategyType = config.strategy;
    this.events = this.#listeners;
  }

  /** The blackboard of its latest run, or before any run the starting values. */
  get blackboard(): Blackboard {
    return this.#latest?.blackboard ??
      new Blackboard(this.#config.blackboard, new Journal(), {
        events: this.events,
        check() {
          throw noRunGoing();
        },
        changed() {},
      });
  }

  /** The messages of its latest run. */
  get messageBus(): Pick<MessageBus, "getMessages" | "countUnread"> {
    return this.#latest?.messageBus ??
      new MessageBus(this.#config, new Journal(), this.id);
  }

  /** What its latest run has used, also if that failed. */
  getResourceUsage(): SwarmUsage {
    if (!this.#latest) {
      return { totalTokens: 0, totalCost: 0, elapsedTime: 0, agentUsage: {} };
    }
    const { run, endedAfter } = this.#latest;
    return { ...tally(run).usage, elapsedTime: endedAfter ?? run.elapsed };
  }

  /** Runs the swarm until it answers or pauses. A failure rejects. */
  async run(options: SwarmRunOptions): Promise<SwarmResult> {
    const { input, context, threadId, blackboard } = options;
    if (typeof input !== "string" || !input.trim()) {
      throw failure("INVALID_INPUT", "input must be text that is not blank.");
    }
    if (context !== undefined && !isObject(context)) {
      throw failure("INVALID_INPUT", "context must be an object.");
    }
    if (blackboard) {
      Blackboard.check({ ...this.#boardConfig(), sections: blackboard });
    }
    const { id: swarmId, strategyType: strategy } = this;
    const asked = asJson({ input, context, blackboard });
    return await this.#watch(
      options,
      (leg) =>
        this.#config.distributed?.enabled
          ? enqueue(leg, { ...asked, threadId })
          : start(leg, { ...asked, swarmId, strategy }, threadId),
    );
  }

  /**
   * Answers a paused run and goes on with it, in any process that shares its
   * store. With no answers, it also goes on with a stored run that failed.
   */
  resume(
    runId: string,
    options: SwarmResumeOptions = {},
  ): Promise<SwarmResult> {
    const answers = { ...options, decider: undefined };
    return this.#watch(options, (leg) => resume(leg, runId, answers));
  }

  /** Decides calls in someone else's run, as their tool's `approver`. They learn only how the run went on. */
  decide(
    runId: string,
    answers: Answers & Pick<SwarmOptions, "servedAs" | "transport"> & {
      auth: AuthContext;
    },
  ): Promise<{ status: "completed" | "paused" | "failed" }> {
    const { servedAs } = answers;
    return decideAsOther(
      this.#host,
      {
        key: { kind: "run", id: runId },
        target: this.#target(answers),
        parts: membersOf(this.#config),
      },
      answers,
      (asOwner) =>
        this.#watch(
          { ...asOwner, servedAs },
          (leg) => resume(leg, runId, asOwner),
        ),
    );
  }

  /**
   * Reads a blackboard from the store, while its run goes on or afterwards:
   * that of the caller's thread, or else of the caller's latest run.
   */
  async readBlackboard(
    caller: { userId?: string; threadId?: string; servedAs?: string } = {},
  ): Promise<BlackboardView> {
    this.#boardConfig();
    checkId(caller.threadId, "threadId");
    const { name } = this.#target(caller);
    return await viewBlackboard(this.#host.runner, this.#config, name, caller);
  }

  /** Stops its runs, which fail with `RUN_ABORTED`. */
  abort(): void {
    for (const controller of this.#going.keys()) controller.abort();
  }

  /** Stops its runs, waits for them to let go of what they hold, and refuses more. */
  async close(): Promise<void> {
    this.#closed = true;
    this.abort();
    await Promise.allSettled(this.#going.values());
    this.#listeners.clear();
  }

  /** Gives `work` the caller's options, with a signal that `abort` reaches and the swarm's own time limit. */
  async #watch<T>(
    options: SwarmOptions,
    work: (leg: Leg) => Promise<T>,
  ): Promise<T> {
    if (this.#closed) {
      throw failure("UNAVAILABLE", `The swarm "${this.name}" has been closed.`);
    }
    checkPositive(options.timeout, "timeout", "INVALID_INPUT");
    const controller = new AbortController();
    const { signal } = options;
    const unfollow = signal && abortWith(controller, signal);
    const { timeout: cap } = this.#config.resources ?? {};
    const timeout = cap
      ? Math.min(cap, options.timeout ?? cap)
      : options.timeout;
    const ended = work({
      host: this.#host,
      config: this.#config,
      target: this.#target(options),
      options: { ...options, signal: controller.signal, timeout },
      events: this.#listeners,
      began: (session) => this.#latest = session,
    });
    this.#going.set(controller, ended);
    try {
      return await ended;
    } finally {
      this.#going.delete(controller);
      unfollow?.();
    }
  }

  #target({ servedAs = this.name }: { servedAs?: string }): RunTarget {
    return { type: "swarm", name: servedAs };
  }

  #boardConfig(): BlackboardConfig {
    const { blackboard } = this.#config;
    if (blackboard?.enabled) return blackboard;
    throw failure(
      "INVALID_INPUT",
      `The swarm "${this.name}" has no blackboard. Set blackboard: { enabled: true } in its configuration.`,
    );
  }
}
