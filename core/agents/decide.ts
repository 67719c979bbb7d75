/**
 * A decision by someone other than a run's owner.
 * @module
 */

import type { Transport } from "../chat/transport.ts";
import { failure } from "../protocol/error.ts";
import type { Answers, AuthContext } from "../protocol/run.ts";
import type { Journal } from "../runs/journal.ts";
import type { RunOptions } from "../runs/options.ts";
import { journalOf } from "../runs/record.ts";
import { accessDenied, fromStore } from "../runs/store_errors.ts";
import { type RunTarget, Waits } from "../runs/waits.ts";
import type { RecordKey, Store } from "../store/store.ts";
import { alreadyDecided, type SignedAnswers } from "./answers.ts";
import { mayDecide } from "./approver.ts";
import type { AgentHost } from "./host.ts";
import type { Parts } from "./setup.ts";
import { isApprovedAndIdle } from "./turn.ts";

/** An approver's decisions. Each call must be named; there is no default. */
export interface DecideOptions extends Answers {
  /** Who decides. */
  auth: AuthContext;
  /** For the model calls of the run that goes on. */
  transport?: Transport;
}

/** All that an approver learns of the run. */
export interface Receipt {
  /** How the run ended after the decision, which stands even if the run failed. */
  status: "completed" | "paused" | "failed";
}

/**
 * Checks that the caller may decide the named calls, then resumes the run as
 * its owner: with the owner's deps, no sink, and no signal of the caller's.
 */
export async function decideAsOther(
  { runner: { settings } }: AgentHost,
  { key, store = settings.store, target, parts }: {
    key: RecordKey;
    store?: Store;
    target: RunTarget;
    parts: Parts;
  },
  { auth, pauseId, decisions = {}, transport }: DecideOptions,
  resume: (
    options: RunOptions & SignedAnswers,
  ) => Promise<{ status?: "completed" | "paused" }>,
): Promise<Receipt> {
  const read = async (): Promise<[Waits, Journal, string | undefined]> => {
    const record = await fromStore(store.read(key, { journal: true }));
    const journal = journalOf(record);
    return [new Waits(journal), journal, record?.head.owner ?? undefined];
  };
  const decidedByCaller = (waits: Waits, id: string): boolean =>
    (waits.get(id)?.answer?.verdict?.decidedBy ?? waits.past(id)?.by) ===
      auth.userId;

  const ids = Object.keys(decisions);
  if (ids.length === 0 || auth.userId === undefined) throw accessDenied(key);
  const [waits, journal, userId] = await read();
  const again = ids.every((id) => decidedByCaller(waits, id));
  const idle = (id: string): boolean =>
    decisions[id]?.approved === true && isApprovedAndIdle(waits, journal, id);
  if (again && !(key.kind === "thread" && ids.some(idle))) {
    throw alreadyDecided();
  }
  for (const id of again ? [] : ids) {
    const wait = waits.get(id);
    const allowed = wait?.target.name === target.name &&
      await mayDecide(settings, parts, wait, userId, auth);
    if (!allowed) throw accessDenied(key);
    if (wait.hadDeps && !settings.deps) {
      throw failure(
        "CONFIGURATION_ERROR",
        "This run's deps came with its owner's request, which an approver's decision lacks. " +
          "Build them from the run's scope with new Cogitator({ deps }); the call still waits.",
      );
    }
  }

  const decider = { ...auth };
  try {
    const { status = "completed" } = await resume(
      { userId, decider, again, pauseId, decisions, transport },
    );
    return { status };
  } catch (error) {
    const [after] = await read();
    const refused = (error as { code?: string })?.code === "RUN_NOT_PAUSED";
    if (refused || !ids.every((id) => decidedByCaller(after, id))) throw error;
    settings.logger.error("A run failed after a decision", { ...key, error });
    return { status: "failed" };
  }
}
