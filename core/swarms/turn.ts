/**
 * One agent's turn: journaled, bounded, and under the swarm's failure policy.
 * @module
 */

import type { AnyAgent } from "../agents/agent.ts";
import type { AgentAnswer } from "../agents/answer.ts";
import { runNestedAgent } from "../agents/nested.ts";
import { type CogitatorError, failure } from "../protocol/error.ts";
import { publicError } from "../protocol/public_error.ts";
import type { Scope } from "../runs/run.ts";
import { Stopper } from "../runs/stopper.ts";
import { Paused } from "../runs/waits.ts";
import type { SwarmErrorHandling } from "./config.ts";
import { entryOf, membersOf } from "./members.ts";
import { clip, DATA_RULE, paragraphs, quote } from "./quote.ts";
import type { TurnAnswer } from "./result.ts";
import type { Session } from "./session.ts";
import { lend, type ToolSpec } from "./tool_spec.ts";
import { sharedTools } from "./tools.ts";
import { beginTurn, saveTurn, type TurnRecord } from "./turn_record.ts";

/** What a strategy asks of an agent. */
export interface TurnRequest {
  /** Unique in the run, and the same on every leg. */
  key: string;
  /** Its key in `agentResults`, if it is to be there. */
  label?: string;
  /** Whose turn it is. */
  agent: AnyAgent;
  /** Writes the prompt. It is not called for a turn that has finished. */
  input: () => string;
  /** Added to the agent's own. Never put an agent's or a user's words here. */
  instructions?: string;
  /** Lent for this turn. */
  tools?: readonly ToolSpec[];
  /** The agent only talks: it has no tools, its own or the swarm's, and no stand-in. */
  talkOnly?: boolean;
  /** The most tokens in one reply. */
  maxTokens?: number;
  /** Milliseconds after which the turn is skipped, whatever the policy. */
  forfeitAfter?: number;
  /** For a delegated turn: the tool call's scope, and who delegated down to it. */
  delegated?: { scope: Scope; above: readonly string[] };
}

/** A try that gave no answer. */
interface Setback {
  error: unknown;
  /** The agent ran out of `forfeitAfter`. */
  forfeited?: boolean;
  /** It finished, but with no usable answer, and would do the same again. */
  finished?: AgentAnswer;
}

/** See `Session.turn`. */
export async function takeTurn(
  session: Session,
  request: TurnRequest,
): Promise<TurnAnswer | undefined> {
  const { run, config, reporter } = session;
  const { key, delegated } = request;
  const record = beginTurn(session, request);
  if (record.answer || record.skipped) return record.answer;
  session.replaying = false;
  const scope = delegated?.scope ??
    { run, stopper: run.stopper, journal: run.journal.at("seat").at(key) };
  while (true) {
    await reporter.behind;
    scope.stopper.check();
    const setback = await attempt(session, request, record, scope);
    if (setback) {
      const next = recover(session, request, record, setback);
      reporter.absorbed("An agent of a swarm failed", setback.error);
      if (setback.finished) scope.journal.clear();
      saveTurn(run, key, record);
      if (next === "retry") {
        await scope.stopper.sleep(
          delay(config.errorHandling, record.failures.length),
        );
      }
      if (next !== "skip") continue;
      record.skipped = true;
      for (const wait of run.waits.within(scope.journal)) {
        run.waits.remove(wait);
      }
    }
    scope.journal.clear();
    saveTurn(run, key, record);
    await run.flush();
    if (record.answer) {
      reporter.completed(record.agent, record.answer, record.duration);
    }
    return record.answer;
  }
}

async function attempt(
  session: Session,
  request: TurnRequest,
  record: TurnRecord,
  scope: Scope,
): Promise<Setback | undefined> {
  const { run, config, reporter } = session;
  const { forfeitAfter = Infinity } = request;
  const { timeout = Infinity } = config.resources?.perAgent ?? {};
  const agent = record.agent === request.agent.name
    ? request.agent
    : membersOf(config).find(({ name }) => name === record.agent) ??
      request.agent;
  const limit = Math.min(
    timeout,
    forfeitAfter,
    agent.config.timeout ?? Infinity,
  );
  const stopper = new Stopper(scope.stopper);
  stopper.stopAfter(
    limit,
    () =>
      failure("RUN_TIMEOUT", `"${agent.name}" took longer than ${limit} ms.`),
  );
  const startedAt = Date.now();
  reporter.started(agent.name);
  let setback: Setback;
  try {
    // No sink: nobody sees its tokens, so a reply that is cut off can be asked for again.
    const own = { run, journal: scope.journal, stopper };
    const answer = await ask(session, request, record, agent, own);
    const error = faultOf(agent, answer);
    if (!error) {
      const { toolCalls: _toolCalls, reasoning: _reasoning, ...kept } = answer;
      record.answer = kept;
      return undefined;
    }
    setback = { error, finished: answer };
  } catch (error) {
    scope.stopper.check();
    if (error instanceof Paused) throw error;
    setback = { error, forfeited: !!stopper.reason && limit === forfeitAfter };
  } finally {
    stopper.dispose();
    record.duration += Date.now() - startedAt;
    saveTurn(run, request.key, record);
  }
  reporter.failed(agent.name, setback.error);
  return setback;
}

