/**
 * What of a swarm's run lies outside its own record: the conversation and the
 * blackboard in its thread, or the note by which its owner finds the blackboard.
 * @module
 */

import type { Input } from "../agents/messages.ts";
import { type Guest, Thread } from "../agents/thread.ts";
import { failure } from "../protocol/error.ts";
import { asJson } from "../protocol/json.ts";
import type { Message } from "../protocol/message.ts";
import type { Journal } from "../runs/journal.ts";
import { pinIfUnsettled } from "../runs/pin.ts";
import type { Run } from "../runs/run.ts";
import type { Runner } from "../runs/runner.ts";
import type { Blackboard } from "./blackboard.ts";
import { boardIn, saveLatest } from "./board_view.ts";

/** How long a thread remembers a run that has ended, which is how long runs are kept by default. */
const GUEST_MS = 7 * 86_400_000;

/** See the module's description. */
export class Home {
  /** The blackboard's branch, of the thread's journal or else of the run's. */
  readonly board: Journal;
  readonly #runner: Runner;
  readonly #run: Run;
  readonly #thread: Thread | undefined;
  /** The run's own blackboard, while its owner is pointed to it. */
  #shown: Blackboard | undefined;

  private constructor(runner: Runner, run: Run, thread: Thread | undefined) {
    this.#runner = runner;
    this.#run = run;
    this.#thread = thread;
    this.board = boardIn(
      thread?.hold.journal ?? run.journal,
      run.plan.target.name,
    );
  }

  /**
   * Takes the lease on the run's thread, if it has one.
   * @throws {CogitatorError} `THREAD_BUSY`; `RUN_NOT_PAUSED` if the thread was deleted between legs.
   */
  static async open(runner: Runner, run: Run): Promise<Home> {
    const { journal, plan: { threadId } } = run;
    if (threadId === undefined) return new Home(runner, run, undefined);
    const key = { kind: "thread", id: threadId } as const;
    // An earlier try also held the thread, and a dead one's leases do not end together.
    const retried = run.hold?.waited || run.options.request?.firstTriedAt;
    const whenBusy = retried ? "enqueue" : "reject";
    const thread = new Thread(await run.holdAlso({ key, whenBusy }));
    const home = new Home(runner, run, thread);
    if (home.#said("user") && !thread.guests.get(run.id)) {
      journal.clear();
      throw failure("RUN_NOT_PAUSED", "The run's thread has been deleted.");
    }
    return home;
  }

  /** What the thread held when the run began. */
  get history(): readonly Message[] {
    return this.#run.journal.get<Message[]>("history") ?? [];
  }

  /** Takes the thread's history, then stores the user's words as `guard` leaves them. */
  async ask(guard: () => Promise<Input>): Promise<void> {
    const [run, thread] = [this.#run, this.#thread];
    if (!thread) return;
    if (this.#said("user")) {
      return this.#sign(run.waits.open().some((wait) => wait.pauseId));
    }
    const content = await guard();
    if (!run.journal.get("history")) {
      await thread.load();
      run.journal.set("history", thread.history());
      await run.flush();
    }
    for (const [id, { at, paused }] of thread.guests.entries<Guest>()) {
      if (paused || at >= Date.now() - GUEST_MS) continue;
      thread.guests.delete(id);
      receiptsIn(thread, id).clear();
    }
    this.#sign(false);
    await this.#say("user", content);
  }

  /** Stores the swarm's answer in the thread. */
  async answer(output: string): Promise<void> {
    if (output && !this.#said("assistant")) {
      await this.#say("assistant", output);
    }
  }

  /**
   * Changes the blackboard or the thread, once for each `key` whatever crashes.
   * The thread and the run are two records, so the change goes to the thread
   * with a receipt, which stands until the run has stored its own.
   */
  async change<T>(key: string, act: () => T): Promise<T> {
    const own = this.#run.journal.at("changed");
    const receipts = this.#receipts() ?? own;
    let done = own.get<{ value: T }>(key) ?? receipts.get<{ value: T }>(key);
    if (!done) receipts.set(key, done = { value: asJson(act()) });
    await this.save();
    own.set(key, done);
    return done.value;
  }

  /** Makes this the run whose blackboard its owner sees. */
  async show(blackboard: Blackboard): Promise<void> {
    const { id: runId, userId, stopper, plan: { target, threadId } } =
      this.#run;
    if (userId === undefined) return;
    // A run that was stopped because its owner is being erased must leave nothing.
    stopper.check();
    const latest = this.#thread ? { threadId } : { runId };
    await saveLatest(this.#runner, target.name, userId, latest);
    if (!this.#thread) this.#shown = blackboard;
  }

  /** Leaves its owner a copy of the blackboard, since the run's record may not last. */
  async handOver(): Promise<void> {
    if (!this.#shown) return;
    const { id, userId, plan: { target } } = this.#run;
    const sections = this.#shown.toJSON();
    await saveLatest(this.#runner, target.name, userId!, { sections }, id);
  }

  /** Makes every change so far visible to the run's owner. */
  async save(): Promise<void> {
    // A failed write has already stopped the run.
    await (this.#thread ?? this.#run).flush();
  }

  /** Ends a leg that finished or paused. */
  async leave(paused: boolean): Promise<void> {
    this.#sign(paused);
    await this.save();
    await this.#run.flush();
    await this.handOver();
    this.#receipts()?.clear();
  }

  /** Tells the thread of a run that is stored, so that deleting the thread erases it. */
  #sign(paused: boolean): void {
    const { id, hold } = this.#run;
    if (!this.#thread || !(paused || hold)) return;
    this.#thread.guests.set(id, { at: Date.now(), paused });
    pinIfUnsettled(this.#thread.hold);
  }

  #said(role: "user" | "assistant"): boolean {
    return !!this.#run.journal.at("changed").get(`said:${role}`);
  }

  async #say(role: "user" | "assistant", content: Input): Promise<void> {
    const thread = this.#thread;
    if (!thread) return;
    await thread.settle();
    await this.change(`said:${role}`, () => thread.append({ role, content }));
  }

  /** A run that is not stored is never tried again after a crash, and needs none. */
  #receipts(): Journal | undefined {
    const { hold, id } = this.#run;
    return hold && this.#thread && receiptsIn(this.#thread, id);
  }
}

function receiptsIn(thread: Thread, runId: string): Journal {
  return thread.hold.journal.at("receipt").at(runId);
}
