/**
 * Lines from the person at the keyboard, or from a pipe.
 * @module
 */

import process from "node:process";
import { createInterface, type Interface } from "node:readline";
import { oneLine, print } from "./terminal.ts";

/** Reads standard input a line at a time, and hears Ctrl-C. */
export class Keyboard {
  /** Whether a person is typing. */
  readonly interactive: boolean = !!process.stdin.isTTY;
  /** Whether there will be no more lines than those already read. */
  ended = false;

  readonly #reader: Interface;
  readonly #echoes = this.interactive && !!process.stdout.isTTY;
  readonly #lines: string[] = [];
  #wake: (() => void) | undefined;

  /** Starts reading. */
  constructor(onInterrupt: () => void) {
    this.#reader = createInterface({
      input: process.stdin,
      output: this.#echoes ? process.stdout : undefined,
      crlfDelay: Infinity,
    });
    this.#reader.on("line", (line) => {
      this.#lines.push(line);
      this.#wake?.();
    }).on("close", () => {
      this.ended = true;
      this.#wake?.();
    }).on("SIGINT", onInterrupt);
    process.on("SIGINT", onInterrupt);
  }

  /** Forgets what was typed ahead, so that it cannot answer a question that was not yet shown. */
  discard(): void {
    if (!this.interactive) return;
    this.#lines.length = 0;
    if (this.ended || !this.#reader.line) return;
    this.#reader.write(null, { ctrl: true, name: "e" });
    this.#reader.write(null, { ctrl: true, name: "u" });
  }

  /**
   * Gives the next line, trimmed, or `undefined` at the end of the input.
   * @throws The reason of `signal`.
   */
  async ask(prompt: string, signal: AbortSignal): Promise<string | undefined> {
    const shown = `${oneLine(prompt)} `;
    const live = this.#echoes && !this.ended && this.#lines.length === 0;
    if (live) {
      this.#reader.setPrompt(shown);
      this.#reader.prompt(true);
    } else print(shown);
    const wake = (): void => this.#wake?.();
    signal.addEventListener("abort", wake);
    while (!this.#lines.length && !this.ended && !signal.aborted) {
      await new Promise<void>((resolve) => this.#wake = resolve);
    }
    signal.removeEventListener("abort", wake);
    const line = signal.aborted ? undefined : this.#lines.shift()?.trim();
    // Editing keys redraw the prompt, which must not come back in the middle of an answer.
    this.#reader.setPrompt("");
    if (!live || line === undefined) print(`${line ?? ""}\n`);
    signal.throwIfAborted();
    return line;
  }

  /** Gives the terminal back as it was. */
  close(): void {
    this.#reader.close();
  }
}
