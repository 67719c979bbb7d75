/**
 * Writes a run as AG-UI events.
 * @module
 */

import { resultText } from "../../agents/messages.ts";
import { generateId } from "../../protocol/id.ts";
import type { JsonObject } from "../../protocol/json.ts";
import type {
  MediaPart,
  ToolCall,
  ToolResult,
} from "../../protocol/message.ts";
import { finishReasonOf } from "../chat_operation.ts";
import type { Refusal } from "../errors.ts";
import type { Frames } from "../operation.ts";
import type { PartFrames, PartKind } from "../part_writer.ts";
import { BOOLEAN, OBJECT, object, STRING } from "../schemas.ts";
import { pick } from "../wire.ts";
import { ChatEncoder } from "./chat_encoder.ts";
import { mediaTypeOf, urlOf } from "./common.ts";
import { shortHash, ticketOf } from "./ids.ts";
import type { Conclusion, Submission } from "./submission.ts";

/** The client's own ids, which a run's first and last events repeat. */
export interface RunIds {
  /** Its conversation. */
  threadId: string;
  /** Its request. */
  runId: string;
}

const DECISION = object({ approved: BOOLEAN }, {
  reason: STRING,
  editedArgs: OBJECT,
});

/** A failure as an event. It is also the body of a refusal. */
export function runError({ message, code }: Refusal): JsonObject {
  return { type: "RUN_ERROR", message, code };
}

/** One run of an AG-UI agent. */
export class AgUiEncoder extends ChatEncoder {
  readonly #ids: RunIds;
  readonly #threadId: string;
  readonly #question: string;
  #files = 0;
  /** The assistant's message of this step, which has its text and its calls. */
  #messageId = generateId("msg");
  #spoke = false;

  /** Writes to `frames`, in answer to `sent`. */
  constructor(frames: Frames, sent: Submission, ids: RunIds) {
    super(frames, sent.shown);
    this.#ids = pick(ids, ["threadId", "runId"]);
    this.#threadId = sent.threadId;
    this.#question = sent.message?.id ?? ids.runId;
  }

  /** Ends the stream with `RUN_ERROR`. */
  fail(refusal: Refusal): void {
    this.send(runError(refusal));
  }

  protected begin(): void {
    this.send({
      type: "RUN_STARTED",
      ...this.#ids,
      protocolVersion: "1.0",
      metadata: { threadId: this.#threadId },
    });
  }

  protected step(): void {
    this.#messageId = generateId("msg");
    this.#spoke = false;
  }

  protected override part(kind: PartKind, id: string): PartFrames {
    if (kind === "reasoning") {
      const frame = (type: string): JsonObject => ({ type, messageId: id });
      return {
        open: [
          frame("REASONING_START"),
          { ...frame("REASONING_MESSAGE_START"), role: "reasoning" },
        ],
        delta: frame("REASONING_MESSAGE_CONTENT"),
        close: [frame("REASONING_MESSAGE_END"), frame("REASONING_END")],
      };
    }
    // A message that reasoning has ended cannot be started again.
    if (this.#spoke) this.step();
    this.#spoke = true;
    const messageId = this.#messageId;
    return {
      open: [{ type: "TEXT_MESSAGE_START", messageId, role: "assistant" }],
      delta: { type: "TEXT_MESSAGE_CONTENT", messageId },
      close: [{ type: "TEXT_MESSAGE_END", messageId }],
    };
  }

  protected call({ id: toolCallId, name, arguments: args }: ToolCall): void {
    this.send({
      type: "TOOL_CALL_START",
      toolCallId,
      toolCallName: name,
      parentMessageId: this.#messageId,
    });
    const delta = JSON.stringify(args);
    this.send({ type: "TOOL_CALL_ARGS", toolCallId, delta });
    this.send({ type: "TOOL_CALL_END", toolCallId });
  }

  protected result(result: ToolResult): void {
    this.send({
      type: "TOOL_CALL_RESULT",
      messageId: generateId("msg"),
      toolCallId: result.toolCallId,
      role: "tool",
      content: resultText(result),
    });
  }

  /** An assistant's message is text alone. Clients keep an activity, and do not send it back. */
  protected file(part: MediaPart): void {
    const url = urlOf(part);
    this.send({
      type: "ACTIVITY_SNAPSHOT",
      // The same again in a retry, which then replaces it.
      messageId: `media_${shortHash([this.#question, this.#files++])}`,
      activityType: "media",
      content: { type: part.type, url, mediaType: mediaTypeOf(part) },
    });
  }

  protected end(conclusion: Conclusion): void {
    const { status, cancelled, usage, structured } = conclusion;
    const { cacheWriteTokens: cacheWriteInputTokens, ...counts } = usage ?? {};
    this.send({
      type: "RUN_FINISHED",
      ...this.#ids,
      outcome: status === "paused"
        ? { type: "interrupt", interrupts: this.#interrupts(conclusion) }
        : { type: cancelled ? "cancelled" : "success" },
      result: structured ?? undefined,
      usage: usage && [{ ...counts, cacheWriteInputTokens }],
      metadata: status === "paused" || cancelled ? undefined : {
        finishReason: finishReasonOf(conclusion),
        ...pick(conclusion, ["structuredError"]),
      },
    });
  }

  #interrupts(
    { pauseId, pendingApprovals = [], interrupts = [] }: Conclusion,
  ): JsonObject[] {
    // A call inside another agent is not among the client's messages.
    const ifShown = (id?: string): string | undefined =>
      this.calls.has(id!) ? id : undefined;
    return [
      ...pendingApprovals.map(({ toolCallId, ...approval }) => ({
        id: ticketOf(pauseId, toolCallId),
        reason: ifShown(toolCallId) ? "tool_call" : "confirmation",
        message: `Approve the call to ${approval.toolName}?`,
        toolCallId: ifShown(toolCallId),
        responseSchema: DECISION,
        metadata: approval,
      })),
      ...interrupts.filter(({ kind }) => kind !== "approval").map((asked) => ({
        id: ticketOf(pauseId, asked.id),
        reason: "input_required",
        ...pick(asked, ["message", "responseSchema", "expiresAt"]),
        toolCallId: ifShown(asked.toolCallId),
        metadata: pick(asked, ["kind", "reason", "toolName", "details"]),
      })),
    ];
  }
}
