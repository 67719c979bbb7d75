/**
 * The tools that every member of a swarm gets.
 * @module
 */

import { BLACKBOARD_TOOLS } from "./blackboard_tools.ts";
import type { SwarmConfig } from "./config.ts";
import { messageTools } from "./message_tools.ts";
import type { ToolSpec } from "./tool_spec.ts";

/** Those of the blackboard and of messaging, if they are on. */
export function sharedTools(
  { blackboard, messaging }: SwarmConfig,
): ToolSpec[] {
  return [
    ...blackboard?.enabled ? BLACKBOARD_TOOLS : [],
    ...messaging?.enabled ? messageTools(messaging.protocol) : [],
  ];
}
