/**
 * Groups a run's deltas into parts, for the protocols that open and close them.
 * @module
 */

import { generateId } from "../protocol/id.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { Frames } from "./operation.ts";

/** The two kinds of streamed text. */
export type PartKind = "text" | "reasoning";

/** The frames of one run of text. */
export interface PartFrames {
  /** Sent before its first delta. */
  open: JsonObject[];
  /** Each delta's frame, without the field `delta`. */
  delta: JsonObject;
  /** Sent after its last delta. */
  close: JsonObject[];
}

/** Keeps one part open at a time, and closes it before any other frame. */
export abstract class PartWriter {
  readonly #frames: Frames;
  #part: PartKind | undefined;
  #closing: JsonObject[] | undefined;
  /** All of a delta's frame that comes before its text. */
  #deltaPrefix = "";

  /** Writes to `frames`. */
  constructor(frames: Frames) {
    this.#frames = frames;
  }

  /** Gives the frames of a new part. Ours and the AI SDK's are the same. */
  protected part(kind: PartKind, id: string): PartFrames {
    return {
      open: [{ type: `${kind}-start`, id }],
      delta: { type: `${kind}-delta`, id },
      close: [{ type: `${kind}-end`, id }],
    };
  }

  /** Sends a frame, after closing any open part. */
  protected send(frame: object | "[DONE]"): void {
    this.closePart();
    this.#frames.add(frame === "[DONE]" ? frame : JSON.stringify(frame));
  }

  /** Adds to the open part of this kind, or to a new one. */
  protected delta(kind: PartKind, text: string): void {
    if (!text) return;
    if (this.#part !== kind) this.#openPart(kind);
    this.#frames.add(this.#deltaPrefix + JSON.stringify(text) + "}");
  }

  /** Ends the open part, if there is one. */
  protected closePart(): void {
    if (!this.#part) return;
    this.#part = undefined;
    for (const frame of this.#closing!) this.send(frame);
  }

  #openPart(kind: PartKind): void {
    const id = generateId(kind === "text" ? "txt" : "rsn");
    const { open, delta, close } = this.part(kind, id);
    for (const frame of open) this.send(frame);
    this.#part = kind;
    this.#closing = close;
    this.#deltaPrefix = JSON.stringify(delta).slice(0, -1) + ',"delta":';
  }
}
