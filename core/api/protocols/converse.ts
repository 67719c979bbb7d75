/**
 * Serves a chat front end from a thread, for any protocol.
 * @module
 */

import type { AnyAgent } from "../../agents/agent.ts";
import { runOptionsOf } from "../caller.ts";
import type { Call } from "../operation.ts";
import { outcomeOf, usageOf } from "../wire.ts";
import { findSibling } from "./branch.ts";
import { movedOn, type Plan, planFor } from "./plan.ts";
import {
  isEdit,
  lastShown,
  missedEvents,
  readRecent,
  type Recent,
} from "./recent.ts";
import type { Conclusion, Submission } from "./submission.ts";

type RunPlan = Extract<Plan, { requestId: string }>;

/** Does what a submission asks. The call's sink gets what the client has missed, then the run. */
export async function converse(
  call: Call,
  agent: AnyAgent,
  submission: Submission,
): Promise<Conclusion> {
  const { api: { runtime }, caller: { auth, userId }, sink } = call;
  const attempt = submission.attempt ?? call.request?.id;
  const sent = { ...submission, attempt };
  const { threadId, shown } = sent;
  const before = await readRecent(call, sent);
  const plan = planFor(sent, before, call.params.name);

  if (plan.does === "replay") {
    return { ...asStored(sent, before), cancelled: plan.cancelled };
  }
  if (plan.does === "cancel") {
    await runtime.threads.cancel(threadId, { userId });
    return { ...asStored(sent, await readRecent(call, sent)), cancelled: true };
  }

  const sibling = plan.does === "send" && await findSibling(call, sent, before);
  if (sibling) plan.from = sibling.id;

  // The plan was made without the lease, so it is checked once the run holds that.
  const confirm = async (): Promise<void> => {
    await call.request?.confirm?.();
    const now = await readRecent(call, sent, before.searched);
    const joins = now.latest?.request === plan.requestId;
    if (!joins && !stillHolds(plan, sent, before, now)) throw movedOn();
    const until = !joins && "from" in plan ? plan.from : undefined;
    const keepsReply = plan.does === "resume"
      ? lastShown(now, shown) >= 0
      : joins || now.reply.some(({ id }) => id === until);
    if (!keepsReply) return;
    for (const event of missedEvents(now, shown, until)) sink?.event(event);
    sink?.flush?.()?.catch(() => {});
  };
  const options = {
    ...await runOptionsOf(call),
    servedAs: call.params.name,
    request: { id: plan.requestId, confirm },
  };
  const result = plan.does === "resume"
    ? await runtime.resume(agent, threadId, {
      ...options,
      ...plan.answers,
      auth,
    })
    : await runtime.run(agent, {
      ...options,
      threadId,
      input: plan.does === "send" ? sent.message!.input : undefined,
      fromMessageId: plan.from,
      branch: !!sibling,
      context: sent.context,
      // A second click must wait for the first, and not stop it.
      multitaskStrategy: plan.does === "join" ? "enqueue" : undefined,
    });
  return {
    threadId,
    ...outcomeOf(result),
    usage: usageOf(result.usage),
    // This is all that a repeat of the Idempotency-Key gets.
    events: call.request &&
      missedEvents(await readRecent(call, { threadId }), shown),
  };
}

function stillHolds(
  plan: RunPlan,
  { message }: Submission,
  before: Recent,
  now: Recent,
): boolean {
  if (plan.does === "resume") return true;
  if (plan.does === "join") return false;
  if (now.match && plan.does === "send" && !isEdit(message!, now.match)) {
    return false;
  }
  // Going back must not hide a message that came in the meantime.
  return !plan.from || now.question?.id === before.question?.id;
}

function asStored({ threadId, shown }: Submission, recent: Recent): Conclusion {
  const waiting = recent.waits.blocking();
  return {
    threadId,
    events: missedEvents(recent, shown),
    ...waiting.length
      ? { status: "paused", ...recent.waits.view(waiting) }
      : { status: "completed" },
    media: recent.reply.flatMap(({ role, media = [] }) =>
      role === "assistant" ? media : []
    ),
  };
}
