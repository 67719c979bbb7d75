/**
 * Decides whether a call may start: known tool, valid arguments, approval.
 * Every path that runs a tool comes through here.
 * @module
 */

import { digest } from "../protocol/digest.ts";
import { asJson, type JsonObject } from "../protocol/json.ts";
import type { Scope } from "../runs/run.ts";
import { Paused } from "../runs/waits.ts";
import type { AnyAgent } from "./agent.ts";
import {
  type CallState,
  fingerprint,
  outcomeUnknown,
  repeatsOf,
  saveCall,
  waitsOf,
  workOf,
} from "./call_state.ts";
import { isRemembered } from "./remembered.ts";
import type { AnyTool } from "./tool.ts";
import { runContext } from "./tool_context.ts";

/** A call that has passed the gate. */
export interface Cleared {
  /** Its record. */
  state: CallState;
  /** What to run. */
  tool: AnyTool;
  /** The validated arguments. */
  args: unknown;
}

/**
 * Checks one call.
 * @returns `undefined` if the call is done without running; its record says why.
 * @throws {Paused} While it waits for a decision.
 */
export async function clear(
  scope: Scope,
  state: CallState,
  tool: AnyTool | undefined,
  agent?: AnyAgent,
): Promise<Cleared | undefined> {
  const refuse = (error: string, unknown?: true): undefined => {
    for (const wait of waitsOf(scope, state)) scope.run.waits.remove(wait);
    saveCall(scope, state, { status: "done", outcome: { error }, unknown });
    return undefined;
  };
  if (state.status === "done") return undefined;
  if (state.status === "started" && !tool?.idempotent) {
    return refuse(outcomeUnknown("the run stopped before it finished"), true);
  }
  if (!tool) return refuse(`There is no tool named "${state.call.name}".`);
  if (state.status === "asked") {
    const waits = waitsOf(scope, state);
    if (waits.length && !waits.some((wait) => wait.answer)) throw new Paused();
  }

  if (state.status === "new" && !state.shown) {
    const { value: args, problem } = await scope.stopper.race(
      tool.input.check(asJson(state.call.arguments)),
    );
    if (problem !== undefined) return refuse(`Invalid arguments: ${problem}`);
    if (tool.sideEffects?.length) state.effect = true;
    await noteRepeat(scope, state);
    if (!await mustAsk(scope, state, tool, args, agent)) {
      saveCall(scope, state, { status: "cleared" });
      return { state, tool, args };
    }
    if (scope.run.plan.unattended) {
      return refuse(
        "Declined: this call needs approval, and nobody can give it here.",
      );
    }
    saveCall(scope, state, {
      shown: asJson(args) as JsonObject,
      effect: true,
      needsApprover: tool.approver ? true : undefined,
    });
  }

  if (state.status === "new") {
    const verdict = takeVerdict(scope, state, tool);
    saveCall(scope, state, { verdict, status: "cleared" });
    if (!verdict.approved) {
      return refuse(`Declined${verdict.reason ? `: ${verdict.reason}` : "."}`);
    }
  }
  const checked = await scope.stopper.race(approvedArguments(state, tool));
  return checked
    ? { state, tool, args: checked.args }
    : refuse("Not run: the arguments no longer fit the tool.");
}

/** Gives a call the key of an earlier one whose effect it may repeat. */
async function noteRepeat(scope: Scope, state: CallState): Promise<void> {
  const repeats = repeatsOf(scope);
  if (repeats.isEmpty()) return;
  const idempotencyKey = repeats.get<string>(await fingerprint(state.call));
  if (idempotencyKey) saveCall(scope, state, { idempotencyKey, repeats: true });
}

async function mustAsk(
  scope: Scope,
  state: CallState,
  tool: AnyTool,
  args: unknown,
  agent: AnyAgent | undefined,
): Promise<boolean> {
  const { requiresApproval: rule = !!tool.approver } = tool;
  if (state.repeats && (rule || state.effect)) return true;
  if (!rule) return false;
  if (typeof rule === "function") {
    const asked = (async () =>
      await rule(args as never, runContext(scope, agent)))()
      .catch((error) => {
        const { logger } = scope.run.settings;
        logger.error("requiresApproval failed", { tool: tool.name, error });
        return true;
      });
    if (!await scope.stopper.race(asked)) return false;
  }
  state.effect = true;
  return !!tool.approver || !await isRemembered(scope.run, {
    agent: state.agent,
    toolName: tool.name,
    args: args as JsonObject,
  });
}

function takeVerdict(
  scope: Scope,
  state: CallState,
  tool: AnyTool,
): NonNullable<CallState["verdict"]> {
  const { run } = scope;
  return run.waits.take(workOf(scope, state), {
    id: state.id,
    target: run.plan.target,
    agent: state.agent,
    scope: run.scope,
    hadDeps: run.deps !== undefined,
    approval: asJson({
      toolCallId: state.id,
      toolName: tool.name,
      arguments: state.shown!,
      description: tool.description,
      sideEffects: tool.sideEffects,
      needsApprover: state.needsApprover,
      mayRepeat: state.repeats,
    }),
  }).verdict!;
}

/**
 * Validates again, to get what JSON cannot keep (a `Date`), and holds the result
 * to what was shown: a schema may have a random default, or have changed since.
 */
async function approvedArguments(
  { call, shown, verdict }: CallState,
  tool: AnyTool,
): Promise<{ args: unknown } | undefined> {
  const updated = verdict?.updatedArguments;
  const binding = !updated && shown && await digest(shown);
  for (
    const source of binding
      ? [call.arguments, shown]
      : [updated ?? call.arguments]
  ) {
    const { value: args, problem } = await tool.input.check(asJson(source));
    if (problem !== undefined) continue;
    if (!binding || binding === await digest(args)) return { args };
  }
}
