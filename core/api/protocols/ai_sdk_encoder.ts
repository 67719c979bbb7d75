/**
 * Writes a run as the AI SDK's UI message stream.
 * @module
 */

import { generateId } from "../../protocol/id.ts";
import type {
  MediaPart,
  ToolCall,
  ToolResult,
} from "../../protocol/message.ts";
import { finishReasonOf } from "../chat_operation.ts";
import type { Refusal } from "../errors.ts";
import type { Frames } from "../operation.ts";
import { pick } from "../wire.ts";
import {
  type HeldMessage,
  type HeldPart,
  OURS,
  recapOf,
} from "./ai_sdk_recap.ts";
import { ChatEncoder } from "./chat_encoder.ts";
import { mediaTypeOf, urlOf } from "./common.ts";
import { ticketOf } from "./ids.ts";
import type { Conclusion, Submission } from "./submission.ts";

/** One response to `useChat`. */
export class UiEncoder extends ChatEncoder {
  /** Marks the stream's version. */
  readonly headers: Record<string, string> = {
    "x-vercel-ai-ui-message-stream": "v1",
  };

  /** `useChat` can come back to it. */
  readonly resumable = true;

  readonly #frames: Frames;
  readonly #threadId: string;
  readonly #continued: HeldMessage | undefined;
  /** The calls of the message that the client continues, by id. */
  readonly #held = new Map<string | undefined, HeldPart>();
  #inStep = false;

  /** @param continued The message that the stream adds to, unless it makes a new one. */
  constructor(frames: Frames, sent: Submission, continued?: HeldMessage) {
    super(frames, sent.shown);
    this.#threadId = sent.threadId;
    this.#frames = frames;
    this.#continued = continued;
    for (const part of continued?.parts ?? []) {
      this.#held.set(part.toolCallId, part);
    }
  }

  /** Ends the stream with an `error` chunk. */
  fail({ message }: Refusal): void {
    this.send({ type: "error", errorText: message });
    this.send("[DONE]");
  }

  protected begin(): void {
    if (this.#continued && this.#frames.recap) {
      for (const chunk of recapOf(this.#continued)) {
        this.#frames.recap(JSON.stringify(chunk));
      }
    }
    this.send({
      type: "start",
      messageId: this.#continued ? undefined : generateId("msg"),
      messageMetadata: { threadId: this.#threadId },
    });
  }

  protected step(): void {
    this.#closeInnerCalls();
    if (this.#inStep) this.send({ type: "finish-step" });
    this.#inStep = true;
    this.send({ type: "start-step" });
  }

  protected call({ id, name, arguments: input }: ToolCall): void {
    this.#showInput(id, name, input);
  }

  protected result({ toolCallId, result = null, error }: ToolResult): void {
    const declined = this.#held.get(toolCallId)?.approval?.approved === false;
    this.send(
      error === undefined
        ? { type: "tool-output-available", toolCallId, output: result, ...OURS }
        : declined
        ? { type: "tool-output-denied", toolCallId }
        : { type: "tool-output-error", toolCallId, errorText: error, ...OURS },
    );
  }

  protected file(part: MediaPart): void {
    this.send({ type: "file", url: urlOf(part), mediaType: mediaTypeOf(part) });
  }

  protected end(conclusion: Conclusion): void {
    const { status } = conclusion;
    if (status === "paused") this.#ask(conclusion);
    else this.#closeInnerCalls();
    if (this.#inStep) this.send({ type: "finish-step" });
    const reason = conclusion.cancelled ? "other" : finishReasonOf(conclusion);
    this.send({
      type: "finish",
      finishReason: status === "paused"
        ? "tool-calls"
        : reason === "refusal"
        ? "content-filter"
        : reason,
      messageMetadata: pick(conclusion, [
        "status",
        "usage",
        "structured",
        "structuredError",
      ]),
    });
    this.send("[DONE]");
  }

  #ask({ pauseId, pendingApprovals = [], interrupts = [] }: Conclusion): void {
    const idle = new Set(this.#unanswered());
    for (const { toolCallId, toolName, ...approval } of pendingApprovals) {
      idle.delete(toolCallId);
      // The schema may have added defaults, and an inner agent's call is new to the client.
      this.#showInput(toolCallId, toolName, approval.arguments);
      this.send({
        type: "tool-approval-request",
        approvalId: ticketOf(pauseId, toolCallId),
        toolCallId,
        approvalDescriptor: { ...approval, arguments: undefined },
      });
    }
    // A client sends by itself once no call of the step is undecided and one is decided.
    // So the other calls must count as decided beside an approval, and must not without one.
    for (const toolCallId of idle) {
      const held = this.#held.get(toolCallId);
      if (pendingApprovals.length) this.#showDecided(toolCallId, held);
      else if (held?.approval) {
        this.#showInput(toolCallId, held.type.replace("tool-", ""), held.input);
      }
    }
    for (const question of interrupts) {
      if (question.kind === "approval") continue;
      const id = ticketOf(pauseId, question.id);
      this.send({ type: "data-interrupt", id, data: { ...question, id } });
    }
  }

  #showInput(toolCallId: string, toolName: string, input: unknown): void {
    const type = "tool-input-available";
    this.send({ type, toolCallId, toolName, input, ...OURS });
  }

  #showDecided(toolCallId: string, held: HeldPart | undefined): void {
    const approvalId = held?.approval?.id ?? `auto_${toolCallId}`;
    const { approved = true, reason } = held?.approval ?? {};
    if (!held?.approval) {
      const type = "tool-approval-request";
      this.send({ type, approvalId, toolCallId, isAutomatic: true });
    }
    this.send({ type: "tool-approval-response", approvalId, approved, reason });
  }

  /** A call inside another agent is shown for its approval alone, and its result stays there. */
  #closeInnerCalls(): void {
    for (const toolCallId of this.#unanswered()) {
      const approved = this.#held.get(toolCallId)?.approval?.approved;
      if (approved === undefined) continue;
      const error = approved ? undefined : "Declined.";
      this.calls.set(toolCallId, true);
      this.result({ toolCallId, toolName: "", error });
    }
  }

  #unanswered(): string[] {
    return [...this.calls].flatMap(([id, done]) => done ? [] : id);
  }
}
