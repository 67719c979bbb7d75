/**
 * What the streams of chat front ends share.
 * @module
 */

import type {
  MediaPart,
  ToolCall,
  ToolResult,
} from "../../protocol/message.ts";
import type { RunEvent } from "../../protocol/run.ts";
import type { Refusal } from "../errors.ts";
import type { Frames, StreamEncoder } from "../operation.ts";
import { PartWriter } from "../part_writer.ts";
import type { Conclusion, Shown } from "./submission.ts";

/** Tells a client of each tool call and result once. */
export abstract class ChatEncoder extends PartWriter
  implements StreamEncoder<Conclusion> {
  /** By id, whether each call that the client has also has its result. */
  protected readonly calls: Map<string, boolean>;

  /** How many of the reply's pictures and files the client has. */
  readonly #files: number;
  #begun = false;

  /** Writes to `frames`, for a client that has `shown`. */
  constructor(frames: Frames, shown: Shown) {
    super(frames);
    this.calls = new Map(shown.calls);
    this.#files = shown.files ?? 0;
  }

  /** Ends the stream with the protocol's error. */
  abstract fail(refusal: Refusal): void;
  /** Sends the first frame. */
  protected abstract begin(): void;
  /** Marks a new model call. */
  protected abstract step(): void;
  /** Sends a call that is new to the client. */
  protected abstract call(call: ToolCall): void;
  /** Sends the result of a call that the client has. */
  protected abstract result(result: ToolResult): void;
  /** Sends a picture or a file that the model made. */
  protected abstract file(part: MediaPart): void;
  /** Sends what the run waits for, and the last frame. */
  protected abstract end(conclusion: Conclusion): void;

  /** Encodes an event of the run. */
  event(event: RunEvent): void {
    switch (event.type) {
      case "text-delta":
        return this.delta("text", event.textDelta);
      case "reasoning-delta":
        return this.delta("reasoning", event.reasoningDelta);
      case "start":
        if (this.#begun) return;
        this.#begun = true;
        return this.begin();
      case "step-start":
        this.closePart();
        return this.step();
      case "tool-call":
        if (this.calls.has(event.toolCall.id)) return;
        this.calls.set(event.toolCall.id, false);
        return this.call(event.toolCall);
      case "tool-result":
        if (this.calls.get(event.toolResult.toolCallId) !== false) return;
        this.calls.set(event.toolResult.toolCallId, true);
        return this.result(event.toolResult);
    }
  }

  /** Sends a reply that no run has streamed, then ends the stream. */
  finish(conclusion: Conclusion): void {
    if (!this.#begun) {
      this.begin();
      for (const event of conclusion.events ?? []) this.event(event);
    }
    const { status, media = [] } = conclusion;
    // A paused run's are sent when it completes, with the rest.
    if (status !== "paused") {
      for (const part of media.slice(this.#files)) this.file(part);
    }
    this.end(conclusion);
  }
}
