/**
 * The server's own account of the mix, in memory that is set aside beforehand.
 * @module
 */

import assert from "node:assert/strict";
import type { Cogitator } from "@cognikit/core";
import { ANSWER, planned } from "./plan.ts";

/** Room for a run's ending, its resume's, and one too many. */
const SLOTS = 3;

/** How each run ended, and how often its payment was made. */
export class Ledger {
  readonly #names = [""];
  readonly #endings: Uint8Array;
  readonly #payments: Uint8Array;

  constructor(runs: number) {
    this.#endings = new Uint8Array(runs * SLOTS);
    this.#payments = new Uint8Array(runs);
  }

  /** Notes an ending. A thread's id is its run's number. */
  end(threadId: string | undefined, ending: string): void {
    if (!this.#names.includes(ending)) this.#names.push(ending);
    const slots = this.#slots(Number(threadId));
    slots[slots.indexOf(0)] = this.#names.indexOf(ending);
  }

  /** Notes that the tool which needs approval has run. */
  pay(threadId: string | undefined): void {
    this.#payments[Number(threadId)]++;
  }

  /** Throws unless run `n` ended as planned, once, and its thread shows it. */
  async check(n: number, { threads }: Cogitator): Promise<void> {
    const run = planned(n);
    const endings = [...this.#slots(n)].filter(Boolean)
      .map((index) => this.#names[index]);
    assert.deepEqual(endings, run.endings);
    assert.equal(this.#payments[n], run.approved ? 1 : 0, "payments");

    // A run that is stopped before it holds its thread has acknowledged nothing.
    const heard = run.leave !== "early" && run.wire !== "json";
    const mayBeUnborn = run.deadline === "run" || run.leave && !heard;
    const { messages, pendingApprovals } = await threads.get(run.threadId, {});
    if (mayBeUnborn && !messages.length) return;
    assert.equal(messages[0]?.content, run.input);
    const last = messages.at(-1)!.content;
    if (endings.at(-1) === "completed") assert.equal(last, ANSWER.text);
    if (run.leave && heard) assert.equal(last, ANSWER.half);
    if (run.toolSays) {
      assert.match(JSON.stringify(messages[2]), new RegExp(run.toolSays));
    }
    const waits = endings.at(-1) === "paused" ? 1 : 0;
    assert.equal(pendingApprovals?.length ?? 0, waits, "pending approvals");
  }

  #slots(n: number): Uint8Array {
    return this.#endings.subarray(n * SLOTS, (n + 1) * SLOTS);
  }
}
