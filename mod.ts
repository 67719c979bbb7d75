export type { ChatHandle } from "./core/chat/call.ts";
export {
  createDedupCache,
  type DedupCache,
  defaultDedupKey,
} from "./core/chat/dedup.ts";
export {
  authMiddleware,
  debugMiddleware,
  type RequestContext,
  type StreamMiddleware,
} from "./core/chat/middleware.ts";
export type {
  ChatOptions,
  Fetch,
  Provider,
  ReplyLimits,
  Timeouts,
} from "./core/chat/options.ts";
export type { Draft, DraftChoice } from "./core/chat/reply.ts";
export {
  calculateBackoff,
  DEFAULT_RETRY_CONFIG,
  isRetryableError,
  type RetryConfig,
} from "./core/chat/retry.ts";
export {
  type ChatError,
  runChat,
  type RunChatOptions,
} from "./core/chat/run_chat.ts";
export { streamChat } from "./core/chat/stream_chat.ts";
export type {
  Exchange,
  ResponseHandler,
  Transport,
  TransportRequest,
} from "./core/chat/transport.ts";
export {
  chatMachine,
  type ChatMachineContext,
  type ChatMachineEvent,
} from "./core/machines/chat_machine.ts";
export type {
  LifecycleEvent,
  LifecycleMachine,
  LifecycleState,
} from "./core/machines/lifecycle.ts";
export {
  streamMachine,
  type StreamMachineContext,
  type StreamMachineEvent,
} from "./core/machines/stream_machine.ts";
export type {
  FinishChunk,
  FinishReason,
  StreamChunk,
  ToolCallDelta,
} from "./core/protocol/chunk.ts";
export type {
  CogitatorErrorOptions,
  ErrorCode,
} from "./core/protocol/error.ts";
export type { JsonObject, JsonSchema } from "./core/protocol/json.ts";
export {
  type ContentPart,
  getTextContent,
  type InvalidToolCall,
  type MediaPart,
  type Message,
  type ReasoningBlock,
  type Replay,
  type ReplayPart,
  type Role,
  type TextPart,
  type ToolCall,
  type ToolResult,
  type WireFormat,
} from "./core/protocol/message.ts";
export type {
  ChatChoice,
  ChatRequest,
  ChatResponse,
  GenerationOptions,
  ReasoningOptions,
  ResponseFormat,
  ToolChoice,
  ToolDefinition,
} from "./core/protocol/request.ts";
export type { Usage } from "./core/protocol/usage.ts";
export type { Dialect } from "./core/providers/encode_request.ts";
export { CogitatorError } from "./core/protocol/error.ts";
export {
  decodeAnthropicChunk,
  decodeCogniKitChunk,
  decodeGeminiChunk,
  decodeOpenAIChunk,
} from "./core/providers/decode_event.ts";
export {
  collectStreamChunks,
  readStreamChunks,
} from "./core/providers/read_chunks.ts";
export type { ReplyDecoderOptions } from "./core/providers/reply_decoder.ts";
export { parseSSEStream } from "./core/sse/parse_stream.ts";
export type { SSEEvent, SSEOptions } from "./core/sse/parser.ts";
export { inMemoryStore } from "./core/store/memory_store.ts";
export type { InMemoryStoreOptions } from "./core/store/memory_store.ts";
export type {
  Acquisition,
  Change,
  JournalEntry,
  Lease,
  LeaseState,
  ListQuery,
  LogEntry,
  LogRange,
  RecordHead,
  RecordKey,
  RecordKind,
  Snapshot,
  Store,
  Tag,
  TaggedEntry,
} from "./core/store/store.ts";
export {
  Agent,
  type AgentConfig,
  type AgentHooks,
  type AgentSettings,
  type AnyAgent,
  type Awaitable,
} from "./core/agents/agent.ts";
export type { AgentAnswer, AgentResult } from "./core/agents/answer.ts";
export type { DecideOptions, Receipt } from "./core/agents/decide.ts";
export type {
  FileResolver,
  ModelPrice,
  ModelRef,
  ProviderConfig,
  ResolvedFile,
} from "./core/agents/host.ts";
export type {
  CallRecord,
  FileReference,
  Input,
  InputPart,
  StoredMessage,
} from "./core/agents/messages.ts";
export type {
  AgentChatOptions,
  AgentOptions,
  AgentResumeOptions,
  AgentRunOptions,
} from "./core/agents/start.ts";
export {
  type AnyTool,
  type ApproverQuery,
  type Tool,
  tool,
  type ToolConfig,
} from "./core/agents/tool.ts";
export type { RunContext, ToolContext } from "./core/agents/tool_context.ts";
export type {
  Answers,
  AuthContext,
  Decision,
  Interrupt,
  MultitaskStrategy,
  Outcome,
  Pause,
  PendingApproval,
  RunEvent,
  RunSink,
  SideEffect,
} from "./core/protocol/run.ts";
export type {
  Schema,
  StandardResult,
  StandardSchema,
} from "./core/protocol/schema.ts";
export type { Logger } from "./core/runs/logger.ts";
export type { UsageListener, UsageRecord } from "./core/runs/meter.ts";
export type {
  Limits,
  PauseNotice,
  RunHooks,
  RunOptions,
  RunOwner,
} from "./core/runs/options.ts";
export type { Tracer } from "./core/runs/tracer.ts";
export type { DurableSteps, Question } from "./core/runs/steps.ts";
export type { RunTarget, Verdict } from "./core/runs/waits.ts";
export type {
  ApprovalItem,
  ApprovalPage,
  ApprovalQuery,
} from "./core/runtime/approvals.ts";
export { Cogitator } from "./core/runtime/cogitator.ts";
export type { CogitatorConfig } from "./core/runtime/config.ts";
export type { Retention } from "./core/runtime/housekeeping.ts";
export type { LlmConfig } from "./core/runtime/models.ts";
export type {
  ThreadMessage,
  ThreadPart,
  ThreadSummary,
  ThreadView,
} from "./core/runtime/thread_view.ts";
export type {
  Blackboard,
  BlackboardConfig,
  BlackboardSection,
} from "./core/swarms/blackboard.ts";
export type { BlackboardView } from "./core/swarms/board_view.ts";
export type {
  AgentMetadata,
  AuctionConfig,
  ConsensusConfig,
  DebateConfig,
  HierarchicalConfig,
  NegotiationConfig,
  PipelineConfig,
  PipelineContext,
  PipelineGate,
  PipelineStage,
  RoundRobinConfig,
  SwarmConfig,
  SwarmErrorHandling,
  SwarmResources,
  SwarmStrategy,
} from "./core/swarms/config.ts";
export type { SwarmEvent, SwarmEvents } from "./core/swarms/events.ts";
export type {
  MessageBus,
  MessagingConfig,
  Outgoing,
  SwarmMessage,
} from "./core/swarms/message_bus.ts";
export type {
  DistributedConfig,
  SwarmJob,
  SwarmQueue,
} from "./core/swarms/queue.ts";
export type { SwarmCallbacks } from "./core/swarms/reporter.ts";
export type {
  AgentFailure,
  AgentUsage,
  Conclusion,
  DebateEntry,
  SwarmResult,
  SwarmUsage,
  TurnAnswer,
} from "./core/swarms/result.ts";
export type {
  NegotiationResult,
  Offer,
} from "./core/swarms/strategies/negotiation_table.ts";
export {
  Swarm,
  type SwarmOptions,
  type SwarmResumeOptions,
  type SwarmRunOptions,
} from "./core/swarms/swarm.ts";
export { type DeepPartial, PartialJson } from "./core/protocol/partial_json.ts";
export {
  type LoopOptions,
  type MapOptions,
  type NodeOptions,
  type Placement,
  WorkflowBuilder,
  type WorkflowOptions,
} from "./core/workflows/builder.ts";
export {
  type Checkpoint,
  type CheckpointQuery,
  CheckpointStore,
  InMemoryCheckpointStore,
} from "./core/workflows/checkpoints.ts";
export { WorkflowExecutor } from "./core/workflows/executor.ts";
export {
  agentNode,
  type AgentNodeOptions,
  customNode,
  functionNode,
  toolNode,
  type ToolNodeOptions,
} from "./core/workflows/factories.ts";
export { toMermaid } from "./core/workflows/mermaid.ts";
export type {
  MapOutcome,
  NodeConfig,
  NodeContext,
  NodeFunction,
  NodeResult,
  Reducer,
  WorkflowNode,
} from "./core/workflows/node.ts";
export type {
  ExecuteOptions,
  ResumeOptions as WorkflowResumeOptions,
  WorkflowEvent,
  WorkflowResult,
  WorkflowRunOptions,
} from "./core/workflows/options.ts";
export type { WorkflowListeners } from "./core/workflows/reporter.ts";
export type {
  AnyWorkflow,
  GraphNode,
  Workflow,
  WorkflowCaps,
  WorkflowEdge,
} from "./core/workflows/workflow.ts";
export type { Briefing } from "./core/agents/prompt.ts";
export type { SignedAnswers } from "./core/agents/answers.ts";
export type { PageOptions } from "./core/runtime/paging.ts";
export type { AsUser, PostedMessage, Threads } from "./core/runtime/threads.ts";
export type { PublicError } from "./core/protocol/public_error.ts";
