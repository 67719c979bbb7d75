/**
 * Finds where a front end's history leaves the thread's.
 * @module
 */

import { type LoggedMessage, readBackwards } from "../../agents/thread.ts";
import { readOwned } from "../../runs/store_errors.ts";
import type { Call } from "../operation.ts";
import { isNamed, type Recent } from "./recent.ts";
import type { Submission } from "./submission.ts";

/**
 * For a new message that `branches`, the stored user message in whose place
 * the client shows it: the first that comes after the one that it follows.
 */
export async function findSibling(
  { api: { runtime: { store } }, caller: { userId } }: Call,
  { threadId: id, message }: Submission,
  { question, match }: Recent,
): Promise<LoggedMessage | undefined> {
  if (!message?.branches || match || !question) return undefined;
  const isParent = isNamed(message.follows);
  if (isParent(question)) return undefined;
  let sibling: LoggedMessage | undefined;
  const key = { kind: "thread", id } as const;
  const earlier = readBackwards(
    async (log) => (await readOwned(store, key, userId, { log }))?.log ?? [],
    question.seq + 1,
  );
  for await (const stored of earlier) {
    if (stored.role !== "user") continue;
    if (isParent(stored)) return sibling;
    if (!stored.posted) sibling = stored;
  }
  // A message that follows one that never arrived is simply the next.
  return message.follows ? undefined : sibling;
}
