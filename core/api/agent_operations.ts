/**
 * Listing, running and resuming agents.
 * @module
 */

import type { AnyAgent } from "../agents/agent.ts";
import { WHEN_BUSY } from "../agents/start.ts";
import { CogitatorError } from "../protocol/error.ts";
import { runOptionsOf } from "./caller.ts";
import { uuidOf } from "./idempotency.ts";
import { keepingAlive } from "./opening.ts";
import {
  type Call,
  defineOperation,
  type Operation,
  streamed,
} from "./operation.ts";
import { checkContext, checkOwnerEarly, findNamed } from "./policy.ts";
import { AgentEncoder, ResumeEncoder } from "./run_encoder.ts";
import {
  ANSWER_FIELDS,
  ANY,
  BOOLEAN,
  DECIDED,
  ID,
  INPUT,
  listOf,
  MEDIA,
  OBJECT,
  object,
  oneOf,
  PAUSE_FIELDS,
  STRING,
  TOOL_CALL,
  USAGE,
} from "./schemas.ts";
import { invalid } from "./validate.ts";
import {
  type AgentResumeRequest,
  type AgentRunRequest,
  type AgentRunResponse,
  answersOf,
  type DecisionResponse,
  toAgentRunResponse,
} from "./wire.ts";

const RUN_ANSWER = object({
  output: STRING,
  threadId: STRING,
  usage: USAGE,
  toolCalls: listOf(TOOL_CALL),
  traceId: STRING,
  status: oneOf("completed", "paused"),
}, {
  reasoning: STRING,
  ...PAUSE_FIELDS,
  structured: ANY,
  structuredError: STRING,
  media: MEDIA,
  truncated: BOOLEAN,
  blocked: oneOf("content_filter", "refusal"),
  iterationLimitReached: BOOLEAN,
});

/** Finds the agent that a path names. */
export function findAgent({ api, params }: Call): AnyAgent {
  return findNamed(api.agents, params.name, "Agent");
}

/** Whether an error is the refusal of another user's thread. */
function isForeignThread(error: unknown): boolean {
  return CogitatorError.isCogitatorError(error) &&
    error.code === "THREAD_ACCESS_DENIED";
}

const listAgents = defineOperation({
  name: "listAgents",
  summary: "List the agents",
  group: "agents",
  method: "GET",
  path: "/agents",
  answer: object({
    agents: listOf(
      object({ name: STRING, tools: listOf(STRING) }, { description: STRING }),
    ),
  }),
  handle: ({ api }) => ({
    agents: Object.entries(api.agents).map(([name, agent]) => ({
      name,
      description: agent.description,
      tools: agent.tools.map((tool) => tool.name),
    })),
  }),
});

/** `POST /agents/:name/run`. */
export const runAgent: Operation<AgentRunRequest, AgentRunResponse, AnyAgent> =
  {
    name: "runAgent",
    summary: "Run an agent",
    group: "agents",
    method: "POST",
    path: "/agents/:name/run",
    find: findAgent,
    input: object({}, {
      input: INPUT,
      context: OBJECT,
      threadId: ID,
      fromMessageId: ID,
      multitaskStrategy: oneOf(...Object.keys(WHEN_BUSY)),
    }),
    check(call) {
      const { input, threadId, fromMessageId } = call.input;
      if (!input && !fromMessageId) throw invalid("input is required.");
      if (fromMessageId && !threadId) {
        throw invalid("fromMessageId needs the threadId of its thread.");
      }
      checkContext(call);
    },
    threadId: ({ input }) => input.threadId,
    startsWork: true,
    async handle(call, agent) {
      const { api: { runtime }, input: body, request } = call;
      const options = await runOptionsOf(call);
      await checkOwnerEarly(call, body.threadId);
      return toAgentRunResponse(
        await runtime.run(agent, {
          ...options,
          servedAs: call.params.name,
          input: body.input,
          context: body.context,
          // Every try of one request must land on the same new thread.
          threadId: body.threadId ??
            (request && `thread_${uuidOf(request)}`),
          fromMessageId: body.fromMessageId,
          multitaskStrategy: body.multitaskStrategy,
        }),
      );
    },
    answer: RUN_ANSWER,
  };

/** `POST /agents/:name/resume`, for the thread's owner or for an approver. */
const resumeAgent: Operation<
  AgentResumeRequest,
  AgentRunResponse | DecisionResponse,
  AnyAgent
> = {
  name: "resumeAgent",
  summary: "Answer a paused run, and go on with it",
  group: "agents",
  method: "POST",
  path: "/agents/:name/resume",
  find: findAgent,
  input: object({ threadId: ID }, ANSWER_FIELDS),
  threadId: ({ input }) => input.threadId,
  startsWork: true,
  async handle(call, agent) {
    const { api: { runtime }, caller: { auth, userId, transport } } = call;
    const { threadId } = call.input;
    const answers = { ...answersOf(call.input), servedAs: call.params.name };
    try {
      await runtime.threads.check(threadId, { userId });
    } catch (error) {
      if (!auth || !userId || !isForeignThread(error)) throw error;
      const { status } = await keepingAlive(
        call,
        runtime.decide(agent, threadId, { ...answers, auth, transport }),
      );
      return { status };
    }
    const options = { ...await runOptionsOf(call), ...answers, auth };
    return toAgentRunResponse(await runtime.resume(agent, threadId, options));
  },
  answer: { anyOf: [RUN_ANSWER, DECIDED] },
};

/** The rows under `/agents`, but for the chat route. */
export const agentOperations: readonly Operation[] = [
  listAgents,
  runAgent,
  streamed(runAgent, {
    name: "streamAgent",
    path: "/agents/:name/stream",
    stream: (frames) => new AgentEncoder(frames),
  }),
  resumeAgent,
  streamed(resumeAgent, {
    name: "streamAgentResume",
    path: "/agents/:name/resume/stream",
    stream: (frames) => new ResumeEncoder(frames),
  }),
];
