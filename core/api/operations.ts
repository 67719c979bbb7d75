/**
 * The table: everything that the API does, once. Each server, the WebSocket
 * and the OpenAPI document are views of it.
 * @module
 */

import { agentOperations } from "./agent_operations.ts";
import { listApprovals } from "./approval_operation.ts";
import { chat } from "./chat_operation.ts";
import type { RouteContext } from "./context.ts";
import { healthOperations } from "./health_operations.ts";
import { jobOperations } from "./job_operations.ts";
import { docsOperations } from "./openapi_operations.ts";
import type { Operation } from "./operation.ts";
import { agUiRun } from "./protocols/ag_ui.ts";
import { uiChat, uiResume } from "./protocols/ai_sdk.ts";
import { openAiOperations } from "./protocols/openai.ts";
import { streamOperations } from "./resumable_operations.ts";
import { runOperations } from "./run_operations.ts";
import { swarmOperations } from "./swarm_operations.ts";
import { threadOperations } from "./thread_operations.ts";
import { listTools } from "./tool_operation.ts";
import { workflowOperations } from "./workflow_operations.ts";

/** Every operation. */
export const operations: readonly Operation[] = [
  ...agentOperations,
  chat,
  listApprovals,
  ...threadOperations,
  listTools,
  ...workflowOperations,
  ...swarmOperations,
  ...runOperations,
  ...jobOperations,
  ...streamOperations,
  uiChat,
  uiResume,
  agUiRun,
  ...openAiOperations,
  ...healthOperations,
  ...docsOperations(operationsOf),
];

/** The operations that one server has. */
export function operationsOf(api: RouteContext): Operation[] {
  return operations.filter((operation) => operation.enabled?.(api) ?? true);
}
