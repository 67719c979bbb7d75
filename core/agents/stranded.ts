/**
 * What a reader sees of a turn whose run died.
 * @module
 */

import type { Journal } from "../runs/journal.ts";
import { Waits } from "../runs/waits.ts";
import { type StoredMessage, toStored } from "./messages.ts";
import type { ThreadRun } from "./thread.ts";
import { closeTurn } from "./turn.ts";

/**
 * The results that the thread's next run will give such a turn's calls. Nothing
 * is stored, since a repeat of the request may yet finish the turn.
 * @param journal A copy from a thread that nobody holds. It is changed.
 * @param diedAt When the thread was last written.
 */
export async function strandedResults(
  journal: Journal,
  diedAt: number,
): Promise<StoredMessage[]> {
  const waits = new Waits(journal);
  const origin = journal.get<ThreadRun>("run");
  const results: StoredMessage[] = [];
  if (!origin || waits.blocking().length > 0) return results;
  await closeTurn({ journal, run: { journal, waits } }, {
    append(message) {
      const id = `msg_${diedAt}_${results.length}`;
      results.push({ ...toStored({ ...message, id }), createdAt: diedAt });
    },
  }, { why: "the run was stopped", origin });
  return results;
}
