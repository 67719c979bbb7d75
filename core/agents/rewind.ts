/**
 * Taking messages back: editing, regenerating and rolling back.
 * @module
 */

import { failure } from "../protocol/error.ts";
import { fingerprint, innerEffectsOf, repeatsOf } from "./call_state.ts";
import { type LoggedMessage, parseMessage, type Thread } from "./thread.ts";
import { loadTurn, withdraw } from "./turn.ts";

/**
 * Finds where a run from `messageId` starts. It changes nothing.
 * @param replacing Whether new input follows. Without any, a user's message is answered again.
 * @returns The `seq` from which to hide.
 */
export async function findRewind(
  thread: Thread,
  messageId: string,
  replacing: boolean,
): Promise<number> {
  let effect = (loadTurn(thread) ?? []).some((state) =>
    state.effect || !innerEffectsOf(thread, state).isEmpty()
  );
  let found: LoggedMessage | undefined;
  let previous: LoggedMessage | undefined;
  for await (const message of thread.backwards()) {
    if (found) {
      previous = message;
      break;
    }
    effect ||= message.call?.effect === true;
    if (message.id === messageId) found = message;
  }
  if (!found) {
    throw failure(
      "NOT_FOUND",
      "fromMessageId names no message of this thread.",
    );
  }
  const answersAgain = !replacing && found.role === "user";
  const leavesAQuestion = previous?.role === "user" ||
    previous?.role === "tool";
  if (
    found.role === "tool" || found.role === "system" ||
    !(replacing || answersAgain || leavesAQuestion)
  ) {
    throw failure(
      "INVALID_INPUT",
      "fromMessageId must name a user's message, or an assistant's reply to one.",
    );
  }
  if (effect) {
    throw failure(
      "THREAD_HAS_EFFECTS",
      "Starting from fromMessageId would hide a tool call that has side effects " +
        "or needed approval. Send a new message instead.",
    );
  }
  return answersAgain ? found.seq + 1 : found.seq;
}

/**
 * Hides a stopped run's messages. The model will not know of the calls among
 * them, so each one that ran is noted as an effect that it might repeat.
 */
export async function rollBack(thread: Thread, from: number): Promise<void> {
  const log = await thread.hold.readLog({ after: from - 1 });
  const hidden = log.map(parseMessage);
  const calls = new Map(
    hidden.flatMap(({ toolCalls = [] }) =>
      toolCalls.map((call) => [call.id, call])
    ),
  );
  for (const { call, toolResults } of hidden) {
    if (!call?.idempotencyKey) continue;
    const print = await fingerprint(calls.get(toolResults![0].toolCallId)!);
    repeatsOf(thread).set(print, call.idempotencyKey);
    for (const [inner, key] of call.inner ?? []) {
      repeatsOf(thread).set(inner, key);
    }
  }
  for (const id of calls.keys()) withdraw(thread, id);
  thread.hideFrom(from);
}
