/**
 * One step's model call: budgets, metering, fallbacks, and recovery from a
 * history that the provider will not take.
 * @module
 */

import { startCall } from "../chat/call.ts";
import type { ChatOptions } from "../chat/options.ts";
import { CogitatorError, failure } from "../protocol/error.ts";
import type { ChatResponse } from "../protocol/request.ts";
import type { Usage } from "../protocol/usage.ts";
import type { UsageRecord } from "../runs/meter.ts";
import type { Run } from "../runs/run.ts";
import { type CallWatcher, traced } from "../runs/tracer.ts";
import { makeRoom } from "./attachments.ts";
import type { ModelEndpoint, ModelPrice } from "./host.ts";
import { screenMessages } from "./input_guard.ts";
import { hasAttachments, type Transcript } from "./messages.ts";
import { buildRequest, type Step } from "./prompt.ts";
import { relayFor, type Reply } from "./relay.ts";

/** Hears what a step's requests used, and what was said before one was cut off. */
export interface StepListener {
  /** Once for each request, failed ones too. */
  spend(usage: Usage | undefined, cost: number | undefined): void;
  /** Before the step throws, if there was any text. */
  cut(text: string): void;
}

/** A model's whole reply. */
export type StepResult = Omit<ChatResponse, "message"> & {
  /** As it may be stored. */
  message: Reply;
  /** The model that gave it. */
  modelId: string;
};

/** Gets the step's reply from the first model that gives one. */
export async function callModel(
  step: Step,
  transcript: Transcript,
  listener: StepListener,
): Promise<StepResult> {
  const { scope: { run, stopper }, setup: { agent, models } } = step;
  makeRoom(transcript, step.plain);
  for (let at = 0;;) {
    const model = models[at];
    checkBudget(run, model);
    const messages = await screenMessages(step.scope, agent, transcript);
    const request = await buildRequest(step, model, messages);
    const attempt = { shown: false, text: "" };
    try {
      const result = await traced(
        run,
        () => ({ type: "model", id: model.id, request }),
        (watcher) => send(step, model, request, listener, attempt, watcher),
      );
      judgeSuspects(step);
      return result;
    } catch (error) {
      const code = CogitatorError.isCogitatorError(error) ? error.code : "";
      if (!attempt.shown && !stopper.reason && code.startsWith("LLM_")) {
        if (lighten(step, transcript, code)) continue;
        if (code !== "LLM_CONTENT_FILTERED" && ++at < models.length) {
          const fields = { runId: run.id, model: model.id, error };
          run.settings.logger.warn("Falling back to the next model", fields);
          continue;
        }
        if (code === "LLM_BAD_REQUEST") suspectAttachments(step, transcript);
      }
      if (attempt.text) listener.cut(attempt.text);
      throw error;
    }
  }
}

/** Leaves out what may have caused a refusal, so that an old turn cannot block a thread for good. */
function lighten(step: Step, transcript: Transcript, code: string): boolean {
  if (code === "LLM_CONTEXT_LENGTH_EXCEEDED") return transcript.shrink();
  if (code !== "LLM_BAD_REQUEST") return false;
  const { scope: { journal }, plain } = step;
  const sent = transcript.messages.filter((message, i) =>
    // The run's own input is the caller's to mend.
    (i !== transcript.start - 1 || message.role === "tool") &&
    hasAttachments(message) && !plain.has(message.id) &&
    !journal.at("refused").get(message.id)
  );
  const suspects = sent.filter(({ id }) => journal.at("suspect").get(id));
  for (const { id } of suspects.length ? suspects : sent) plain.add(id);
  return sent.length > 0;
}

/** Notes the attachments of a refused message, though the refusal may have had another cause. */
function suspectAttachments({ scope }: Step, { messages }: Transcript): void {
  const input = messages.at(-1);
  if (input && hasAttachments(input)) {
    scope.journal.at("suspect").set(input.id, true);
  }
}

/** After a request that went through: suspects that it had to do without stay out of later turns. */
function judgeSuspects({ scope: { journal }, plain }: Step): void {
  for (const [id] of journal.at("suspect").entries()) {
    if (plain.has(id)) journal.at("refused").set(id, true);
    journal.at("suspect").delete(id);
  }
}

