/**
 * Listing the calls that a caller may decide as an approver.
 * @module
 */

import type { Parts } from "../agents/setup.ts";
import type { RunTarget } from "../runs/waits.ts";
import type { ApprovalPage } from "../runtime/approvals.ts";
import { membersOf } from "../swarms/members.ts";
import { storeOf } from "../workflows/checkpoints.ts";
import { requireUser } from "./caller.ts";
import type { RouteContext } from "./context.ts";
import type { Operation } from "./operation.ts";
import { touchable } from "./policy.ts";
import {
  BOOLEAN,
  listOf,
  OBJECT,
  object,
  PAGE,
  type PageQuery,
  STRING,
} from "./schemas.ts";

/** What a paused run may run, or `undefined` if this server could not resume it. */
function partsOf(
  api: RouteContext,
  { type, name }: RunTarget,
): Parts | undefined {
  if (!Object.hasOwn(api[`${type}s`], name)) return undefined;
  if (type === "agent") return [api.agents[name]];
  return type === "workflow"
    ? api.workflows[name].parts
    : membersOf(api.swarms[name]);
}

/** `GET /approvals`. */
export const listApprovals: Operation<PageQuery, ApprovalPage> = {
  name: "listApprovals",
  summary: "List the calls that the caller may decide, the oldest first",
  group: "agents",
  method: "GET",
  path: "/approvals",
  find: requireUser,
  input: PAGE,
  async handle(call) {
    const { api, caller: { auth }, input: { limit, cursor } } = call;
    const page = await api.runtime.approvals({
      auth,
      limit,
      cursor,
      partsOf: (target) => partsOf(api, target),
      stores: api.workflowCheckpoints && [storeOf(api.workflowCheckpoints)],
    });
    const approvals = await touchable(
      call,
      page.approvals,
      (item) => item.threadId,
    );
    return { ...page, approvals };
  },
  answer: object({
    approvals: listOf(object(
      {
        pauseId: STRING,
        toolCallId: STRING,
        toolName: STRING,
        arguments: OBJECT,
      },
      { agent: STRING, threadId: STRING, runId: STRING, mayRepeat: BOOLEAN },
    )),
  }, { nextCursor: STRING }),
};
