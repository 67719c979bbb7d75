/**
 * The runtime: what an app makes once and runs everything through.
 * @module
 */

import type { Agent, AnyAgent } from "../agents/agent.ts";
import type { AgentResult } from "../agents/answer.ts";
import {
  decideAsOther,
  type DecideOptions,
  type Receipt,
} from "../agents/decide.ts";
import type {
  AgentHost,
  FileResolver,
  ModelAccess,
  ModelEndpoint,
  ModelRef,
} from "../agents/host.ts";
import {
  type AgentChatOptions,
  type AgentResumeOptions,
  type AgentRunOptions,
  chatWithAgent,
  resumeAgent,
  runAgent,
} from "../agents/start.ts";
import type { MultitaskStrategy } from "../protocol/run.ts";
import { checkId } from "../runs/check.ts";
import { stopReason } from "../runs/hold.ts";
import type { Logger } from "../runs/logger.ts";
import { DEFAULT_LIMITS, type Limits } from "../runs/options.ts";
import { Runner } from "../runs/runner.ts";
import { fromStore } from "../runs/store_errors.ts";
import { inMemoryStore } from "../store/memory_store.ts";
import type { Store } from "../store/store.ts";
import {
  type ApprovalPage,
  type ApprovalQuery,
  listApprovals,
} from "./approvals.ts";
import { checkConfig, type CogitatorConfig, withDefaults } from "./config.ts";
import {
  DEFAULT_RETENTION,
  deliverOrphanedUsage,
  housekeep,
  type Retention,
} from "./housekeeping.ts";
import { Models } from "./models.ts";
import { Threads } from "./threads.ts";

const HOUSEKEEPING_MS = 60_000;

/**
 * Runs agents, and keeps their threads. It connects to nothing until it is used.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { Agent, Cogitator } from "@cognikit/core";
 * import { scriptedModel } from "@cognikit/core/testing";
 *
 * const agent = new Agent({ name: "chat", model: scriptedModel(["Hello!"]) });
 * const { output } = await new Cogitator().run(agent, { input: "Hi" });
 * assert.equal(output, "Hello!");
 * ```
 */
export class Cogitator implements AgentHost {
  /** The store that was configured, if any. */
  readonly memory: Store | undefined;
  /** The store in use: `memory`, or else a bounded one in this process. */
  readonly store: Store;
  /** Reads and edits threads. */
  readonly threads: Threads;
  /** Where hidden failures go. */
  readonly logger: Logger;
  /** The caps in force. */
  readonly limits: Readonly<Limits>;
  /** How long unused data is kept. */
  readonly retention: Readonly<Retention>;
  /** For a run that names none. */
  readonly multitaskStrategy: MultitaskStrategy;
  /** The app's hook for file references. */
  readonly resolveFile: FileResolver | undefined;
  /**
   * Sees runs to their end. For workflows, swarms and servers to use.
   * @internal
   */
  readonly runner: Runner;

  readonly #models: Models;
  #housekeeping: Promise<void> | undefined;
  #housekeptAt = 0;
  #closed: Promise<void> | undefined;

  /**
   * Checks the config, and makes the runtime.
   * @throws {CogitatorError} `CONFIGURATION_ERROR`, naming what is wrong.
   */
  constructor(config: CogitatorConfig = {}) {
    checkConfig(config);
    const { logger = console, deps, releaseDeps, onUsage, onPause } = config;
    const limits = withDefaults(DEFAULT_LIMITS, config.limits, "limits");
    const store = config.memory ?? inMemoryStore({
      evict({ kind, id }): void {
        if (kind !== "thread") return;
        logger.warn(
          "Forgot a thread to make room. Configure memory to keep threads.",
          { threadId: id },
        );
      },
    });
    this.memory = config.memory;
    this.store = store;
    this.logger = logger;
    this.limits = limits;
    this.multitaskStrategy = config.multitaskStrategy ?? "enqueue";
    this.resolveFile = config.resolveFile;
    this.#models = new Models(config.llm);
    this.retention = withDefaults(
      DEFAULT_RETENTION,
      config.retention,
      "retention",
    );
    this.runner = new Runner({
      store,
      logger,
      limits,
      deps,
      releaseDeps,
      onUsage,
      onPause,
      tracer: config.tracer,
    });
    this.runner.onAdmit = () => this.#housekeepIfDue();
    this.threads = new Threads(this.runner);
  }