function ask(
  session: Session,
  request: TurnRequest,
  record: TurnRecord,
  agent: AnyAgent,
  scope: Scope,
): Promise<AgentAnswer> {
  const { host, config, task, home, messageBus } = session;
  const { key, agent: { name }, talkOnly, delegated } = request;
  const { maxIterations, maxTokens } = config.resources?.perAgent ?? {};
  const seat = { session, name, key, above: delegated?.above ?? [] };
  const specs = talkOnly
    ? []
    : [...sharedTools(config), ...request.tools ?? []];
  const unread = !talkOnly && messageBus.countUnread(name);
  if (talkOnly) agent = withoutTools(agent);
  if (maxIterations) {
    agent = agent.clone({
      maxIterations: least(maxIterations, agent.config.maxIterations),
    });
  }
  return runNestedAgent(host, scope, agent, {
    input: paragraphs(
      request.input(),
      !!unread && `You have ${unread} unread messages: call read_messages.`,
      record.callsMade &&
        `Another agent began this and has already made these calls, so do not repeat them:\n${
          quote({ from: name, text: record.callsMade })
        }`,
    ),
    context: task.context,
    history: delegated ? [] : home.history,
    tools: specs.map((spec) => lend(spec, seat)),
    instructions: paragraphs(request.instructions, !talkOnly && DATA_RULE),
    maxTokens: least(request.maxTokens, maxTokens, agent.config.maxTokens),
  });
}

function withoutTools(agent: AnyAgent): AnyAgent {
  const { configure } = agent.config;
  return agent.clone({
    tools: [],
    handoffs: [],
    toolChoice: undefined,
    responseFormat: undefined,
    configure: configure &&
      (async (context) => ({ ...await configure(context), tools: [] })),
  });
}

function least(...caps: (number | undefined)[]): number | undefined {
  const given = caps.flatMap((cap) => cap ?? []);
  return given.length ? Math.min(...given) : undefined;
}

/** An agent that stopped short has not answered, whatever its last words were. */
function faultOf(
  { name }: AnyAgent,
  answer: AgentAnswer,
): CogitatorError | undefined {
  if (answer.iterationLimitReached) {
    return failure(
      "AGENT_MAX_ITERATIONS",
      `"${name}" was still calling tools after its maxIterations.`,
    );
  }
  return answer.blocked &&
    failure("LLM_CONTENT_FILTERED", `The answer of "${name}" was withheld.`);
}

// No other try or agent would fare better.
const FATAL =
  /^(BUDGET_EXCEEDED|RUN_TOKEN_LIMIT_EXCEEDED|CONFIGURATION_ERROR|CONTENT_REFUSED)$/;

/** Applies the failure policy to the record, or fails the run. */
function recover(
  session: Session,
  request: TurnRequest,
  record: TurnRecord,
  { error, forfeited, finished }: Setback,
): "retry" | "failover" | "skip" {
  const { onAgentFailure = "abort", retry, failover } =
    session.config.errorHandling ?? {};
  const { failures } = record;
  const shown = { agentName: record.agent, ...publicError(error) };
  const standIn = entryOf(failover, record.agent);
  const next = forfeited || (request.talkOnly && onAgentFailure === "failover")
    ? "skip"
    : onAgentFailure;
  const exhausted = next === "retry"
    ? finished || failures.length >= (retry?.maxRetries ?? 3)
    : next === "failover" &&
      (standIn === undefined ||
        [...failures, shown].some(({ agentName }) => agentName === standIn));
  if (next === "abort" || exhausted || FATAL.test(shown.code)) {
    return session.fail(error);
  }
  failures.push(shown);
  if (next === "failover") {
    // The stand-in goes on from the same journal, so it sees what has been done.
    record.agent = standIn!;
    if (finished?.toolCalls.length) {
      record.callsMade = clip(JSON.stringify(finished.toolCalls), 20_000);
    }
  }
  return next;
}

function delay(
  handling: SwarmErrorHandling | undefined,
  failures: number,
): number {
  const { backoff = "exponential", initialDelay = 1_000, maxDelay = 30_000 } =
    handling?.retry ?? {};
  const factor = {
    constant: 1,
    linear: failures,
    exponential: 2 ** (failures - 1),
  };
  return Math.min(initialDelay * factor[backoff], maxDelay);
}
