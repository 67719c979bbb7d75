/**
 * The API as a Koa router, with its WebSocket, route builders and middleware.
 * @module
 */

export type {
  AnonymousPolicy,
  AuthorizeThread,
  Protocol,
  RunLimits,
  ThreadMessageRole,
} from "../../core/api/context.ts";
export type { ErrorResponse } from "../../core/api/errors.ts";
export * from "../../core/api/events.ts";
export type { SwaggerConfig } from "../../core/api/openapi.ts";
export { chatThreadId } from "../../core/api/protocols/ids.ts";
export type {
  SwarmRunRequest,
  SwarmRunResponse,
} from "../../core/api/swarm_wire.ts";
export {
  type AgentResumeRequest,
  type AgentRunRequest,
  type AgentRunResponse,
  type DecisionResponse,
  toAgentRunResponse,
} from "../../core/api/wire.ts";
export type { ResumableOptions } from "../../core/api/resumable_log.ts";
export type { RunResumeResponse } from "../../core/api/run_operations.ts";
export type {
  RunResumeRequest,
  WorkflowResumeRequest,
  WorkflowRunRequest,
  WorkflowRunResponse,
} from "../../core/api/workflow_wire.ts";
export { generateId } from "../../core/protocol/id.ts";
export type { AuthContext } from "../../core/protocol/run.ts";
export { nodeTransport } from "../transport/node_transport.ts";
export type {
  WebSocketAuthFunction,
  WebSocketConfig,
  WebSocketDepsFunction,
} from "../websocket/config.ts";
export type { WebSocketRunPayload } from "../websocket/requests.ts";
export { setupWebSocket } from "../websocket/setup.ts";
export { cogitatorApp } from "./app.ts";
export { setupSSEHeaders } from "./connection.ts";
export {
  createAnonymousMiddleware,
  createAuthMiddleware,
  createBodyParser,
  createContextMiddleware,
  createErrorHandler,
} from "./middleware.ts";
export {
  createAgentRoutes,
  createHealthRoutes,
  createJobRoutes,
  createProtocolRoutes,
  createStreamRoutes,
  createSwaggerRoutes,
  createSwarmRoutes,
  createThreadRoutes,
  createToolRoutes,
  createWorkflowRoutes,
} from "./routes.ts";
export {
  KoaStreamWriter,
  type KoaStreamWriterOptions,
} from "./stream_writer.ts";
export type {
  AuthFunction,
  BodyParserOptions,
  CogitatorAppOptions,
  CogitatorState,
  DepsFunction,
  RouteContext,
  WorkflowStatusResponse,
} from "./types.ts";
