/**
 * Begins and resumes a swarm's runs on the runtime's runner.
 * @module
 */

import {
  answersAny,
  applyAnswers,
  type SignedAnswers,
} from "../agents/answers.ts";
import type { AgentHost } from "../agents/host.ts";
import { digest } from "../protocol/digest.ts";
import { failure } from "../protocol/error.ts";
import { generateId } from "../protocol/id.ts";
import type { JsonObject } from "../protocol/json.ts";
import { publicError } from "../protocol/public_error.ts";
import { checkId } from "../runs/check.ts";
import type { RunOptions } from "../runs/options.ts";
import { type RunSummary, summaryOf } from "../runs/record.ts";
import type { Run, RunPlan } from "../runs/run.ts";
import { accessDenied, readOwned } from "../runs/store_errors.ts";
import type { RunTarget } from "../runs/waits.ts";
import type { SwarmConfig } from "./config.ts";
import type { Listeners } from "./events.ts";
import { Home } from "./home.ts";
import { membersOf } from "./members.ts";
import { checkFit, hasFinished, play } from "./play.ts";
import { Reporter, type SwarmCallbacks } from "./reporter.ts";
import type { SwarmResult } from "./result.ts";
import { Session, type Task } from "./session.ts";
import { tally } from "./turn_record.ts";

/** What every leg needs. */
export interface Leg {
  /** The runtime. */
  host: AgentHost;
  /** The swarm. */
  config: SwarmConfig;
  /** The name that its pauses go by. */
  target: RunTarget;
  /** The caller's settings. */
  options: RunOptions & SwarmCallbacks;
  /** The swarm's listeners. */
  events: Listeners;
  /** Called before the first turn. */
  began(session: Session): void;
}

/** Begins a run, or goes on with the one that an earlier try of its request began. */
export async function start(
  leg: Leg,
  task: Task,
  threadId: string | undefined,
): Promise<SwarmResult> {
  const { target, options: { userId, request } } = leg;
  const runId = request
    ? `run_${await digest([userId, target, request.id])}`
    : generateId("run");
  // With no thread, the run's own record is where its owner reads the blackboard.
  const watched = leg.config.blackboard?.enabled && userId !== undefined &&
    threadId === undefined;
  const record = request ? "create" : watched ? "while-going" : "on-pause";
  return await see(leg, { runId, threadId, record }, (run) => {
    if (!run.journal.get("task")) run.journal.set("task", task);
    return settleIn(leg, run);
  });
}

/** Records the answers to a stored run's pause, and goes on with it. */
export async function resume(
  leg: Leg,
  runId: string,
  answers: SignedAnswers,
): Promise<SwarmResult> {
  const { host, config, target, options: { userId, request } } = leg;
  checkId(runId ?? null, "runId");
  const key = { kind: "run", id: runId } as const;
  const stored = await readOwned(host.runner.settings.store, key, userId);
  const { type, name, threadId } = summaryOf<RunSummary>(stored?.head);
  if (type !== target.type || name !== target.name) throw accessDenied(key);
  return await see(
    leg,
    { runId, threadId, record: "existing" },
    async (run) => {
      const { journal, waits } = run;
      const again = !!request && journal.get("answeredBy") === request.id;
      if (!journal.get("task") || (hasFinished(run) && !again)) {
        throw failure("RUN_NOT_PAUSED", "This run has ended.");
      }
      const home = await settleIn(leg, run);
      const given = answersAny(answers);
      if (!again && (given || waits.open().some((wait) => wait.pauseId))) {
        await applyAnswers(run, answers, membersOf(config));
      }
      journal.set("answeredBy", request?.id);
      return home;
    },
  );
}

async function settleIn({ host }: Leg, run: Run): Promise<Home> {
  run.restore();
  const home = await Home.open(host.runner, run);
  await run.loadDeps();
  return home;
}

async function see(
  { host, config, target, options, events, began }: Leg,
  where: Pick<RunPlan, "threadId" | "record"> & { runId: string },
  prepare: (run: Run) => Promise<Home>,
): Promise<SwarmResult> {
  const { tokenBudget: tokens, costLimit: cost } = config.resources ?? {};
  const plan: RunPlan = {
    ...where,
    target,
    key: { kind: "run", id: where.runId },
    // A second resume waits, and then finds that its pause has been answered.
    whenBusy: "enqueue",
    summary: { ...target, threadId: where.threadId },
    budget: { tokens, cost },
  };
  let session: Session | undefined;
  try {
    const result = await host.runner.run(plan, options, async (run) => {
      checkFit(run, config);
      const home = await prepare(run);
      const task = run.journal.get<Task>("task")!;
      const reporter = new Reporter(run, options, events);
      began(
        session = new Session({
          host,
          config,
          run,
          task,
          home,
          reporter,
          events,
        }),
      );
      return await play(session);
    });
    // Only now is the ending stored.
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
