/**
 * The methods of the typed client.
 * @module
 */

import type {
  ChatRouteRequest,
  ChatRouteResponse,
} from "../api/chat_operation.ts";
import type { StreamEvent } from "../api/events.ts";
import type {
  HealthResponse,
  ReadyResponse,
} from "../api/health_operations.ts";
import type { JobReceipt, JobResponse } from "../api/job_wire.ts";
import type { PageQuery } from "../api/schemas.ts";
import type { SwarmRunRequest, SwarmRunResponse } from "../api/swarm_wire.ts";
import type { AddMessageRequest } from "../api/thread_operations.ts";
import type {
  AgentRunRequest,
  AgentRunResponse,
  DecisionResponse,
} from "../api/wire.ts";
import type {
  RunResumeRequest,
  WorkflowResumeRequest,
  WorkflowRunRequest,
  WorkflowRunResponse,
} from "../api/workflow_wire.ts";
import type { JsonObject, JsonSchema } from "../protocol/json.ts";
import type { ToolDefinition } from "../protocol/request.ts";
import type { Answers, Decision } from "../protocol/run.ts";
import type { ApprovalItem, ApprovalPage } from "../runtime/approvals.ts";
import type { ThreadSummary, ThreadView } from "../runtime/thread_view.ts";
import type { SwarmStrategy } from "../swarms/config.ts";
import type { WorkflowEdge } from "../workflows/workflow.ts";
import type { CallOptions } from "./client_request.ts";

/** An event of a stream. An `error` event is thrown instead, so the last one is always `finish`. */
export type ClientEvent = Exclude<StreamEvent, { type: "error" }>;

/** A run's events. The request is sent at the first read, and leaving the loop stops the run, unless its stream is resumable. */
export type ClientStream = AsyncIterableIterator<ClientEvent>;

/** Whatever showed an agent's pause: a run's answer, its `finish` event, or its thread. */
export interface PausedThread {
  /** The thread, as answers and events name it. */
  threadId?: string;
  /** The thread, as `threads.get` names it. */
  id?: string;
  /** Sent back, so that the answers cannot settle a later pause. */
  pauseId?: string;
}

/** `client.agents`. */
export interface AgentsClient {
  /** Lists the agents. */
  list(options?: CallOptions): Promise<
    { agents: { name: string; description?: string; tools: string[] }[] }
  >;
  /** Runs an agent until it answers or pauses. */
  run(
    name: string,
    request: AgentRunRequest,
    options?: CallOptions,
  ): Promise<AgentRunResponse>;
  /** Queues an agent's run for a worker. */
  submit(
    name: string,
    request: AgentRunRequest,
    options?: CallOptions,
  ): Promise<JobReceipt>;
  /** Runs an agent, and follows it. */
  stream(
    name: string,
    request: AgentRunRequest,
    options?: CallOptions,
  ): ClientStream;
  /** Answers a pause as the thread's owner, and goes on with the run. */
  resume(
    name: string,
    paused: PausedThread,
    answers?: Answers,
    options?: CallOptions,
  ): Promise<AgentRunResponse>;
  /** Answers a pause, and follows the rest of the run. */
  streamResume(
    name: string,
    paused: PausedThread,
    answers?: Answers,
    options?: CallOptions,
  ): ClientStream;
  /** Answers a conversation that the caller keeps. `runChat` streams the same route. */
  chat(
    name: string,
    request: Omit<ChatRouteRequest, "stream">,
    options?: CallOptions,
  ): Promise<ChatRouteResponse>;
}

/** `client.workflows`. A failed run's error has its `checkpointId` in `details`. */
export interface WorkflowsClient {
  /** Lists the workflows. */
  list(options?: CallOptions): Promise<{
    workflows: {
      name: string;
      description?: string;
      entryPoint: string;
      nodes: string[];
      edges: WorkflowEdge[];
      input?: JsonSchema;
    }[];
  }>;
  /** Runs a workflow until it ends or pauses. */
  run(
    name: string,
    request?: WorkflowRunRequest,
    options?: CallOptions,
  ): Promise<WorkflowRunResponse>;
  /** Queues a workflow's run for a worker. */
  submit(
    name: string,
    request?: WorkflowRunRequest,
    options?: CallOptions,
  ): Promise<JobReceipt>;
  /** Runs a workflow, and follows it. */
  stream(
    name: string,
    request?: WorkflowRunRequest,
    options?: CallOptions,
  ): ClientStream;
  /** Goes on from a checkpoint. */
  resume(
    name: string,
    request: WorkflowResumeRequest,
    options?: CallOptions,
  ): Promise<WorkflowRunResponse>;
  /** Goes on from a checkpoint, and follows the rest of the run. */
  streamResume(
    name: string,
    request: WorkflowResumeRequest,
    options?: CallOptions,
  ): ClientStream;
}

