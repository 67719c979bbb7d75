/**
 * Asks a tool's `approver` whether somebody may decide a call.
 * @module
 */

import { asJson } from "../protocol/json.ts";
import type { AuthContext } from "../protocol/run.ts";
import { borrowDeps, type Borrowed } from "../runs/deps.ts";
import type { Logger } from "../runs/logger.ts";
import type { RunnerSettings } from "../runs/options.ts";
import type { Wait } from "../runs/waits.ts";
import { findTools, type Parts } from "./setup.ts";
import type { AnyTool, ApproverQuery } from "./tool.ts";

/** Whether there are tools, and the `approver` of each says yes. A throw is a no. */
export async function accepts(
  tools: readonly AnyTool[],
  query: ApproverQuery,
  logger: Logger,
): Promise<boolean> {
  if (query.auth.userId === undefined) return false;
  for (const { name, approver } of tools) {
    try {
      const asked = { ...query, args: asJson(query.args) as never };
      if (await approver?.(asked) !== true) return false;
    } catch (error) {
      logger.error("An approver failed", { tool: name, error });
      return false;
    }
  }
  return tools.length > 0;
}

/** Whether `auth` may decide a wait in someone's run, with no run going. */
export async function mayDecide(
  settings: RunnerSettings,
  parts: Parts,
  wait: Wait,
  ownerId: string | undefined,
  auth: AuthContext,
): Promise<boolean> {
  if (!wait.approval?.needsApprover || !wait.pauseId) return false;
  const { scope, approval: { arguments: args } } = wait;
  const owner = { userId: ownerId, scope };
  let borrowed: Borrowed | undefined;
  try {
    const tools = await findTools(parts, wait, async () => {
      borrowed ??= await borrowDeps(settings, owner);
      return { ...owner, deps: borrowed.deps };
    });
    return await accepts(
      tools,
      { auth, ownerId, scope, args },
      settings.logger,
    );
  } catch (error) {
    // One tenant's broken settings must not hide everyone else's approvals.
    settings.logger.error("A waiting call's tool could not be found", {
      error,
    });
    return false;
  } finally {
    await borrowed?.release();
  }
}
