/**
 * Nodes made from an agent, a tool or a plain function.
 * @module
 */

import type { Agent, Awaitable } from "../agents/agent.ts";
import { type AgentAnswer, faultOf } from "../agents/answer.ts";
import { saveCall } from "../agents/call_state.ts";
import type { Input } from "../agents/messages.ts";
import { runNestedAgent, runNestedTool } from "../agents/nested.ts";
import type { Tool } from "../agents/tool.ts";
import { loadTurn } from "../agents/turn.ts";
import { CogitatorError, failure } from "../protocol/error.ts";
import { isObject, type JsonObject } from "../protocol/json.ts";
import { checkKeys } from "../runs/check.ts";
import type { Scope } from "../runs/run.ts";
import { Context } from "./context.ts";
import type { NodeContext, NodeFunction, WorkflowNode } from "./node.ts";

/** Options of {@link agentNode}. */
export interface AgentNodeOptions<State = JsonObject> {
  /** Gives the prompt. By default the node's input, or else the state, as text. */
  inputMapper?: (state: State, input: unknown) => Input;
  /** Gives the keys to change. */
  stateMapper?: (result: AgentAnswer, state: State) => Partial<State>;
  /** What the agent is given besides its prompt. */
  runOptions?: {
    /** Data for the model. */
    context?: JsonObject;
    /** Added to the agent's own. */
    instructions?: string;
    /** The most tokens of each reply. */
    maxTokens?: number;
  };
}

/**
 * Makes a node that runs an agent. Its output is the agent's text, or its
 * structured answer if it has a JSON `responseFormat`, or `{ text, media }` if
 * its model made pictures or sound.
 */
export function agentNode<State = JsonObject, Deps = unknown>(
  agent: Agent<Deps>,
  options: AgentNodeOptions<State> = {},
): WorkflowNode<State, never, Deps> {
  const { inputMapper = defaultPrompt, stateMapper, runOptions = {} } = options;
  checkKeys(options, ["inputMapper", "stateMapper", "runOptions"], "agentNode");
  const known = ["context", "instructions", "maxTokens"];
  checkKeys(runOptions, known, "agentNode's runOptions");
  return {
    name: agent.name,
    part: agent,
    async fn(context) {
      const { state, cogitator } = context;
      const task = { ...runOptions, input: inputMapper(state, context.input) };
      const answer = await Context.within(
        context,
        "agent",
        async (scope, rerun) => {
          const { journal } = scope;
          if (rerun && journal.get("unusable")) journal.clear();
          const answer = await runNestedAgent(cogitator, scope, agent, task);
          let fault = faultOf(answer);
          if (!fault) return answer;
          if (answer.toolCalls.length === 0) journal.clear();
          else {
            journal.set("unusable", true);
            fault +=
              " Asking again may repeat its tool calls, so it takes a resume with rerun.";
          }
          throw failure(
            "WORKFLOW_STEP_FAILED",
            `Node "${context.nodeId}": ${fault}`,
          );
        },
      );
      return { output: outputOf(answer), state: stateMapper?.(answer, state) };
    },
  };
}

function outputOf(answer: AgentAnswer): unknown {
  if ("structured" in answer) return answer.structured;
  const { output: text, media } = answer;
  return media ? { text, media } : text;
}

function defaultPrompt(state: unknown, input: unknown): string {
  const subject = input ?? state;
  return typeof subject === "string" ? subject : JSON.stringify(subject);
}

/** Options of {@link toolNode}. */
export interface ToolNodeOptions<State = JsonObject> {
  /** Gives the arguments. By default the node's input if it is an object, or else none. */
  argsMapper?: (state: State, input: unknown) => object;
  /** Gives the keys to change. */
  stateMapper?: (result: unknown, state: State) => Partial<State>;
}

/**
 * Makes a node that calls a tool, with the tool's own validation, approval and
 * timeout. Its output is the result, or `{ result, media }` if the tool attached any.
 */
export function toolNode<State = JsonObject, Deps = unknown>(
  tool: Tool<never, Deps>,
  options: ToolNodeOptions<State> = {},
): WorkflowNode<State, never, Deps> {
  checkKeys(options, ["argsMapper", "stateMapper"], "toolNode");
  const { argsMapper, stateMapper } = options;
  return {
    name: tool.name,
    part: tool,
    async fn(context) {
      const { state, input, cogitator } = context;
      const args = argsMapper?.(state, input) ?? (isObject(input) ? input : {});
      const output = await Context.within(context, "tool", (scope, rerun) => {
        if (rerun) reopen(scope);
        return runNestedTool(cogitator, scope, tool, args as JsonObject)
          .catch((error) => {
            // The call was declined or invalid, which no retry should second-guess.
            const refused = !loadTurn(scope) && !scope.stopper.reason;
            if (refused && CogitatorError.isCogitatorError(error)) {
              error.retryable = false;
            }
            throw error;
          });
      });
      return { output, state: stateMapper?.(output, state) };
    },
  };
}

/** Lets a call with no usable result run again. It keeps its key, but not its approval. */
function reopen(scope: Scope): void {
  const call = loadTurn(scope)?.[0];
  if (!call?.ran || (call.status !== "started" && !call.outcome?.error)) return;
  saveCall(scope, call, {
    status: "new",
    repeats: call.verdict && true,
    ran: undefined,
    shown: undefined,
    verdict: undefined,
    outcome: undefined,
    unknown: undefined,
  });
}

/** Makes a node whose output is what `compute` returns. */
export function functionNode<
  State = JsonObject,
  Output = unknown,
  Deps = unknown,
>(
  name: string,
  compute: (
    state: State,
    input: unknown,
    context: NodeContext<State, Deps>,
  ) => Awaitable<Output>,
  options: { stateMapper?: (output: Output, state: State) => Partial<State> } =
    {},
): WorkflowNode<State, never, Deps> {
  checkKeys(options, ["stateMapper"], "functionNode");
  return customNode(name, async (context) => {
    const output = await compute(context.state, context.input, context);
    return { output, state: options.stateMapper?.(output, context.state) };
  });
}

/** Gives a node's function a name, for reuse across workflows. */
export function customNode<
  State = JsonObject,
  Name extends string = string,
  Deps = unknown,
>(
  name: string,
  fn: NodeFunction<State, Name, Deps>,
): WorkflowNode<State, Name, Deps> {
  return { name, fn };
}
