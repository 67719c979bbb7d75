/**
 * The list of calls, in anyone's runs, that a caller may decide.
 * @module
 */

import { mayDecide } from "../agents/approver.ts";
import type { Parts } from "../agents/setup.ts";
import { failure } from "../protocol/error.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { AuthContext } from "../protocol/run.ts";
import type { RunnerSettings } from "../runs/options.ts";
import { fromStore } from "../runs/store_errors.ts";
import type { RunTarget, Wait } from "../runs/waits.ts";
import type { RecordHead, Store } from "../store/store.ts";
import {
  checkLimit,
  fromCursor,
  isPlace,
  type PageOptions,
  toCursor,
} from "./paging.ts";

/** A call that waits for an approver. It holds nothing of the conversation. */
export interface ApprovalItem {
  /** The agent to resume, for a call on a thread. */
  agent?: string;
  /** Its thread. */
  threadId?: string;
  /** The paused workflow or swarm run, for any other call. */
  runId?: string;
  /** Send it back with the decision. */
  pauseId: string;
  /** The key for the decision. */
  toolCallId: string;
  /** The tool's name. */
  toolName: string;
  /** Exactly what it will be run with. */
  arguments: JsonObject;
  /** The same call ran before, and may have taken effect. */
  mayRepeat?: true;
}

/** Whose list, and of what. */
export interface ApprovalQuery extends PageOptions {
  /** Who would decide. */
  auth: AuthContext | undefined;
  /** Gives the agents and tools of something that is served, or `undefined` to leave it out. */
  partsOf(target: RunTarget): Parts | undefined;
  /** Stores to look in beside the runtime's own. */
  stores?: readonly Store[];
}

/** One page of the list, oldest first. It may be short or empty and still have a `nextCursor`. */
export interface ApprovalPage {
  /** The calls. */
  approvals: ApprovalItem[];
  /** Gives the next page. */
  nextCursor?: string;
}

const BATCH = 200;
/** How many waiting calls one page looks at, since each costs a call to an `approver`. */
const MAX_SCANNED = 5_000;

/** Lists the calls that `auth` may decide. */
export async function listApprovals(
  settings: RunnerSettings,
  { auth, partsOf, stores = [], limit = 50, cursor }: ApprovalQuery,
): Promise<ApprovalPage> {
  if (auth?.userId === undefined) {
    throw failure(
      "UNAUTHORIZED",
      "Only a signed-in caller can decide approvals.",
    );
  }
  checkLimit(limit);
  const all = [...new Set([settings.store, ...stores])];
  let [at, after] = await fromCursor<number[]>(
    "approvals",
    cursor,
    (places) => places.length === 2 && places.every(isPlace),
  ) ?? [0, 0];
  const approvals: ApprovalItem[] = [];
  for (let scanned = 0; at < all.length;) {
    const batch = await fromStore(
      all[at].listTagged("approval", { limit: BATCH, after }),
    );
    for (const { value, record, position } of batch) {
      const wait: Wait = JSON.parse(value);
      const parts = partsOf(wait.target);
      const mine = parts &&
        await mayDecide(settings, parts, wait, record.owner ?? undefined, auth);
      if ((mine && approvals.length === limit) || scanned++ === MAX_SCANNED) {
        return {
          approvals,
          nextCursor: await toCursor("approvals", [at, after]),
        };
      }
      if (mine) approvals.push(toItem(wait, record));
      after = position;
    }
    if (batch.length < BATCH) [at, after] = [at + 1, 0];
  }
  return { approvals };
}

function toItem(
  { target, pauseId, approval }: Wait,
  { kind, id }: RecordHead,
): ApprovalItem {
  const { toolCallId, toolName, arguments: args, mayRepeat } = approval!;
  return {
    ...kind === "thread" ? { agent: target.name, threadId: id } : { runId: id },
    pauseId: pauseId!,
    toolCallId,
    toolName,
    arguments: args,
    ...mayRepeat && { mayRepeat },
  };
}
