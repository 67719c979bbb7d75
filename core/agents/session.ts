/**
 * One leg of an agent's run on a thread: from a message, a resume or a retry
 * until the answer, a pause or a failure.
 * @module
 */

import { failure } from "../protocol/error.ts";
import { asJson } from "../protocol/json.ts";
import { publicError } from "../protocol/public_error.ts";
import type { Outcome, Pause } from "../protocol/run.ts";
import type { Run } from "../runs/run.ts";
import { Paused } from "../runs/waits.ts";
import type { AnyAgent } from "./agent.ts";
import { type AgentAnswer, type AgentResult, summarize } from "./answer.ts";
import {
  alreadyDecided,
  applyAnswers,
  notPaused,
  type SignedAnswers,
} from "./answers.ts";
import { admitInput } from "./attachments.ts";
import { decidedCalls, firstIdleCall } from "./deferred.ts";
import { execute } from "./execute.ts";
import { clear } from "./gate.ts";
import type { AgentHost } from "./host.ts";
import { userMessage } from "./input_guard.ts";
import { Loop } from "./loop.ts";
import type { Input } from "./messages.ts";
import { agentRunner } from "./nested.ts";
import type { Briefing } from "./prompt.ts";
import { findRewind, rollBack } from "./rewind.ts";
import { pauses } from "./run_turn.ts";
import { Thread } from "./thread.ts";
import { loadTurn, setWaitsAside } from "./turn.ts";
import { DEFAULT_WINDOW } from "./window.ts";

/** How a new run begins. */
export interface Opening {
  /** The user's message. */
  input?: Input;
  /** Where to go back to first. */
  fromMessageId?: string;
  /** Whether what it goes back past stays in the thread. */
  branch?: boolean;
  /** Whether to hide the run that this one stopped. */
  rollback: boolean;
  /** The caller's settings. */
  briefing: Briefing;
}

/** Every check comes before the first change, since a run stores its changes however it ends. */
export class Session {
  readonly #host: AgentHost;
  readonly #run: Run;
  readonly #agent: AnyAgent;
  readonly #thread: Thread;

  /** Starts from a run that holds its thread. */
  constructor(host: AgentHost, run: Run, agent: AnyAgent) {
    this.#host = host;
    this.#run = run;
    this.#agent = agent;
    this.#thread = new Thread(run.hold!);
    this.#thread.announcedId = run.messageId;
  }

