/**
 * Runs a team of agents.
 * @module
 */

import { applyAnswers } from "../agents/answers.ts";
import { decideAsOther } from "../agents/decide.ts";
import type { AgentHost } from "../agents/host.ts";
import { onAbort } from "../chat/on_abort.ts";
import { digest } from "../protocol/digest.ts";
import { failure } from "../protocol/error.ts";
import { generateId } from "../protocol/id.ts";
import type { JsonObject } from "../protocol/json.ts";
import { publicError } from "../protocol/public_error.ts";
import type { Answers, AuthContext } from "../protocol/run.ts";
import { checkId, checkPositive } from "../runs/check.ts";
import { Journal } from "../runs/journal.ts";
import type { RunOptions } from "../runs/options.ts";
import type { Run, RunPlan } from "../runs/run.ts";
import { asJson } from "../runs/steps.ts";
import { accessDenied, readOwned } from "../runs/store_errors.ts";
import { Blackboard } from "./blackboard.ts";
import { type BlackboardView, viewBlackboard } from "./board_view.ts";
import { checkSwarmConfig } from "./check_config.ts";
import type { SwarmConfig, SwarmStrategy } from "./config.ts";
import { Listeners, type SwarmEvents } from "./events.ts";
import { Home } from "./home.ts";
import { membersOf } from "./members.ts";
import { MessageBus } from "./message_bus.ts";
import { checkFit, hasFinished, play } from "./play.ts";
import { Reporter, type SwarmCallbacks } from "./reporter.ts";
import type { SwarmResult, SwarmUsage } from "./result.ts";
import { noRunGoing, Session, type Task } from "./session.ts";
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
    const { input, context, threadId, blackboard, request } = options;
    if (typeof input !== "string" || !input.trim()) {
      throw failure("INVALID_INPUT", "input must be text that is not blank.");
    }
    if (blackboard && !this.#config.blackboard?.enabled) {
      throw this.#noBlackboard();
    }
    if (blackboard) {
      Blackboard.check({ ...this.#config.blackboard!, sections: blackboard });
    }
    if (this.#config.distributed?.enabled) {
      return await this.#watch(
        options,
        (own) => this.#enqueue({ ...options, ...own }),
      );
    }
    const { id: swarmId, strategyType: strategy } = this;
    const task: Task = asJson({
      swarmId,
      strategy,
      input,
      context,
      blackboard,
    });
    return await this.#watch(options, async (own) => {
      const runId = request
        ? `run_${await digest([
          options.userId,
          this.#target(options),
          request.id,
        ])}`
        : generateId("run");
      const plan = this.#plan(
        options,
        runId,
        threadId,
        request ? "create" : "on-pause",
      );
      return await this.#leg(plan, own, async (run) => {
        if (!run.journal.get("task")) run.journal.set("task", task);
        run.restore();
        const home = await Home.open(this.#host.runner, run);
        await run.loadDeps();
        return home;
      });
    });
  }

  /**
   * Answers a paused run and goes on with it, in any process that shares its
   * store. With no answers, it also goes on with a stored run that failed.
   */
  resume(
    runId: string,
    options: SwarmResumeOptions = {},
  ): Promise<SwarmResult> {
    return this.#resume(runId, { ...options, decider: undefined });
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
      (options) => this.#resume(runId, { ...options, servedAs }),
    );
  }

  /**
   * Reads a blackboard from the store, while its run goes on or afterwards:
   * that of the caller's thread, or else of the caller's latest run.
   */
  async readBlackboard(
    caller: { userId?: string; threadId?: string; servedAs?: string } = {},
  ): Promise<BlackboardView> {
    if (!this.#config.blackboard?.enabled) throw this.#noBlackboard();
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

  #resume(
    runId: string,
    options: SwarmResumeOptions & { decider?: AuthContext },
  ): Promise<SwarmResult> {
    const { runner } = this.#host;
    return this.#watch(options, async (own) => {
      checkId(runId ?? null, "runId");
      const key = { kind: "run", id: runId } as const;
      const stored = await readOwned(
        runner.settings.store,
        key,
        options.userId,
      );
      const { type, name, threadId } = JSON.parse(stored?.head.summary ?? "{}");
      if (type !== "swarm" || name !== this.#target(options).name) {
        throw accessDenied(key);
      }
      const plan = this.#plan(options, runId, threadId, "existing");
      return await this.#leg(plan, own, async (run) => {
        const { journal } = run;
        const { request, decisions, defaultDecision, responses, pauseId } =
          options;
        const again = !!request && journal.get("answeredBy") === request.id;
        if (!journal.get("task") || (hasFinished(run) && !again)) {
          throw failure("RUN_NOT_PAUSED", "This run has ended.");
        }
        run.restore();
        const home = await Home.open(runner, run);
        await run.loadDeps();
        const answers = decisions ?? defaultDecision ?? responses ?? pauseId;
        const waiting = run.waits.open().some((wait) => wait.pauseId);
        if (!again && (answers !== undefined || waiting)) {
          await applyAnswers(run, options, membersOf(this.#config));
        }
        journal.set("answeredBy", request?.id);
        return home;
      });
    });
  }

  async #leg(
    plan: RunPlan,
    options: SwarmOptions,
    prepare: (run: Run) => Promise<Home>,
  ): Promise<SwarmResult> {
    const [host, config, events] = [this.#host, this.#config, this.events];
    let session: Session | undefined;
    try {
      const result = await host.runner.run(plan, options, async (run) => {
        checkFit(run, config);
        const home = await prepare(run);
        const task = run.journal.get<Task>("task")!;
        const reporter = new Reporter(run, options, this.#listeners);
        session = new Session({
          host,
          config,
          run,
          task,
          home,
          reporter,
          events,
        });
        return await play(this.#latest = session);
      });
      const { swarmId, status, output } = result;
      if (status === "paused") {
        session!.reporter.event("swarm:paused", { swarmId });
      } else session!.reporter.event("swarm:complete", { swarmId, output });
      return result;
    } catch (error) {
      if (session) reportFailure(session, error);
      throw error;
    }
  }

  /** Gives `work` the caller's options, with a signal that `abort` reaches and the swarm's own time limit. */
  async #watch<T>(
    options: SwarmOptions,
    work: (own: SwarmOptions) => Promise<T>,
  ): Promise<T> {
    if (this.#closed) {
      throw failure("UNAVAILABLE", `The swarm "${this.name}" has been closed.`);
    }
    checkPositive(options.timeout, "timeout", "INVALID_INPUT");
    const controller = new AbortController();
    const { signal } = options;
    const follow = (): void => controller.abort(signal!.reason);
    if (signal?.aborted) follow();
    const unfollow = signal && onAbort(signal, follow);
    const { timeout: cap } = this.#config.resources ?? {};
    const timeout = cap
      ? Math.min(cap, options.timeout ?? cap)
      : options.timeout;
    const ended = work({ ...options, signal: controller.signal, timeout });
    this.#going.set(controller, ended);
    try {
      return await ended;
    } finally {
      this.#going.delete(controller);
      unfollow?.();
    }
  }

  #enqueue(options: SwarmRunOptions): Promise<SwarmResult> {
    const { queue, cleanupAfter } = this.#config.distributed!;
    if (typeof queue !== "object") {
      throw failure(
        "UNIMPLEMENTED",
        `The swarm "${this.name}" is distributed but has no queue. Pass a SwarmQueue as distributed.queue, or set distributed.enabled to false.`,
      );
    }
    const {
      input,
      context,
      threadId,
      blackboard,
      userId,
      scope,
      timeout,
      request,
    } = options;
    const swarm = this.#target(options).name;
    const job = {
      swarm,
      input,
      context,
      threadId,
      blackboard,
      userId,
      scope,
      timeout,
      request,
    };
    return queue.runSwarm(asJson(job), {
      signal: options.signal,
      sink: options.sink,
      cleanupAfter,
    });
  }

  #plan(
    options: SwarmOptions,
    runId: string,
    threadId: string | undefined,
    record: RunPlan["record"],
  ): RunPlan {
    const target = this.#target(options);
    const { tokenBudget: tokens, costLimit: cost } = this.#config.resources ??
      {};
    return {
      target,
      key: { kind: "run", id: runId },
      record,
      // A second resume waits, and then finds that its pause has been answered.
      whenBusy: "enqueue",
      runId,
      threadId,
      summary: { ...target, threadId },
      budget: { tokens, cost },
    };
  }

  #target({ servedAs = this.name }: { servedAs?: string }): RunPlan["target"] {
    return { type: "swarm", name: servedAs };
  }

  #noBlackboard(): Error {
    return failure(
      "INVALID_INPUT",
      `The swarm "${this.name}" has no blackboard. Set blackboard: { enabled: true } in its configuration.`,
    );
  }
}

function reportFailure(
  { run, config, task, reporter }: Session,
  cause: unknown,
): void {
  const { message: error, code } = publicError(cause);
  const data: JsonObject = { swarmId: task.swarmId, error, code };
  if (config.errorHandling?.partialResults) {
    data.partialResults = Object.fromEntries(
      Array.from(tally(run).agentResults, ([key, { output }]) => [key, output]),
    );
  }
  reporter.event("swarm:error", data);
}
