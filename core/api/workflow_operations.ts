/**
 * Listing, running and resuming workflows.
 * @module
 */

import type { JsonSchema } from "../protocol/json.ts";
import { type RunSummary, summaryOf } from "../runs/record.ts";
import { accessDenied, readOwned } from "../runs/store_errors.ts";
import { storeOf, workflowNameOf } from "../workflows/checkpoints.ts";
import { WorkflowExecutor } from "../workflows/executor.ts";
import { declares } from "../workflows/input.ts";
import type {
  WorkflowResult,
  WorkflowRunOptions,
} from "../workflows/options.ts";
import type { AnyWorkflow, WorkflowCaps } from "../workflows/workflow.ts";
import type { RecordHead, Store } from "../store/store.ts";
import { runOptionsOf } from "./caller.ts";
import type { RouteContext } from "./context.ts";
import { statusOf, withFields } from "./errors.ts";
import { afterRefusals } from "./opening.ts";
import {
  type Call,
  defineOperation,
  type Operation,
  streamed,
} from "./operation.ts";
import { capped, findNamed, quote } from "./policy.ts";
import {
  ANSWER_FIELDS,
  BOOLEAN,
  type Fields,
  ID,
  listOf,
  OBJECT,
  object,
  STRING,
} from "./schemas.ts";
import { invalid } from "./validate.ts";
import { answersOf } from "./wire.ts";
import {
  type RunResumeRequest,
  toWorkflowRunResponse,
  WORKFLOW_ANSWER,
  WorkflowEncoder,
  type WorkflowResumeRequest,
  type WorkflowRunRequest,
  type WorkflowRunResponse,
} from "./workflow_wire.ts";

const COUNT: JsonSchema = { type: "integer", minimum: 1 };
const CAPS: Fields = { maxConcurrency: COUNT, maxIterations: COUNT };

/** The optional fields of any resume of a workflow. */
export const RESUME_FIELDS: Fields = {
  ...ANSWER_FIELDS,
  rerun: listOf(STRING),
  options: object({}, CAPS),
};

function findWorkflow({ api, params }: Call): AnyWorkflow {
  return findNamed(api.workflows, params.name, "Workflow");
}

/** The server's `workflowCheckpoints`, as a store. */
export function checkpointsOf(
  { workflowCheckpoints }: RouteContext,
): Store | undefined {
  return workflowCheckpoints && storeOf(workflowCheckpoints);
}

/** The served workflow whose run a record holds. A run begun in code is found by its workflow's own name. */
export function workflowOf(
  { workflows }: RouteContext,
  head: RecordHead,
): AnyWorkflow | undefined {
  const { name } = summaryOf<RunSummary>(head);
  const own = workflowNameOf(head);
  const fits = (workflow: AnyWorkflow): boolean => workflow.name === own;
  return Object.hasOwn(workflows, name) && fits(workflows[name])
    ? workflows[name]
    : Object.values(workflows).find(fits);
}

/** The executor of a server's workflows. */
export function executorOf(api: RouteContext): WorkflowExecutor {
  return new WorkflowExecutor(api.runtime, api.workflowCheckpoints);
}

/** Holds what a request asks for to the server's limits and the workflow's own caps. */
export function capsFor(
  { limits }: RouteContext,
  workflow: AnyWorkflow,
  asked: WorkflowCaps = {},
): WorkflowCaps {
  return {
    maxConcurrency: capped(
      asked.maxConcurrency,
      capped(workflow.maxConcurrency, limits?.workflowMaxConcurrency),
    ),
    maxIterations: capped(
      asked.maxIterations,
      capped(workflow.maxIterations, limits?.workflowMaxIterations),
    ),
  };
}

async function optionsFor(
  call: Call<{ options?: WorkflowCaps }>,
  workflow: AnyWorkflow,
): Promise<WorkflowRunOptions> {
  return {
    ...await runOptionsOf(call),
    ...capsFor(call.api, workflow, call.input.options),
    sink: call.sink && afterRefusals(call.sink),
  };
}

function answerTo(result: WorkflowResult<object>): WorkflowRunResponse {
  const { error, checkpointId } = result;
  if (!error) return toWorkflowRunResponse(result);
  throw checkpointId ? withFields(error, { checkpointId }) : error;
}

