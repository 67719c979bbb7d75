/**
 * Writes a run as our own stream events.
 * @module
 */

import { generateId } from "../protocol/id.ts";
import type { RunEvent } from "../protocol/run.ts";
import type { Usage } from "../protocol/usage.ts";
import type { Refusal } from "./errors.ts";
import {
  createApprovalRequiredEvent,
  createErrorEvent,
  createFinishEvent,
  createInterruptRequiredEvent,
  createStartEvent,
  createToolCallDeltaEvent,
  createToolCallEndEvent,
  createToolCallStartEvent,
  createToolResultEvent,
  type FinishDetails,
  type StreamEvent,
} from "./events.ts";
import type { StreamEncoder } from "./operation.ts";
import { type PartFrames, type PartKind, PartWriter } from "./part_writer.ts";
import {
  type AgentRunResponse,
  type DecisionResponse,
  outcomeOf,
} from "./wire.ts";

/** What the streams of agents, workflows and swarms share. Each has its own `finish`. */
export abstract class RunEncoder<Answer> extends PartWriter
  implements StreamEncoder<Answer> {
  /** Our own clients can come back to it. */
  readonly resumable = true;
  /** Whether any text has been sent. */
  protected spoke = false;

  #messageId: string | undefined;

  /** Sends what the answer adds to the events, then calls {@link RunEncoder.end}. */
  abstract finish(answer: Answer): void;

  /** Encodes an event of the run. */
  event(event: RunEvent): void {
    switch (event.type) {
      case "text-delta":
        return this.delta("text", event.textDelta);
      case "reasoning-delta":
        return this.delta("reasoning", event.reasoningDelta);
      case "start":
        return void this.begin(event.threadId, event.messageId);
      case "step-start":
        return this.closePart();
      case "tool-call": {
        const { id, name, arguments: args } = event.toolCall;
        this.send(createToolCallStartEvent(id, name));
        this.send(createToolCallDeltaEvent(id, JSON.stringify(args)));
        return this.send(createToolCallEndEvent(id));
      }
      case "tool-result": {
        const { toolCallId, result = null, error } = event.toolResult;
        const id = generateId("res");
        return this.send(createToolResultEvent(id, toolCallId, result, error));
      }
      case "workflow":
      case "swarm":
        return this.send(event);
    }
  }

  /** Ends the stream with an `error` event. */
  fail({ message, code }: Refusal): void {
    this.send(createErrorEvent(message, code));
  }

  /** Whether `start` has been sent. Before `finish`, it has not been for a stored answer. */
  protected get begun(): boolean {
    return this.#messageId !== undefined;
  }

  /**
   * Sends `start`, unless that has been done.
   * @returns The id that it announced.
   */
  protected begin(
    threadId?: string,
    messageId?: string,
    checkpointId?: string,
  ): string {
    if (this.#messageId) return this.#messageId;
    this.#messageId = messageId ?? generateId("msg");
    this.send({
      ...createStartEvent(this.#messageId, threadId),
      ...checkpointId && { checkpointId },
    });
    return this.#messageId;
  }

  /** Sends an event, after `start` and after closing any open part. */
  protected override send(event: StreamEvent | "[DONE]"): void {
    this.begin();
    super.send(event);
  }

  /** Notes whether the new part is text. */
  protected override part(kind: PartKind, id: string): PartFrames {
    this.spoke ||= kind === "text";
    return super.part(kind, id);
  }

  /** Sends what a paused run waits for, then `finish` and `[DONE]`. */
  protected end(details: FinishDetails = {}, usage?: Usage): void {
    const { threadId, pauseId, pendingApprovals, interrupts } = details;
    const messageId = this.begin(threadId);
    if (interrupts?.length) {
      this.send(createInterruptRequiredEvent(threadId, interrupts, pauseId));
    } else if (pendingApprovals?.length) {
      this.send(
        createApprovalRequiredEvent(threadId, pendingApprovals, pauseId),
      );
    }
    this.send(createFinishEvent(messageId, usage, details));
    this.send("[DONE]");
  }
}

/** An agent's stream. */
export class AgentEncoder
  extends RunEncoder<AgentRunResponse | DecisionResponse> {
  /** Sends an answer that was not streamed as one part, then the outcome. */
  finish(answer: AgentRunResponse | DecisionResponse): void {
    if (!("output" in answer)) return this.end({ status: answer.status });
    const { threadId, output, usage } = answer;
    this.begin(threadId);
    if (!this.spoke) this.delta("text", output);
    this.end({ threadId, ...outcomeOf(answer) }, usage);
  }
}

/** The stream of an agent's resume. */
export class ResumeEncoder extends AgentEncoder {
  /** A run that pauses again has, as its output, text that the client was sent before. */
  override finish(answer: AgentRunResponse | DecisionResponse): void {
    super.finish(
      "output" in answer && answer.status === "paused" && this.begun
        ? { ...answer, output: "" }
        : answer,
    );
  }
}
