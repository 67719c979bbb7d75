/**
 * Listing the tools of the exposed agents.
 * @module
 */

import type { ToolDefinition } from "../protocol/request.ts";
import type { Operation } from "./operation.ts";
import { listOf, OBJECT, object, STRING } from "./schemas.ts";
import { pick } from "./wire.ts";

/** `GET /tools`. The first tool of a name stands for all of that name. */
export const listTools: Operation<unknown, { tools: ToolDefinition[] }> = {
  name: "listTools",
  summary: "List the agents' tools",
  group: "tools",
  method: "GET",
  path: "/tools",
  handle({ api }) {
    const tools = new Map<string, ToolDefinition>();
    for (const tool of Object.values(api.agents).flatMap((a) => a.tools)) {
      if (tools.has(tool.name)) continue;
      tools.set(
        tool.name,
        pick(tool.toJSON(), ["name", "description", "parameters"]),
      );
    }
    return { tools: [...tools.values()] };
  },
  answer: object({
    tools: listOf(
      object({ name: STRING, parameters: OBJECT }, { description: STRING }),
    ),
  }),
};