/** Goes on with the caller's own run of a workflow. */
export async function resumeOwnWorkflow(
  call: Call<RunResumeRequest>,
  workflow: AnyWorkflow,
  id: string,
  unfinishedOnly: boolean,
): Promise<WorkflowRunResponse> {
  return answerTo(
    await executorOf(call.api).resume(workflow, id, {
      ...await optionsFor(call, workflow),
      ...answersOf(call.input),
      auth: call.caller.auth,
      rerun: call.input.rerun,
      unfinishedOnly,
    }).catch((error) => {
      // A fault of ours or a busy run may pass, and the checkpoint is still there.
      throw statusOf(error) >= 500 || error.code === "THREAD_BUSY"
        ? withFields(error, { checkpointId: id })
        : error;
    }),
  );
}

const listWorkflows = defineOperation({
  name: "listWorkflows",
  summary: "List the workflows",
  group: "workflows",
  method: "GET",
  path: "/workflows",
  answer: object({
    workflows: listOf(object(
      {
        name: STRING,
        entryPoint: STRING,
        nodes: listOf(STRING),
        edges: listOf(object({ from: STRING, to: STRING, kind: STRING })),
      },
      { description: STRING, input: OBJECT },
    )),
  }),
  handle: ({ api }) => ({
    workflows: Object.entries(api.workflows).map(([name, workflow]) => ({
      name,
      description: workflow.description,
      entryPoint: workflow.entryPoint,
      nodes: [...workflow.nodes.keys()],
      edges: workflow.edges,
      input: workflow.input?.json,
    })),
  }),
});

/** `POST /workflows/:name/run`. */
export const runWorkflow: Operation<
  WorkflowRunRequest,
  WorkflowRunResponse,
  AnyWorkflow
> = {
  name: "runWorkflow",
  summary: "Run a workflow",
  group: "workflows",
  method: "POST",
  path: "/workflows/:name/run",
  find: findWorkflow,
  input: object({}, {
    input: OBJECT,
    options: object({}, { ...CAPS, checkpoint: BOOLEAN }),
  }),
  check({ api, input: { input = {}, options } }, workflow) {
    if (options?.checkpoint && !api.workflowCheckpoints) {
      throw invalid(
        "options.checkpoint needs the server's workflowCheckpoints option.",
      );
    }
    const refused = Object.keys(input).find((key) =>
      key !== "input" && !declares(workflow, key)
    );
    if (refused === undefined) return;
    throw invalid(
      `input key ${quote(refused)} is not accepted. ` +
        `The workflow's .input(schema) lists the keys that are.`,
    );
  },
  startsWork: true,
  async handle(call, workflow) {
    const { input, options } = call.input;
    return answerTo(
      await executorOf(call.api).execute(workflow, input, {
        ...await optionsFor(call, workflow),
        servedAs: call.params.name,
        checkpoint: options?.checkpoint,
      }),
    );
  },
  answer: WORKFLOW_ANSWER,
};

const resumeWorkflow: Operation<
  WorkflowResumeRequest,
  WorkflowRunResponse,
  AnyWorkflow
> = {
  name: "resumeWorkflow",
  summary: "Go on with a workflow from its checkpoint",
  group: "workflows",
  method: "POST",
  path: "/workflows/:name/resume",
  find: findWorkflow,
  input: object({ checkpointId: ID }, RESUME_FIELDS),
  startsWork: true,
  async handle(call, workflow) {
    const { api, caller, input: { checkpointId: id } } = call;
    const key = { kind: "run", id } as const;
    const store = checkpointsOf(api);
    const found = store && await readOwned(store, key, caller.userId);
    if (!found || workflowOf(api, found.head) !== workflow) {
      throw accessDenied(key);
    }
    return await resumeOwnWorkflow(call, workflow, id, false);
  },
  answer: WORKFLOW_ANSWER,
};

/** The rows under `/workflows`. */
export const workflowOperations: readonly Operation[] = [
  listWorkflows,
  runWorkflow,
  streamed(runWorkflow, {
    name: "streamWorkflow",
    path: "/workflows/:name/stream",
    stream: (frames) => new WorkflowEncoder(frames),
  }),
  resumeWorkflow,
  streamed(resumeWorkflow, {
    name: "streamWorkflowResume",
    path: "/workflows/:name/resume/stream",
    stream: (frames) => new WorkflowEncoder(frames),
  }),
];
