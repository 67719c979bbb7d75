/**
 * `Idempotency-Key`: a request that is sent again gets the first one's answer,
 * or goes on with the run that the first one left unfinished.
 * @module
 */

import { digest } from "../protocol/digest.ts";
import { type CogitatorError, failure } from "../protocol/error.ts";
import { randomUUID } from "../protocol/id.ts";
import { acquire } from "../runs/acquire.ts";
import type { Hold } from "../runs/hold.ts";
import { shuttingDown } from "../runs/runner.ts";
import { cancelled, Stopper } from "../runs/stopper.ts";
import { fromStore } from "../runs/store_errors.ts";
import { type Refusal, refusalOf, refuseAgain } from "./errors.ts";
import type { Call, Operation } from "./operation.ts";
import { checkThread } from "./policy.ts";
import { invalid } from "./validate.ts";

/** The longest key. */
export const MAX_KEY_LENGTH = 255;

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** A request record's summary, stored before any work starts. */
type FirstTry = {
  /** The digest of its input. */
  body: string;
  /** What the runtime knows all its tries by. */
  requestId: string;
  /** The thread that it names, or would begin. */
  threadId: string;
  /** That thread has been deleted. */
  erased?: true;
};

/** How a request ended for good. */
type Ending<Answer> = { answer: Answer; threadId?: string } | {
  refusal: Refusal;
};

/** Does `work` for a call, once for all the calls that share its key. */
export async function idempotently<Input, Answer>(
  operation: Pick<Operation<Input>, "path" | "threadId" | "status">,
  call: Call<Input>,
  work: (call: Call<Input>) => Answer | Promise<Answer>,
): Promise<Answer> {
  const key = keyOf(call);
  const { runner, logger } = call.api.runtime;
  if (key === undefined) return work(call);
  // Its store may be closed, and work done without the key could be repeated.
  if (runner.closing) throw shuttingDown();
  // A route and its streaming twin are one, so a cut stream can be fetched whole.
  const route = operation.path.replace(/\/(run|stream)$/, "");
  const [id, body] = await Promise.all([
    digest([call.caller.userId, call.basePath ?? "", route, call.params, key]),
    digest(call.input),
  ]);
  const hold = await holdRequest(call, id);
  const asked = {
    body,
    threadId: operation.threadId?.(call),
    queued: operation.status === 202,
  };
  return await runner.finish(
    answerOnce(hold, asked, call, work).finally(() =>
      // The work is done and journaled, so its answer is worth more than this write.
      hold.end().catch((error) =>
        logger.error("A request's answer was not stored", { error })
      )
    ),
  );
}

async function answerOnce<Input, Answer>(
  hold: Hold,
  { body, threadId, queued }: {
    body: string;
    threadId: string | undefined;
    queued: boolean;
  },
  call: Call<Input>,
  work: (call: Call<Input>) => Answer | Promise<Answer>,
): Promise<Answer> {
  const first = hold.summary as Partial<FirstTry>;
  let request: Call["request"];
  if (first.requestId) {
    if (first.erased) throw threadDeleted();
    if (first.body !== body) throw conflict("was used with another body");
    const ending = hold.journal.get<Ending<Answer>>("ending");
    if (ending) return await replay(call, ending, hold.head.updatedAt);
    request = { id: first.requestId, firstTriedAt: hold.head.createdAt };
  } else {
    const uuid = randomUUID();
    request = { id: `req_${uuid}` };
    const firstTry: FirstTry = {
      body,
      requestId: request.id,
      threadId: threadId ?? `thread_${uuid}`,
    };
    hold.describe(firstTry);
    await hold.flush();
  }
  try {
    request.confirm = () => hold.flush();
    const answer = await work({ ...call, request });
    threadId ??= Object(answer).threadId;
    hold.describe({ threadId });
    // A queued run's thread may not exist yet, which a replay would take for deleted.
    hold.journal.set("ending", queued ? { answer } : { answer, threadId });
    return answer;
  } catch (error) {
    const refusal = refusalOf(error);
    if (isFinal(error, refusal, call)) hold.journal.set("ending", { refusal });
    throw error;
  }
}

/** The UUID that a request's id ends in, from which all its tries name what they make. */
export function uuidOf({ id }: { id: string }): string {
  return id.slice(-36);
}

/** The call's `Idempotency-Key`, checked. */
export function keyOf(call: Call): string | undefined {
  // The header's standard writes the key in quotes; most clients do not.
  const key = call.header?.("idempotency-key")?.trim().replace(
    /^"(.*)"$/,
    "$1",
  );
  if (!key) return undefined;
  if (UUID.test(key)) return key.toLowerCase();
  if (!call.caller.userId) {
    // They share one identity, so a key that can be guessed would show its answer to all.
    throw invalid("An anonymous caller's Idempotency-Key must be a UUID.");
  }
  if (key.length <= MAX_KEY_LENGTH) return key;
  throw invalid(
    `Idempotency-Key must be at most ${MAX_KEY_LENGTH} characters long.`,
  );
}

/** Takes the request's record, after any try that is under way in any process. */
async function holdRequest(
  { api: { runtime }, caller: { userId }, signal }: Call,
  id: string,
): Promise<Hold> {
  const stopper = new Stopper();
  const stopListening = stopper.stopOn(signal, cancelled);
  try {
    return (await acquire({
      store: runtime.store,
      key: { kind: "request", id },
      userId,
      create: true,
      whenBusy: "enqueue",
      stopper,
    }, runtime.limits))!;
  } finally {
    stopListening();
  }
}

/**
 * Whether another try would undo a decision or repeat an effect. Any other
 * failure is not kept, since its cause may pass.
 */
function isFinal(
  error: unknown,
  refusal: Refusal,
  { signal, streamId }: Call,
): boolean {
  // A resumable stream's signal also carries a cancel, which is a decision.
  const decided = streamId && signal.reason?.code === "RUN_ABORTED";
  if ((signal.aborted && !decided) || Object(error).retryable) return false;
  return refusal.code === "RUN_ABORTED" || refusal.code === "RUN_INTERRUPTED" ||
    !!refusal.afterEffect;
}

async function replay<Answer>(
  call: Call,
  ending: Ending<Answer>,
  endedAt: number,
): Promise<Answer> {
  if ("refusal" in ending) throw refuseAgain(ending.refusal);
  const { answer, threadId: id } = ending;
  if (id === undefined) return answer;
  await checkThread(call, id);
  const thread = await fromStore(
    call.api.runtime.store.read({ kind: "thread", id }),
  );
  // A thread that is younger than the answer is another one with the same id.
  if (!thread || thread.head.createdAt > endedAt) throw threadDeleted();
  return answer;
}

function threadDeleted(): CogitatorError {
  return conflict("was used on a thread that has since been deleted");
}

function conflict(why: string): CogitatorError {
  return failure(
    "IDEMPOTENCY_CONFLICT",
    `This Idempotency-Key ${why}. Send a new key for a new request.`,
  );
}
