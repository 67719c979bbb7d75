/**
 * The one path from a call to its answer, whichever view received it.
 * @module
 */

import { failure } from "../protocol/error.ts";
import { checkId } from "../runs/check.ts";
import { checkAnonymous } from "./caller.ts";
import { idempotently } from "./idempotency.ts";
import type { Call, Operation } from "./operation.ts";
import { checkThread } from "./policy.ts";
import { validate } from "./validate.ts";

/**
 * Makes every check of an operation that needs no run.
 * @returns What the path names.
 */
export async function admit<Input, Target>(
  operation: Operation<Input, unknown, Target>,
  unchecked: Call,
): Promise<Target> {
  const { api, caller } = unchecked;
  if (!operation.open) checkAnonymous(api.anonymous, caller.auth);
  const target = await operation.find?.(unchecked) as Target;
  if (operation.input) validate(operation.input, unchecked.input);
  const call = unchecked as Call<Input>;
  operation.check?.(call, target);
  const threadId = operation.threadId?.(call);
  checkId(threadId, "threadId");
  if (api.authorizeThread) await checkThread(call, threadId);
  return target;
}

/** Does an operation that {@link admit} has let through. */
export function execute<Input, Answer, Target>(
  operation: Operation<Input, Answer, Target>,
  call: Call<Input>,
  target: Target,
): Answer | Promise<Answer> {
  if (operation.startsWork && call.signal.aborted) {
    throw failure("RUN_ABORTED", "The caller left before the run began.");
  }
  const work = (call: Call<Input>): Answer | Promise<Answer> =>
    operation.handle(call, target);
  return operation.startsWork
    ? idempotently(operation, call, work)
    : work(call);
}

/** Checks a call and does it. Pass what it throws through `refusalOf`. */
export async function perform<Input, Answer, Target>(
  operation: Operation<Input, Answer, Target>,
  call: Call,
): Promise<Answer> {
  return execute(operation, call as Call<Input>, await admit(operation, call));
}
