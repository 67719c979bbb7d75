/**
 * What a tool, a hook or an approval rule knows of its run.
 * @module
 */

import type { MediaPart } from "../protocol/message.ts";
import type { Scope } from "../runs/run.ts";
import type { DurableSteps, Steps } from "../runs/steps.ts";
import type { Verdict } from "../runs/waits.ts";
import type { Agent, AnyAgent } from "./agent.ts";
import type { AgentAnswer } from "./answer.ts";
import type { Input } from "./messages.ts";

/** The run that some code of the app's is called in. */
export interface RunContext<Deps = unknown> {
  /** The agent's id; empty for a workflow's tool node. */
  agentId: string;
  /** The run's id. */
  runId: string;
  /** Its thread, if it has one. */
  threadId: string | undefined;
  /** Its owner, unless anonymous. */
  userId: string | undefined;
  /** The JSON that was stored with it. */
  scope: unknown;
  /** What the app built for it. */
  deps: Deps;
}

/** The second argument of a tool's `execute`. */
export interface ToolContext<Deps = unknown>
  extends RunContext<Deps>, DurableSteps {
  /** The model's id for this call. */
  toolCallId: string;
  /** The same whenever this effect is tried again. Pass it to APIs that take one. */
  idempotencyKey: string;
  /** Aborts when the run stops or the call times out. */
  readonly signal: AbortSignal;
  /** Who approved the call and when, if it needed approval. */
  decision: Verdict | undefined;
  /** Shows the model an image or a file beside the result, if the call succeeds. */
  attach(part: MediaPart): void;
  /** Runs another agent as part of this call. If it pauses, so does the run, as with `interrupt`. */
  runAgent(agent: Agent<Deps>, input: Input): Promise<AgentAnswer>;
}

/** Runs an agent in a scope. Passed in, because running an agent is what leads here. */
export type AgentRunner = (
  scope: Scope,
  agent: AnyAgent,
  input: Input,
) => Promise<AgentAnswer>;

/** The context for a hook or a rule. The app vouches for the type of its deps. */
export function runContext(
  { run }: Scope,
  agent?: AnyAgent,
): RunContext<never> {
  return {
    agentId: agent?.id ?? "",
    runId: run.id,
    threadId: run.plan.threadId,
    userId: run.userId,
    scope: run.scope,
    deps: run.deps as never,
  };
}

const inner = new WeakMap<object, { scope: Scope; steps: Steps }>();

/** The context for one attempt at a call, whose own scope is `scope`. */
export function toolContext(
  scope: Scope,
  steps: Steps,
  agent: AnyAgent | undefined,
  call: Pick<
    ToolContext,
    "toolCallId" | "idempotencyKey" | "decision" | "attach"
  >,
  runAgent: AgentRunner,
): ToolContext<never> {
  const context: ToolContext<never> = {
    ...runContext(scope, agent),
    ...call,
    get signal(): AbortSignal {
      return scope.stopper.signal;
    },
    interrupt: (question) => steps.interrupt(question),
    once: (key, effect) => steps.once(key, effect),
    runAgent: (other, input) =>
      steps.agent(other.name, input, (own) => runAgent(own, other, input)),
  };
  inner.set(context, { scope, steps });
  return context;
}

/** Does journaled work inside a tool call, in a branch of that call's journal. */
export function within<T>(
  context: ToolContext<unknown>,
  name: string,
  work: (scope: Scope) => Promise<T>,
): Promise<T> {
  const { scope, steps } = inner.get(context)!;
  return steps.track(() =>
    work({ ...scope, journal: scope.journal.at("within").at(name) })
  );
}