async function send(
  { scope, setup }: Step,
  model: ModelEndpoint,
  request: ChatOptions,
  listener: StepListener,
  attempt: { shown: boolean; text: string },
  watcher: CallWatcher | undefined,
): Promise<StepResult> {
  const { run, stopper } = scope;
  const { meter, id: runId, userId } = run;
  const begin = (): UsageRecord | undefined =>
    meter?.begin({ runId, userId, scope: run.scope, model: model.id });
  const end = (outcome: UsageRecord["outcome"], usage?: Usage): void => {
    const cost = usage && model.price && costOf(usage, model.price);
    if (outcome === "completed" && !usage) run.spent.uncounted = model.id;
    run.spend(usage, cost);
    listener.spend(usage, cost);
    watcher?.spend(usage, cost);
    meter?.end(record!, outcome, usage);
  };

  stopper.check();
  let record = begin();
  await run.flush();
  if (stopper.reason) {
    meter?.withdraw(record!);
    throw stopper.reason;
  }
  let relay = relayFor(scope, setup.agent);
  const call = startCall(request, {
    chunk(chunk) {
      watcher?.chunk();
      relay.chunk(chunk);
    },
    flush: () => relay.flush(),
    shown: () => relay.shown,
    retry(failed) {
      end("failed", failed.partial?.usage);
      relay.cut(undefined);
      relay = relayFor(scope, setup.agent);
      record = begin();
      // A failed write stops the run by itself.
      if (meter) run.flush().catch(() => {});
    },
  });
  const off = stopper.onStop(call.abort);
  let response: ChatResponse | undefined;
  try {
    response = await call.done;
    const aborted = response.finishReason === "abort" && stopper.reason;
    end(aborted ? "aborted" : "completed", response.usage);
    if (aborted) throw aborted;
    if (response.finishReason === "abort") {
      throw failure("LLM_STREAM_TRUNCATED", "The backend aborted its reply.");
    }
    const message = await relay.finish(response.message);
    return { ...response, message, modelId: model.id };
  } catch (error) {
    const { partial } = Object(error) as Partial<CogitatorError>;
    if (!response) end("failed", partial?.usage);
    attempt.shown = relay.shown;
    attempt.text = relay.cut((response ?? partial)?.message);
    throw error;
  } finally {
    off();
  }
}

function costOf(usage: Usage, price: ModelPrice): number {
  const { cachedInputTokens: read = 0, cacheWriteTokens: written = 0 } = usage;
  return ((usage.inputTokens - read - written) * price.input +
    read * (price.cachedInput ?? price.input) +
    written * (price.cacheWrite ?? price.input) +
    usage.outputTokens * price.output) / 1e6;
}

function checkBudget(run: Run, model: ModelEndpoint): void {
  const { spent, settings: { limits }, plan: { budget } } = run;
  const { maxTokensPerRun } = limits;
  const { tokens = Infinity, cost = Infinity } = budget ?? {};
  const maxCost = Math.min(limits.maxCostPerRun, cost);
  if (spent.usage.totalTokens >= maxTokensPerRun) {
    throw failure(
      "RUN_TOKEN_LIMIT_EXCEEDED",
      `The run has used its ${maxTokensPerRun} tokens.`,
    );
  }
  if (maxCost !== Infinity && !model.price) {
    throw failure(
      "CONFIGURATION_ERROR",
      `${
        cost < Infinity ? "costLimit" : "maxCostPerRun"
      } cannot hold: add "${model.id}" to prices.`,
    );
  }
  if (
    spent.uncounted && Math.min(maxCost, tokens, maxTokensPerRun) < Infinity
  ) {
    throw failure(
      "CONFIGURATION_ERROR",
      `The run's budget cannot hold: "${spent.uncounted}" reports no token counts.`,
    );
  }
  if ((spent.cost ?? 0) >= maxCost || spent.usage.totalTokens >= tokens) {
    throw failure("BUDGET_EXCEEDED", "The run has spent its budget.");
  }
}