/** `client.swarms`. */
export interface SwarmsClient {
  /** Lists the swarms. */
  list(options?: CallOptions): Promise<
    { swarms: { name: string; strategy: SwarmStrategy; agents: string[] }[] }
  >;
  /** Runs a swarm until it ends or pauses. */
  run(
    name: string,
    request: SwarmRunRequest,
    options?: CallOptions,
  ): Promise<SwarmRunResponse>;
  /** Queues a swarm's run for a worker. */
  submit(
    name: string,
    request: SwarmRunRequest,
    options?: CallOptions,
  ): Promise<JobReceipt>;
  /** Runs a swarm, and follows it. */
  stream(
    name: string,
    request: SwarmRunRequest,
    options?: CallOptions,
  ): ClientStream;
  /** Reads the blackboard of a thread, or of the caller's latest run. */
  blackboard(
    name: string,
    query?: { threadId?: string },
    options?: CallOptions,
  ): Promise<{ sections: JsonObject }>;
}

/** Whatever showed a workflow's or a swarm's pause: its answer, or its `finish` event. */
export interface PausedRun {
  /** The paused run. */
  runId?: string;
  /** Sent back, so that the answers cannot settle a later pause. */
  pauseId?: string;
}

/** `client.runs`, for paused workflows and swarms. */
export interface RunsClient {
  /** Answers a pause as the run's owner. Given a run's answer, it gives one of the same kind. */
  resume<Paused extends PausedRun>(
    paused: Paused,
    answers?: RunResumeRequest,
    options?: CallOptions,
  ): Promise<
    Paused extends { workflowId: string } ? WorkflowRunResponse
      : Paused extends { swarmId: string } ? SwarmRunResponse
      : WorkflowRunResponse | SwarmRunResponse
  >;
  /** Answers a pause, and follows the rest of the run. */
  streamResume(
    paused: PausedRun,
    answers?: RunResumeRequest,
    options?: CallOptions,
  ): ClientStream;
}

/** `client.jobs`, for runs that were submitted for the background. */
export interface JobsClient {
  /** Shows how far a job is, and its result once it has one. */
  get(id: string, options?: CallOptions): Promise<JobResponse>;
  /**
   * Gives a job's events from its start, then follows it. A second `start` means
   * that another worker has taken over. An abort only detaches.
   */
  stream(id: string, options?: CallOptions): ClientStream;
  /** Stops a job, queued or running, and shows how it ended. It is never retried. */
  cancel(id: string, options?: CallOptions): Promise<JobResponse>;
}

/** `client.streams`, for a server with `resumableStreams`. */
export interface StreamsClient {
  /**
   * Gives a stream's events from its start, then follows it. Its id is the
   * `streamId` of a running thread or of a `start` event. An abort only detaches.
   */
  attach(streamId: string, options?: CallOptions): ClientStream;
  /** Stops a stream's run, on whichever replica it is. */
  cancel(
    streamId: string,
    options?: CallOptions,
  ): Promise<{ cancelled: boolean }>;
}

/** `client.threads`. */
export interface ThreadsClient {
  /** Lists the caller's threads, the latest first. */
  list(
    page?: PageQuery,
    options?: CallOptions,
  ): Promise<{ threads: ThreadSummary[]; nextCursor?: string }>;
  /** Reads a thread's messages, or the newest `limit` of them, and what it waits for. */
  get(id: string, page?: PageQuery, options?: CallOptions): Promise<ThreadView>;
  /** Adds a message without running an agent. */
  addMessage(
    id: string,
    message: AddMessageRequest,
    options?: CallOptions,
  ): Promise<{ success: true }>;
  /** Stops the thread's run. It is never retried. */
  cancel(id: string, options?: CallOptions): Promise<{ cancelled: boolean }>;
  /** Stops the thread's run, and erases the thread. */
  delete(id: string, options?: CallOptions): Promise<void>;
}

/** `client.approvals`, for someone who decides other users' calls. */
export interface ApprovalsClient {
  /** Lists the calls that the caller may decide, the oldest first. */
  list(page?: PageQuery, options?: CallOptions): Promise<ApprovalPage>;
  /** Decides one call from that list. The run goes on as its owner. */
  decide(
    approval: ApprovalItem,
    decision: Decision,
    options?: CallOptions,
  ): Promise<DecisionResponse>;
}

/** What {@link createClient} gives. Every failure is a `CogitatorError` with the server's code. */
export interface Client {
  /** Runs agents. */
  readonly agents: AgentsClient;
  /** Runs workflows. */
  readonly workflows: WorkflowsClient;
  /** Runs swarms. */
  readonly swarms: SwarmsClient;
  /** Goes on with paused workflows and swarms. */
  readonly runs: RunsClient;
  /** Follows background runs. */
  readonly jobs: JobsClient;
  /** Attaches to resumable streams. */
  readonly streams: StreamsClient;
  /** Reads and edits threads. */
  readonly threads: ThreadsClient;
  /** Decides other users' calls. */
  readonly approvals: ApprovalsClient;
  /** Lists the agents' tools. */
  readonly tools: {
    /** The first tool of a name stands for all of that name. */
    list(options?: CallOptions): Promise<{ tools: ToolDefinition[] }>;
  };
  /** Asks whether the process is alive. */
  health(options?: CallOptions): Promise<HealthResponse>;
  /** Asks whether runs can be started. "Not ready" is an answer, not an error. */
  ready(options?: CallOptions): Promise<ReadyResponse>;
  /** Fetches the OpenAPI document of a server with `enableSwagger`. */
  openapi(options?: CallOptions): Promise<JsonObject>;
}
