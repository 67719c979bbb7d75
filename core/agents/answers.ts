/**
 * Checks the answers to a pause and records them: all of them, or none.
 * @module
 */

import { type CogitatorError, failure } from "../protocol/error.ts";
import { asJson, isObject, type JsonObject } from "../protocol/json.ts";
import type { Answers, AuthContext, Decision } from "../protocol/run.ts";
import { compileSchema } from "../protocol/schema.ts";
import type { Run } from "../runs/run.ts";
import { accessDenied } from "../runs/store_errors.ts";
import { isTooLate, type Wait } from "../runs/waits.ts";
import { accepts } from "./approver.ts";
import { type Memo, memoFor, remember } from "./remembered.ts";
import { findTools, type Parts } from "./setup.ts";

/** Answers, and who gives them. */
export interface SignedAnswers extends Answers {
  /** The owner's own credentials, which a tool's `approver` may accept too. */
  auth?: AuthContext;
  /** Set instead when someone other than the owner decides. */
  decider?: AuthContext;
  /** That decider has already approved these calls, and a stop or a crash kept one from starting. */
  again?: boolean;
}

/** Whether a resume means to answer a pause, and not only to go on. */
export function answersAny(answers: Answers): boolean {
  const { pauseId, decisions, defaultDecision, responses } = answers;
  return (pauseId ?? decisions ?? defaultDecision ?? responses) !== undefined;
}

/** The refusal of answers that fit no waiting call or question. */
export function notPaused(
  why = "Nothing here waits for an answer.",
): CogitatorError {
  return failure("RUN_NOT_PAUSED", why);
}

/** The refusal of an approver's second click. */
export function alreadyDecided(): CogitatorError {
  return notPaused("You have already decided this.");
}

/**
 * Gives waits their answers, after which the work can simply be run again.
 * Call it with the run's deps loaded, before changing anything else.
 * @returns The waits that were answered.
 */
export async function applyAnswers(
  run: Run,
  answers: SignedAnswers,
  parts: Parts,
): Promise<Wait[]> {
  const waits = addressedWaits(run, answers);
  const answered: Wait[] = [];
  const memos: Memo[] = [];
  for (const [wait, decision] of matchDecisions(run, waits, answers)) {
    const { verdict, memo } = await judge(run, wait, decision, answers, parts);
    answered.push({ ...wait, answer: { verdict } });
    if (memo) memos.push(memo);
  }
  if (!answers.decider) answered.push(...await matchResponses(waits, answers));
  run.stopper.check();
  for (const memo of memos) await remember(run, memo);
  for (const wait of answered) run.waits.save(wait);
  return answered;
}

/** The open waits that the caller can have seen, by id. */
function addressedWaits(
  { waits, plan }: Run,
  { pauseId }: Answers,
): Map<string, Wait> {
  const open = waits.shown().filter((wait) =>
    wait.target.name === plan.target.name &&
    (pauseId === undefined || pauseId === waits.pauses.id ||
      pauseId === wait.pauseId)
  );
  if (open.length) return new Map(open.map((wait) => [wait.id, wait]));
  throw notPaused(
    pauseId === undefined
      ? undefined
      : "That pauseId is not the pause that waits now.",
  );
}

function matchDecisions(
  run: Run,
  waits: Map<string, Wait>,
  { decisions = {}, responses = {}, defaultDecision, pauseId, decider }:
    SignedAnswers,
): Map<Wait, Decision> {
  const named = Object.entries(responses)
    .filter(([id]) => waits.get(id)?.approval)
    .concat(Object.entries(decisions));
  const matched = new Map<Wait, Decision>();
  for (const [id, decision] of named) {
    const wait = waits.get(id);
    if (wait?.approval) {
      matched.set(wait, checkDecision(decision, `decisions.${id}`));
    }
  }
  if (named.length && matched.size === 0) {
    throw notPaused("None of these decisions is for a call that waits now.");
  }
  // A misspelt id must not leave its call to the default.
  const stray = named.find(([id]) => !run.waits.knows(id));
  if (stray) {
    throw failure(
      "INVALID_INPUT",
      `decisions.${stray[0]} names no call that waits.`,
    );
  }
  if (defaultDecision === undefined || decider) return matched;

  const { updatedArguments: _, ...rest } = checkDecision(
    defaultDecision,
    "defaultDecision",
  );
  const shown = pauseId !== undefined || run.waits.pauses.count === 1 ||
    [...matched.keys()].some((wait) => wait.pauseId === run.waits.pauses.id);
  if (rest.approved && !shown) {
    throw failure(
      "INVALID_INPUT",
      "An approving defaultDecision needs pauseId, since there has been more than one pause.",
    );
  }
  for (const wait of waits.values()) {
    if (wait.approval && !wait.deferred && !matched.has(wait)) {
      matched.set(wait, rest);
    }
  }
  return matched;
}

