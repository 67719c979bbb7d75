/**
 * The agent loop: call the model, run its tools, repeat. Its whole state is in
 * the transcript and the journal, so starting and resuming are the same act.
 * @module
 */

import type { FinishReason } from "../protocol/chunk.ts";
import { addUsage, emptyUsage, type Usage } from "../protocol/usage.ts";
import type { Scope } from "../runs/run.ts";
import type { AnyAgent } from "./agent.ts";
import { type AgentAnswer, judge, summarize } from "./answer.ts";
import { type CallState, claimCallId, newCall } from "./call_state.ts";
import { answerRepeatsOfDeferred, takeUpDecided } from "./deferred.ts";
import type { AgentHost } from "./host.ts";
import type { Transcript } from "./messages.ts";
import { callModel, type StepResult } from "./model_call.ts";
import type { Briefing } from "./prompt.ts";
import { type Crew, runTurn } from "./run_turn.ts";
import {
  type Extras,
  findHandoff,
  handoff,
  type Setup,
  setUp,
} from "./setup.ts";
import type { AgentRunner } from "./tool_context.ts";
import { loadTurn, openTurn } from "./turn.ts";

/** An agent's work on one input. */
export interface Task extends Briefing, Extras {
  /** Serves `context.runAgent`. */
  runAgent: AgentRunner;
  /** Takes the text of a reply that was cut off. */
  onCut?(text: string): void;
}

interface Progress {
  steps: number;
  usage: Usage;
  cost?: number;
  /** Set once the last reply is in the transcript. */
  ending?: FinishReason;
}

const DEFAULT_MAX_ITERATIONS = 10;

/** One agent, and those it hands over to, at work in a scope. */
export class Loop implements Crew {
  /** Serves `context.runAgent`. */
  readonly runAgent: AgentRunner;
  readonly #host: AgentHost;
  readonly #scope: Scope;
  readonly #root: AnyAgent;
  readonly #task: Task;
  readonly #setups = new Map<AnyAgent, Promise<Setup>>();
  readonly #plain = new Set<string>();

  /** Does nothing until it is run. The run's deps must be loaded by then. */
  constructor(host: AgentHost, scope: Scope, agent: AnyAgent, task: Task) {
    this.#host = host;
    this.#scope = scope;
    this.#root = agent;
    this.#task = task;
    this.runAgent = task.runAgent;
  }

  /** An agent's settings for this run. */
  setup(agent: AnyAgent = this.#root): Promise<Setup> {
    const setup = this.#setups.get(agent) ??
      setUp(this.#host, this.#scope, agent, this.#task);
    this.#setups.set(agent, setup);
    return setup;
  }

  /** The settings of the agent that made a call. One that is gone has no tools. */
  async setupFor({ agent: name }: CallState): Promise<Setup> {
    const agent = findHandoff(this.#root, name!);
    const setup = await this.setup(agent);
    return agent ? setup : { ...setup, tools: new Map() };
  }

  /**
   * Goes on until the model has answered.
   * @throws {Paused} When a call waits for an answer.
   */
  async run(transcript: Transcript): Promise<AgentAnswer> {
    const scope = this.#scope;
    const { maxIterations = DEFAULT_MAX_ITERATIONS } = this.#root.config;
    const progress = scope.journal.get<Progress>("progress") ??
      { steps: 0, usage: emptyUsage() };
    let fresh = false;
    while (!progress.ending) {
      scope.stopper.check();
      const agent = this.#speaker(transcript);
      const turn = loadTurn(scope);
      if (turn) {
        const parallel = this.#task.parallelToolCalls ??
          agent.config.parallelToolCalls ?? false;
        await runTurn(scope, transcript, turn, this, { fresh, parallel });
        continue;
      }
      fresh = true;
      if (takeUpDecided(scope, transcript)) continue;
      if (progress.steps >= maxIterations) break;
      await this.#step(await this.setup(agent), transcript, progress);
    }
    const answer = summarize(transcript, progress);
    const ending = progress.ending ?? "iteration-limit";
    const flags = judge(this.#speaker(transcript), answer.output, ending);
    const { abortGrace } = scope.run.settings.limits;
    return Object.assign(answer, await scope.stopper.race(flags, abortGrace));
  }

  async #step(
    setup: Setup,
    transcript: Transcript,
    progress: Progress,
  ): Promise<void> {
    const scope = this.#scope;
    const task = this.#task;
    scope.sink?.event({ type: "step-start" });
    const reply = await callModel(
      {
        host: this.#host,
        scope,
        setup,
        briefing: task,
        first: progress.steps === 0,
        plain: this.#plain,
      },
      transcript,
      {
        spend(usage, cost) {
          addUsage(progress.usage, usage);
          if (cost !== undefined) progress.cost = (progress.cost ?? 0) + cost;
          scope.journal.set("progress", progress);
        },
        cut: (text) => task.onCut?.(text),
      },
    );
    const states = callsOf(scope, setup, transcript, reply);
    await answerRepeatsOfDeferred(scope, states);

    const { content, reasoning, replay } = reply.message;
    transcript.append({
      role: "assistant",
      content,
      toolCalls: states.length ? states.map(({ call }) => call) : undefined,
      reasoning,
      replay,
      ...reply.media && { media: reply.media },
      origin: reasoning || replay ? reply.modelId : undefined,
    });
    progress.steps++;
    if (states.length) openTurn(scope, states);
    // Anthropic breaks off a long turn of its own tools, to be sent back.
    else if (reply.rawFinishReason !== "pause_turn") {
      progress.ending = reply.finishReason;
    }
    scope.journal.set("progress", progress);
  }

  /** The agent whose turn it is, after the handoffs of this run. */
  #speaker({ messages, start }: Transcript): AnyAgent {
    let agent = this.#root;
    for (let i = start; i < messages.length && agent.handoffs.length; i++) {
      const { handoffs } = agent;
      for (const { toolName, error } of messages[i].toolResults ?? []) {
        if (error !== undefined) continue;
        agent = handoffs.find((next) => handoff(next).name === toolName) ??
          agent;
      }
    }
    return agent;
  }
}

/** The calls to make of a reply. One that was cut short or withheld has none. */
function callsOf(
  scope: Scope,
  { agent }: Setup,
  { messages }: Transcript,
  { finishReason, message, invalidToolCalls = [] }: StepResult,
): CallState[] {
  const { toolCalls = [] } = message;
  if (toolCalls.length + invalidToolCalls.length === 0) return [];
  if (/^(length|content-filter|refusal)$/.test(finishReason)) return [];
  const used = new Set<string>();
  for (const earlier of messages) {
    earlier.toolCalls?.forEach(({ id }) => used.add(id));
  }
  const claim = (id: string): string => claimCallId(scope, id, used);
  return [
    ...toolCalls.map((call) =>
      newCall({ ...call, id: claim(call.id) }, agent.name)
    ),
    ...invalidToolCalls.map(({ id, name }): CallState => ({
      ...newCall({ id: claim(id), name, arguments: {} }, agent.name),
      status: "done",
      outcome: { error: "Invalid arguments: they are not a JSON object." },
    })),
  ];
}
