/**
 * Takes a swarm's run as far as it can go.
 * @module
 */

import type { Input } from "../agents/messages.ts";
import { runContext } from "../agents/tool_context.ts";
import { failure } from "../protocol/error.ts";
import type { Run } from "../runs/run.ts";
import { Paused } from "../runs/waits.ts";
import type { SwarmConfig } from "./config.ts";
import { membersOf } from "./members.ts";
import type { Conclusion, SwarmResult } from "./result.ts";
import type { Session, Task } from "./session.ts";
import { STRATEGIES } from "./strategies/mod.ts";
import { tally, turnsOf } from "./turn_record.ts";

/** Whether an earlier leg brought the run to its end. */
export function hasFinished(run: Run): boolean {
  return run.journal.get<boolean>("finished") === true;
}

/** Refuses to go on with a run under a configuration that could not have begun it. */
export function checkFit(run: Run, config: SwarmConfig): void {
  const { strategy } = run.journal.get<Task>("task") ?? config;
  const names = new Set(membersOf(config).map(({ name }) => name));
  const gone = turnsOf(run).find(({ seat }) => !names.has(seat))?.seat;
  if (strategy === config.strategy && gone === undefined) return;
  throw failure(
    "CHECKPOINT_MISMATCH",
    gone === undefined
      ? `The run began under the ${strategy} strategy, which the swarm no longer has.`
      : `The run began with the agent "${gone}", which the swarm no longer has.`,
  );
}

/** Plays one leg. The run's deps must be loaded, and any answers recorded. */
export async function play(session: Session): Promise<SwarmResult> {
  const { run, config, task, home, blackboard } = session;
  const { swarmId } = task;
  const { name: swarmName, strategy } = config;
  let conclusion: Conclusion | undefined;
  try {
    await home.ask(() => guarded(session));
    if (config.blackboard?.enabled) await home.show(blackboard);
    await home.change("seeded", () => {
      for (const [section, data] of Object.entries(task.blackboard ?? {})) {
        blackboard.write(section, data);
      }
    });
    session.announce("swarm:start", { swarmId, swarmName, strategy });
    conclusion = await STRATEGIES[strategy].play(session);
    run.stopper.check();
    await home.answer(conclusion.output);
    run.journal.set("finished", true);
    run.journal.delete("history");
  } catch (error) {
    const cause = run.stopper.reason ?? error;
    if (!(cause instanceof Paused)) {
      // The run's own failure says more than one of this write would.
      await home.handOver().catch(() => {});
      throw cause;
    }
  } finally {
    session.endedAfter = run.elapsed;
  }
  await home.leave(!conclusion);
  const { threadId } = run.plan;
  return {
    ...conclusion
      ? { status: "completed", ...conclusion }
      : { status: "paused", output: "", ...run.pause() },
    runId: run.id,
    swarmId,
    swarmName,
    strategy,
    ...threadId !== undefined && { threadId },
    ...tally(run),
  };
}

/** History meets no guard, so a thread keeps only what the `input` hooks of its readers let through. */
async function guarded({ run, config, task }: Session): Promise<Input> {
  const delegates = config.strategy === "hierarchical" ? config.workers! : [];
  const readers = membersOf(config).filter((agent) =>
    !delegates.includes(agent)
  );
  let input: Input = task.input;
  for (
    const [hook, agent] of new Map(
      readers.map((each) => [each.config.hooks?.input, each]),
    )
  ) {
    input = await run.stopper.race<Input | void>(
      hook?.(input, runContext(run, agent)),
    ) ?? input;
  }
  return input;
}
