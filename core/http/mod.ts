/**
 * The API as a fetch handler, and the typed client for it.
 * @module
 */

export { createClient } from "./client.ts";
export type {
  CallOptions,
  ClientHeaders,
  ClientOptions,
} from "./client_request.ts";
export type * from "./client_types.ts";
export { createHandler, type Handler, type HandlerOptions } from "./handler.ts";
export type {
  ChatRouteMessage,
  ChatRouteRequest,
  ChatRouteResponse,
} from "../api/chat_operation.ts";
export type {
  AnonymousPolicy,
  ApiOptions,
  ApiSettings,
  AuthorizeThread,
  Protocol,
  RunLimits,
  ThreadMessageRole,
} from "../api/context.ts";
export type { ErrorResponse } from "../api/errors.ts";
export type { FinishDetails, StreamEvent } from "../api/events.ts";
export type {
  HealthResponse,
  ReadyResponse,
} from "../api/health_operations.ts";
export type { JobQueue } from "../api/job_record.ts";
export type { JobReceipt, JobResponse } from "../api/job_wire.ts";
export type { SwaggerConfig } from "../api/openapi.ts";
export { chatThreadId } from "../api/protocols/ids.ts";
export type { ResumableOptions } from "../api/resumable_log.ts";
export type { SwarmRunRequest, SwarmRunResponse } from "../api/swarm_wire.ts";
export type { AddMessageRequest } from "../api/thread_operations.ts";
export {
  type AgentResumeRequest,
  type AgentRunRequest,
  type AgentRunResponse,
  type DecisionResponse,
  toAgentRunResponse,
} from "../api/wire.ts";
export type {
  RunResumeRequest,
  WorkflowResumeRequest,
  WorkflowRunRequest,
  WorkflowRunResponse,
} from "../api/workflow_wire.ts";
export type { AuthContext } from "../protocol/run.ts";
export type { WorkflowEdge } from "../workflows/workflow.ts";
export type { PageQuery } from "../api/schemas.ts";