  /** Runs an agent on a thread, until it answers or pauses. */
  run<Deps>(
    agent: Agent<Deps>,
    options: AgentRunOptions<Deps>,
  ): Promise<AgentResult> {
    return runAgent(this, agent, options);
  }

  /** Answers a thread's pause as its owner, and goes on with the run. */
  resume<Deps>(
    agent: Agent<Deps>,
    threadId: string,
    options: AgentResumeOptions<Deps> = {},
  ): Promise<AgentResult> {
    return resumeAgent(this, agent, threadId, {
      ...options,
      decider: undefined,
    });
  }

  /** Decides calls in someone else's thread, as an approver. The run goes on as its owner. */
  async decide(
    agent: AnyAgent,
    threadId: string,
    options: DecideOptions & { servedAs?: string },
  ): Promise<Receipt> {
    checkId(threadId ?? null, "threadId");
    const { servedAs = agent.name } = options;
    return await decideAsOther(
      this,
      {
        key: { kind: "thread", id: threadId },
        target: { type: "agent", name: servedAs },
        parts: [agent],
      },
      options,
      (asOwner) => resumeAgent(this, agent, threadId, { ...asOwner, servedAs }),
    );
  }

  /** Runs an agent on a history that the caller keeps. Whatever would pause it is declined. */
  chat<Deps>(
    agent: Agent<Deps>,
    options: AgentChatOptions<Deps>,
  ): Promise<Omit<AgentResult, "threadId">> {
    return chatWithAgent(this, agent, options);
  }

  /** Lists the calls that a caller may decide as an approver. */
  approvals(query: ApprovalQuery): Promise<ApprovalPage> {
    return listApprovals(this.runner.settings, query);
  }

  /** Gives the configured store once it has answered, or `undefined` if there is none. */
  async getMemory(): Promise<Store | undefined> {
    if (this.memory) await fromStore(this.memory.ping());
    this.#housekeepIfDue();
    return this.memory;
  }

  /** Finds models by name. See {@link AgentHost.resolveModels}. */
  resolveModels(
    models: readonly (ModelRef | undefined)[],
    access: ModelAccess = {},
  ): ModelEndpoint[] {
    return this.#models.resolve(models, access);
  }

  /**
   * Applies retention and reports usage that a crash left behind. A runtime in
   * use does this by itself once a minute.
   */
  async housekeep(): Promise<void> {
    this.#housekeptAt = Date.now();
    await this.#housekeeping;
    await fromStore(housekeep(this.runner, this.retention));
  }

  /** Stops a user's runs and erases all that is stored of theirs. @returns How many records. */
  async eraseUser(userId: string): Promise<number> {
    checkId(userId ?? null, "userId");
    await this.runner.stop(
      stopReason("cancel"),
      (run) => run.userId === userId,
    );
    let erased = 0;
    for (const store of this.runner.stores) {
      await fromStore(deliverOrphanedUsage(this.runner, store));
      erased += await fromStore(store.erase(userId));
    }
    return erased;
  }

  /**
   * Refuses new runs, gives those under way `timeout` milliseconds (10 seconds
   * by default) before stopping them, and closes the store.
   */
  close({ timeout = 10_000 }: { timeout?: number } = {}): Promise<void> {
    return this.#closed ??= this.runner.drain(timeout)
      .then(() => this.#housekeeping)
      .then(() => this.store.close());
  }

  #housekeepIfDue(): void {
    const due = Date.now() - this.#housekeptAt >= HOUSEKEEPING_MS;
    if (!due || this.runner.closing) return;
    this.#housekeeping = this.housekeep()
      .catch((error) => this.logger.error("Housekeeping failed", { error }));
  }
}
