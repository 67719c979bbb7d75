/**
 * Approvals that a user asked not to be asked for again.
 * @module
 */

import { digest } from "../protocol/digest.ts";
import { failure } from "../protocol/error.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { Decision } from "../protocol/run.ts";
import { journalOf } from "../runs/record.ts";
import type { Run } from "../runs/run.ts";
import { readOwned } from "../runs/store_errors.ts";
import type { Journal } from "../runs/journal.ts";
import type { Wait } from "../runs/waits.ts";

/** One agent's tool, with exactly these arguments or, if there are none, any. */
export interface Rule {
  /** The agent's name. */
  agent: string | undefined;
  /** The tool's name. */
  toolName: string;
  /** Validated arguments. */
  args?: JsonObject;
}

const keyOf = ({ agent, toolName, args }: Rule): Promise<string> =>
  digest([agent ?? null, toolName, args ?? null]);

/** A rule to be kept, for the run's thread (`session`) or all of its owner's. */
export type Memo = Rule & { layer: "session" | "user" };

/** Reads a decision's `remember`, for a call approved with `args`. */
export function memoFor(
  { userId }: Run,
  { agent, approval }: Wait,
  asked: Decision["remember"],
  args: JsonObject,
): Memo | undefined {
  if (!asked) return undefined;
  const { toolName } = approval!;
  const { rule, layer = "session" } = asked === true ? {} : asked;
  if (rule !== undefined && rule !== toolName) {
    throw failure(
      "INVALID_INPUT",
      `remember.rule must be the tool's name, "${toolName}", or be left out for this exact call.`,
    );
  }
  if (layer !== "session" && layer !== "user") {
    throw failure(
      "INVALID_INPUT",
      'remember.layer must be "session" or "user".',
    );
  }
  if (layer === "user" && userId === undefined) {
    throw failure(
      "UNAUTHORIZED",
      'remember.layer "user" needs a signed-in caller.',
    );
  }
  return { agent, toolName, args: rule ? undefined : args, layer };
}

/** Keeps a rule. */
export async function remember(run: Run, memo: Memo): Promise<void> {
  const key = await keyOf(memo);
  if (memo.layer === "session") return run.journal.at("allow").set(key, true);
  const user = await run.holdAlso({
    key: { kind: "user", id: run.userId! },
    whenBusy: "enqueue",
  });
  user.journal.at("allow").set(key, true);
  user.pin(true);
  await user.end();
}

/** Whether some rule of the thread's or the owner's covers this call. */
export async function isRemembered(run: Run, call: Rule): Promise<boolean> {
  const { userId, settings } = run;
  const keys = [await keyOf(call), await keyOf({ ...call, args: undefined })];
  const covers = (journal: Journal): boolean =>
    keys.some((key) => journal.at("allow").get(key));
  if (covers(run.journal)) return true;
  if (userId === undefined) return false;
  const key = { kind: "user", id: userId } as const;
  const user = await run.stopper.race(
    readOwned(settings.store, key, userId, { journal: true }),
  );
  return covers(journalOf(user));
}