function checkDecision(decision: unknown, field: string): Decision {
  const fault = !isObject(decision) || typeof decision.approved !== "boolean"
    ? "approved must be true or false"
    : !["string", "undefined"].includes(typeof decision.reason)
    ? "reason must be a string"
    : decision.updatedArguments !== undefined &&
      !isObject(decision.updatedArguments) &&
      "updatedArguments must be an object";
  if (fault) throw failure("INVALID_INPUT", `${field}.${fault}.`);
  return decision as Decision;
}

async function judge(
  run: Run,
  wait: Wait,
  decision: Decision,
  { auth = { userId: run.userId }, decider }: SignedAnswers,
  parts: Parts,
): Promise<{ verdict: NonNullable<Wait["answer"]>["verdict"]; memo?: Memo }> {
  const { approved, reason } = decision;
  const decidedBy = decider?.userId ?? run.userId;
  const verdict = { approved, reason, decidedBy, decidedAt: Date.now() };
  if (!approved && !decider) return { verdict };

  const tools = await run.stopper.race(findTools(parts, wait, () => run));
  const updatedArguments = approved
    ? asJson(decision.updatedArguments)
    : undefined;
  let args = wait.approval!.arguments;
  for (const tool of updatedArguments ? tools : []) {
    const { value, problem } = await run.stopper.race(
      tool.input.check(updatedArguments),
    );
    if (problem !== undefined) {
      throw failure(
        "INVALID_INPUT",
        `decisions.${wait.id}.updatedArguments do not fit the tool: ${problem}`,
      );
    }
    args = asJson(value as JsonObject);
  }
  const guarded = wait.approval!.needsApprover ||
    tools.some((tool) => tool.approver);
  if (guarded || decider) {
    const query = {
      auth: decider ?? auth,
      ownerId: run.userId,
      scope: wait.scope,
      args,
    };
    if (!await run.stopper.race(accepts(tools, query, run.settings.logger))) {
      throw decider && !updatedArguments ? accessDenied(run.plan.key) : failure(
        "APPROVAL_FORBIDDEN",
        `You may not approve this call to ${wait.approval!.toolName}.`,
      );
    }
    if (approved && decision.remember) {
      throw failure(
        "APPROVAL_FORBIDDEN",
        "remember cannot be used for a tool that has an approver.",
      );
    }
  }
  return {
    verdict: { ...verdict, updatedArguments },
    memo: approved ? memoFor(run, wait, decision.remember, args) : undefined,
  };
}

async function matchResponses(
  waits: Map<string, Wait>,
  { responses = {} }: Answers,
): Promise<Wait[]> {
  const unknown = Object.keys(responses).find((id) => !waits.has(id));
  if (unknown !== undefined) {
    throw failure(
      "VALIDATION_ERROR",
      `responses.${unknown} names no question that waits.`,
    );
  }
  const answered: Wait[] = [];
  for (const wait of waits.values()) {
    const { id, question } = wait;
    if (!question) continue;
    const expired = isTooLate(question);
    if (!Object.hasOwn(responses, id)) {
      if (expired) answered.push({ ...wait, answer: {} });
      continue;
    }
    if (expired) {
      throw failure(
        "INTERRUPT_EXPIRED",
        `The question ${id} expired at ${question.expiresAt}.`,
      );
    }
    const value = asJson(responses[id] ?? null);
    const { problem } = await compileSchema(question.responseSchema ?? {}, id)
      .check(value);
    if (problem !== undefined) {
      throw failure(
        "INTERRUPT_ANSWER_INVALID",
        `responses.${id} does not fit: ${problem}`,
      );
    }
    answered.push({ ...wait, answer: { value } });
  }
  return answered;
}
