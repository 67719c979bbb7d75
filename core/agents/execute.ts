/**
 * Runs one cleared call: "started" is stored first, and the outcome after.
 * @module
 */

import { CogitatorError, failure } from "../protocol/error.ts";
import { asJson, isTooDeep } from "../protocol/json.ts";
import type { MediaPart } from "../protocol/message.ts";
import { isMasked, publicError } from "../protocol/public_error.ts";
import type { Scope } from "../runs/run.ts";
import { Steps } from "../runs/steps.ts";
import { Stopper } from "../runs/stopper.ts";
import { traced } from "../runs/tracer.ts";
import { Paused } from "../runs/waits.ts";
import type { AnyAgent } from "./agent.ts";
import { withinLimit } from "./attachments.ts";
import {
  type CallState,
  fingerprint,
  innerEffectsOf,
  outcomeUnknown,
  saveCall,
  waitsOf,
  workOf,
} from "./call_state.ts";
import type { Cleared } from "./gate.ts";
import type { AnyTool } from "./tool.ts";
import { type AgentRunner, runContext, toolContext } from "./tool_context.ts";

type Outcome = NonNullable<CallState["outcome"]>;

/** Said in place of "Tool failed", which would invite doing the work again. */
export const UNUSABLE = "The tool ran, but its result could not be used.";

/**
 * Runs the tool, and leaves its outcome in the call's record.
 * @throws {Paused} If it asked a question.
 * @throws The reason for a stop that came first; the record then says how far it got.
 */
export function execute(
  scope: Scope,
  cleared: Cleared,
  agent: AnyAgent | undefined,
  runAgent: AgentRunner,
): Promise<void> {
  const { state, tool: { description } } = cleared;
  return traced(
    scope.run,
    () => ({ type: "tool", description, state }),
    () => runTool(scope, cleared, agent, runAgent),
  );
}

async function runTool(
  scope: Scope,
  { state, tool, args }: Cleared,
  agent: AnyAgent | undefined,
  runAgent: AgentRunner,
): Promise<void> {
  const { run } = scope;
  const { limits } = run.settings;
  const { enclosing = [] } = scope;
  const print = state.effect && enclosing.length > 0 &&
    await fingerprint(state.call);
  if (run.options.beforeTool && tool.sideEffects?.length !== 0) {
    await scope.stopper.race(run.options.beforeTool());
  }
  scope.stopper.check();
  if (print) {
    enclosing.forEach((notes) => notes.set(print, state.idempotencyKey));
  }
  const before = { status: state.status, ran: state.ran };
  saveCall(scope, state, { status: "started", ran: true });
  await run.flush();
  if (scope.stopper.reason) {
    saveCall(scope, state, before);
    throw scope.stopper.reason;
  }

  const stopper = new Stopper(scope.stopper);
  const own: Scope = {
    run,
    journal: workOf(scope, state),
    stopper,
    enclosing: [...enclosing, innerEffectsOf(scope, state)],
  };
  const toolCallId = state.call.id;
  const steps = new Steps(own, {
    id: state.id,
    idempotent: tool.idempotent,
    about: { toolCallId, toolName: tool.name },
  });
  const { idempotencyKey, verdict: decision } = state;
  const attached: MediaPart[] = [];
  const attach = (part: MediaPart): void => void attached.push({ ...part });
  const call = { toolCallId, idempotencyKey, decision, attach };
  const context = toolContext(own, steps, agent, call, runAgent);
  const timeout = tool.timeout ?? limits.toolTimeout;
  stopper.stopAfter(
    timeout,
    () => failure("TOOL_TIMEOUT", `it took longer than ${timeout} ms`),
  );
  run.effectStarted = true;

  const attempt = async (): Promise<unknown> => {
    try {
      return await tool.execute(args as never, context);
    } finally {
      await steps.close();
    }
  };
  let value: unknown;
  let thrown: { error: unknown } | undefined;
  try {
    value = await stopper.race(attempt(), limits.abortGrace);
  } catch (error) {
    thrown = { error };
  } finally {
    stopper.dispose();
    steps.close();
  }

  if (thrown && stopper.reason) {
    scope.stopper.check();
    const outcome = { error: outcomeUnknown(stopper.reason.message) };
    return saveCall(scope, state, { status: "done", outcome, unknown: true });
  }
  if (steps.paused) {
    if (waitsOf(scope, state).some((wait) => wait.approval)) {
      state.effect = true;
    }
    saveCall(scope, state, { status: "asked" });
    throw new Paused();
  }
  const guard = agent?.config.hooks?.toolResult;
  let outcome = thrown
    ? failed(scope, tool, thrown.error)
    : await toOutcome(scope, tool, value, !!guard);
  if (thrown?.error instanceof CogitatorError) {
    if (thrown.error.code === "OUTCOME_UNKNOWN") state.unknown = true;
  }
  let media = outcome.error === undefined && attached.length > 0;
  if (guard) {
    // Should the hook throw, the call must read as having run, with nothing of its result.
    saveCall(scope, state, { outcome: { error: UNUSABLE } });
    const result = { toolCallId, toolName: tool.name, ...outcome };
    const changed = await scope.stopper.race(
      guard(result, runContext(scope, agent)),
      limits.abortGrace,
    );
    if (changed !== undefined) {
      outcome = fit(scope, tool, changed);
      media = false;
    } else if (outcome.error === undefined) {
      outcome = fit(scope, tool, result.result);
    }
  }
  if (media) state.media = withinLimit(attached, limits.maxAttachmentBytes);
  saveCall(scope, state, { status: "done", outcome });
}

function failed({ run }: Scope, tool: AnyTool, error: unknown): Outcome {
  if (!isMasked(error)) return { error: publicError(error).message };
  const fields = { tool: tool.name, runId: run.id, error };
  run.settings.logger.error("A tool failed", fields);
  return { error: "Tool failed" };
}

/** @param whole Leaves it uncut, for a hook: a cut object is text, in which no field can be found. */
async function toOutcome(
  scope: Scope,
  tool: AnyTool,
  value: unknown,
  whole: boolean,
): Promise<Outcome> {
  const { abortGrace } = scope.run.settings.limits;
  try {
    const checked = tool.output
      ? await scope.stopper.race(tool.output.check(value), abortGrace)
      : { value, problem: undefined };
    if (checked.problem !== undefined) {
      throw new TypeError(`The result does not fit: ${checked.problem}`);
    }
    return whole
      ? { result: asJson(checked.value) ?? null }
      : fit(scope, tool, checked.value);
  } catch (error) {
    failed(scope, tool, error);
    return { error: UNUSABLE };
  }
}

/** Makes a result JSON of a bounded size. */
function fit({ run }: Scope, tool: AnyTool, value: unknown): Outcome {
  const limit = tool.maxResultLength ?? run.settings.limits.maxToolResultLength;
  const text = typeof value === "string"
    ? value
    : JSON.stringify(value ?? null);
  if (text.length > limit) {
    const note = `\n[Cut: ${limit} of ${text.length} characters are shown.]`;
    return { result: text.slice(0, limit) + note };
  }
  const result = typeof value === "string" ? value : JSON.parse(text);
  return { result: isTooDeep(result) ? text : result };
}