  /** Starts a run. */
  async start(opening: Opening): Promise<AgentResult> {
    const run = this.#run;
    const thread = this.#thread;
    const retried = await this.#retry();
    if (retried) return retried;
    await run.loadDeps();
    const loop = this.#loop(opening.briefing);
    const setup = await loop.setup();
    const content = opening.input === undefined
      ? undefined
      : await admitInput(this.#host, run, setup, opening.input);
    const rewind = opening.fromMessageId === undefined
      ? undefined
      : await findRewind(thread, opening.fromMessageId, content !== undefined);
    run.stopper.check();

    const stopped = opening.rollback ? this.#stoppedRunStart() : undefined;
    await thread.settle();
    if (stopped) await rollBack(thread, stopped);
    if (rewind && !opening.branch) thread.hideFrom(rewind);
    const branchesAt = opening.branch ? rewind : undefined;
    await this.#begin(opening.briefing, content, branchesAt);
    return this.#see(loop);
  }

  /** Answers what waits, and goes on as far as that allows. */
  async resume(answers: SignedAnswers): Promise<AgentResult> {
    const run = this.#run;
    const thread = this.#thread;
    const retried = await this.#retry();
    if (retried) return retried;
    if (answers.decider && answers.again) return this.#startApproved();
    // The thread may be paused in one run while an older, deferred call is decided.
    const named = Object.keys({ ...answers.decisions, ...answers.responses })
      .flatMap((id) => run.waits.get(id) ?? []);
    const aside = named.length > 0 && named.every((wait) => wait.deferred);
    const paused = run.waits.blocking().length > 0;
    if (aside) run.scope = named[0].scope;
    else if (paused && thread.latest!.target.name === run.plan.target.name) {
      run.restore();
    } else throw notPaused();
    await run.loadDeps();
    const loop = this.#loop(aside ? {} : thread.latest!.briefing);
    await loop.setup();
    if (paused) await thread.reload();
    await applyAnswers(
      run,
      aside ? { ...answers, defaultDecision: undefined } : answers,
      [this.#agent],
    );

    if (aside && paused) return this.#runAside(loop);
    // A call with several approvers has no news for the model until the last decides.
    if (aside && decidedCalls(run).length === 0) {
      return this.#paused(run.waits.view(run.waits.shown()));
    }
    if (aside) {
      await thread.settle();
      await this.#begin({});
    }
    const request = run.options.request?.id;
    thread.latest = {
      ...thread.latest!,
      resumed: true,
      request,
      result: undefined,
    };
    return this.#see(loop);
  }

  /** Runs approved calls now, which would otherwise wait for the owner's next message. */
  async #startApproved(): Promise<AgentResult> {
    const run = this.#run;
    const paused = run.waits.blocking().length > 0;
    if (!paused) await this.#thread.settle("the run was stopped");
    const origin = !paused && firstIdleCall(run);
    if (!origin) throw alreadyDecided();
    run.scope = origin.scope;
    await run.loadDeps();
    await this.#begin({});
    return this.#see(this.#loop({}));
  }

  #loop(briefing: Briefing): Loop {
    return new Loop(this.#host, this.#run, this.#agent, {
      ...briefing,
      runAgent: agentRunner(this.#host),
      onCut: (content) =>
        this.#thread.append({
          role: "assistant",
          content,
          metadata: { interrupted: true },
        }),
    });
  }

  async #begin(
    briefing: Briefing,
    content?: Input,
    branchesAt?: number,
  ): Promise<void> {
    const thread = this.#thread;
    const { hold } = thread;
    const { plan: { target }, scope, options } = this.#run;
    await thread.load(
      { ...DEFAULT_WINDOW, ...this.#agent.config.history },
      branchesAt,
    );
    const request = options.request?.id;
    const from = hold.lastSeq + 1;
    if (content !== undefined) {
      thread.append({
        ...userMessage(this.#agent, content),
        request,
        branchesAt,
      });
    }
    thread.start = thread.messages.length;
    thread.latest = {
      target,
      scope,
      briefing,
      from,
      ownFrom: hold.lastSeq + 1,
      resumed: decidedCalls(this.#run).length > 0 || undefined,
      request,
    };
    hold.describe({ agent: target.name });
    if (request) this.#run.carry();
  }

  /** Runs the loop, and leaves the thread valid however that ends. */
  async #see(loop: Loop): Promise<AgentResult> {
    const run = this.#run;
    const thread = this.#thread;
    let result: AgentResult;
    try {
      result = this.#result(await loop.run(thread), { status: "completed" });
    } catch (error) {
      if (!(error instanceof Paused)) {
        if (!this.#stillPaused()) await thread.closeTurn("the run was stopped");
        thread.latest = { ...thread.latest!, failed: publicError(error).code };
        throw error;
      }
      run.carry();
      result = this.#paused();
    }
    const { latest } = thread;
    if (latest!.request) {
      thread.latest = {
        ...latest!,
        result: asJson({ ...result, messages: [] }),
      };
    } else if (result.status === "completed") thread.forgetRun();
    return result;
  }

  /** Whether a resume left the pause standing, so that its failure need not decline it. */
  #stillPaused(): boolean {
    return this.#run.waits.blocking().length > 0 &&
      !loadTurn(this.#thread)?.some(({ status }) => status === "started");
  }

  /** Runs decided calls now, though the model can hear of them only after the open turn. */
  async #runAside(loop: Loop): Promise<AgentResult> {
    const run = this.#run;
    for (const state of decidedCalls(run)) {
      const { tools, agent } = await loop.setupFor(state);
      await pauses(
        clear(run, state, tools.get(state.call.name), agent).then((cleared) =>
          cleared && execute(run, cleared, agent, loop.runAgent)
        ),
      ).finally(() => setWaitsAside(run, state));
    }
    return this.#paused();
  }

  /** Takes up an earlier try of the same request. @returns `undefined` if that stored nothing. */
  async #retry(): Promise<AgentResult | undefined> {
    const run = this.#run;
    const thread = this.#thread;
    const { request } = run.options;
    if (!request) return undefined;
    const { latest } = thread;
    if (latest?.request !== request.id) {
      if (!await thread.broughtBy(request)) return undefined;
      throw failure(
        "OUTCOME_UNKNOWN",
        "This request was taken earlier, and the thread has moved on. Read the thread for its outcome.",
      );
    }
    if (latest.result) return latest.result;
    run.restore();
    await run.loadDeps();
    await thread.reload();
    const last = thread.messages.at(-1)!;
    if (last.metadata?.interrupted && last.seq >= latest.ownFrom) {
      // The whole reply takes the place of the piece.
      thread.hold.truncate(thread.messages.pop()!.seq);
    }
    thread.latest = { ...latest, failed: undefined };
    return this.#see(this.#loop(latest.briefing));
  }

  /** Where the run began that this one had to stop, if a rollback may hide it. */
  #stoppedRunStart(): number | undefined {
    const { latest, hold } = this.#thread;
    if (!latest || !hold.waited || latest.resumed) return undefined;
    const paused = loadTurn(this.#thread) && this.#run.waits.open().length > 0;
    const died = !latest.failed && !latest.result && !paused;
    return died || latest.failed === "RUN_INTERRUPTED"
      ? latest.from
      : undefined;
  }

  #paused(pause: Pause = this.#run.pause()): AgentResult {
    const run = this.#run;
    const answer = summarize(this.#thread, run.spent);
    return this.#result(answer, {
      status: "paused",
      ...structuredClone(pause),
    });
  }

  #result(answer: AgentAnswer, outcome: Outcome): AgentResult {
    const { id, spent, elapsed, plan } = this.#run;
    const { messages, start } = this.#thread;
    return {
      ...answer,
      ...outcome,
      // The run's totals include the agents that its tools ran.
      usage: { ...spent.usage },
      ...spent.cost !== undefined && { cost: spent.cost },
      runId: id,
      traceId: this.#run.traceId ?? id,
      agentId: this.#agent.id,
      threadId: plan.threadId!,
      duration: elapsed,
      messages: messages.slice(start),
    };
  }
}
