/**
 * A thread, as the holder of its lease sees it.
 * @module
 */

import type { ErrorCode } from "../protocol/error.ts";
import { getTextContent, type Message } from "../protocol/message.ts";
import type { Hold } from "../runs/hold.ts";
import type { Journal } from "../runs/journal.ts";
import type { RunOptions } from "../runs/options.ts";
import { Waits } from "../runs/waits.ts";
import type { LogEntry, LogRange } from "../store/store.ts";
import type { AgentResult } from "./answer.ts";
import type { Ledger } from "./call_state.ts";
import {
  type NewMessage,
  type StoredMessage,
  toStored,
  type Transcript,
} from "./messages.ts";
import type { Briefing } from "./prompt.ts";
import { closeTurn, type Deferral } from "./turn.ts";
import {
  countTokens,
  DEFAULT_WINDOW,
  halfWindowStart,
  type WindowLimits,
  windowStart,
} from "./window.ts";

/** A stored message and its place in the log. */
export type LoggedMessage = StoredMessage & { seq: number };

/** A thread's latest run, kept until it has completed or another begins. */
export interface ThreadRun extends Deferral {
  /** The caller's settings, which hold for its later legs too. */
  briefing: Briefing;
  /** The `seq` of its first message, which a rollback hides with the rest. */
  from: number;
  /** The `seq` of the first message that it produced itself. */
  ownFrom: number;
  /** It went on from a pause or a decision, so a rollback must not hide it. */
  resumed?: true;
  /** The repeatable request that its latest leg serves. */
  request?: string;
  /** How that leg ended, for a repeat of the request. */
  result?: AgentResult;
  /** Why that leg failed. */
  failed?: ErrorCode;
}

/** One of {@link Thread.guests}. */
export interface Guest {
  /** When it last used the thread, in epoch milliseconds. */
  at: number;
  /** It was left waiting for an answer. */
  paused?: boolean;
}

/** Where the model's view of the thread begins. It moves in steps, so that prompt caches hit. */
interface Window {
  from: number;
  /** Operator instructions from before there, which go on applying. */
  system: LoggedMessage[];
}

const MAX_KEPT_SYSTEM_MESSAGES = 20;
const SCAN_PAGE = 200;
/** Clocks of different machines may disagree by this much. */
const CLOCK_SKEW_MS = 60_000;

/** Reads a log entry. */
export function parseMessage({ seq, value }: LogEntry): LoggedMessage {
  const message = JSON.parse(value);
  message.seq = seq;
  return message;
}

/** Yields a thread's messages from before a `seq`, newest first, reading a page at a time. */
export async function* readBackwards(
  read: (range: LogRange) => Promise<LogEntry[]>,
  before?: number,
): AsyncGenerator<LoggedMessage> {
  while (true) {
    const page = await read({ before, limit: SCAN_PAGE, newest: true });
    yield* page.map(parseMessage).reverse();
    if (page.length < SCAN_PAGE) return;
    before = page[0].seq;
  }
}

/** A held thread. It is also the {@link Transcript} of the run that holds it. */
export class Thread implements Transcript, Ledger {
  /** The window, then the run's own messages. Filled by {@link Thread.load}. */
  messages: LoggedMessage[] = [];
  /** The index of the run's first own message. */
  start = 0;
  /** The root of its journal. */
  readonly journal: Journal;
  /** Leads to its waits and its journal. */
  readonly run: Ledger["run"];
  /** Its lease. */
  readonly hold: Hold;
  /** The id for the next assistant message, which a stream has announced. */
  announcedId: string | undefined;

  /** Views a held record as a thread. */
  constructor(hold: Hold) {
    this.hold = hold;
    this.journal = hold.journal;
    this.run = { waits: new Waits(hold.journal), journal: hold.journal };
  }

  /** By id, the stored runs that used it but whose journals are elsewhere, such as a swarm's. */
  get guests(): Journal {
    return this.journal.at("guest");
  }

  /** The latest run, unless it completed and nobody will ask for it again. */
  get latest(): ThreadRun | undefined {
    return this.journal.get<ThreadRun>("run");
  }

  set latest(run: ThreadRun | undefined) {
    this.journal.set("run", run);
  }

  /** Gives every call of an open turn its result, so that the history is valid. */
  async closeTurn(why: string): Promise<void> {
    const { latest } = this;
    if (!latest) return;
    const { target, scope } = latest;
    await closeTurn(this, this, { why, origin: { target, scope } });
  }

  /** Ends whatever an earlier run left: a pause, or the remains of a crash. */
  async settle(why: string = "the conversation moved on"): Promise<void> {
    if (!this.latest) return;
    await this.closeTurn(why);
    this.forgetRun();
  }

  /** Drops the latest run's records. Its turn must be closed. */
  forgetRun(): void {
    for (const key of ["run", "progress", "carried"]) this.journal.delete(key);
  }

  /**
   * Reads the past that a new run sees, moving the window on if it is full.
   * @param before The `seq` at which the run's message branches off.
   */
  async load(
    limits: WindowLimits = DEFAULT_WINDOW,
    before?: number,
  ): Promise<void> {
    const { maxMessages, maxTokens } = limits;
    if (before) this.#reopenWindow(before);
    await this.#read(
      maxMessages === Infinity ? undefined : maxMessages + 1,
      before,
    );
    const past = this.messages;
    if (past.length > maxMessages || countTokens(past) > maxTokens) {
      this.#drop(windowStart(past, {
        maxMessages: Math.ceil(maxMessages * 0.75),
        maxTokens: maxTokens * 0.75,
      }));
    }
    this.#restoreSystem();
    this.start = this.messages.length;
  }

  /** Reads what the latest run saw and produced, to go on with it. */
  async reload(): Promise<void> {
    await this.#read(undefined);
    this.#restoreSystem();
    const own = this.messages.findIndex(({ seq }) =>
      seq >= this.latest!.ownFrom
    );
    this.start = own === -1 ? this.messages.length : own;
  }

  /** The loaded conversation in words alone, for agents that do not share its tools. */
  history(): Message[] {
    return this.messages.flatMap(({ role, content }) => {
      const text = getTextContent({ content: content as Message["content"] });
      return text ? [{ role, content: text }] : [];
    });
  }

  /** Adds a message. It is stored with the next flush. */
  append(message: NewMessage): void {
    if (message.role === "assistant" && this.announcedId) {
      message = { ...message, id: this.announcedId };
      this.announcedId = undefined;
    }
    const stored = toStored(message) as LoggedMessage;
    const latest = message.role === "tool" ? this.latest : undefined;
    if (latest?.resumed && latest.request) stored.resumedBy = latest.request;
    stored.seq = this.hold.append(JSON.stringify(stored));
    this.messages.push(stored);
    const { role, content } = message;
    if (role === "system") this.journal.set("instructed", true);
    if (role === "user" && !this.hold.summary.title) {
      const text = typeof content === "string"
        ? content
        : content.find((part) => part.type === "text")?.text ?? "";
      const title = /^.{0,80}/su.exec(text.trim())![0];
      this.hold.describe({ title, titleSeq: stored.seq });
    }
  }

  /** Stores what has been appended. */
  flush(): Promise<void> {
    return this.hold.flush();
  }

  /** Hides the messages from `seq` on. Load the thread afterwards. */
  hideFrom(seq: number): void {
    this.hold.truncate(seq);
    if (seq <= (this.hold.summary.titleSeq as number)) {
      this.hold.describe({ title: undefined, titleSeq: undefined });
    }
    this.#reopenWindow(seq);
  }

  /** Lets the model see what comes before `seq`, if the window has passed that. */
  #reopenWindow(seq: number): void {
    const window = this.journal.get<Window>("window");
    // Its instructions go too: the next read finds those that still apply.
    if (window && window.from >= seq - 1) this.journal.delete("window");
  }

  /** Moves the window past about half of the earlier messages, keeping the question. */
  shrink(): boolean {
    const kept = this.journal.get<Window>("window")?.from ?? 0;
    const first = this.messages.findIndex(({ seq }) => seq >= kept);
    const asked = this.messages.slice(0, this.start).map(({ role }) => role)
      .lastIndexOf("user");
    if (asked <= first) return false;
    const own = this.messages.length - this.start;
    this.messages.splice(0, first);
    this.#drop(halfWindowStart(this.messages.slice(0, asked - first)));
    this.#restoreSystem();
    this.start = this.messages.length - own;
    return true;
  }

  /** Yields every message, newest first. */
  backwards(): AsyncGenerator<LoggedMessage> {
    return readBackwards((range) => this.hold.readLog(range));
  }

  /** The message that an earlier try of a request stored, if there was one. */
  async broughtBy(
    { id, firstTriedAt }: NonNullable<RunOptions["request"]>,
  ): Promise<LoggedMessage | undefined> {
    if (firstTriedAt === undefined) return undefined;
    for await (const message of this.backwards()) {
      if (message.createdAt < firstTriedAt - CLOCK_SKEW_MS) break;
      if (message.request === id || message.resumedBy === id) return message;
    }
  }

  /**
   * Reads the newest `limit` messages of the window, passing over other
   * branches. Of the window's older ones, it keeps the operator's instructions.
   */
  async #read(limit: number | undefined, before?: number): Promise<void> {
    const from = this.journal.get<Window>("window")?.from ?? 0;
    const after = Math.max(from - 1, 0);
    const found: LoggedMessage[] = [];
    const rules = this.journal.get("instructed") ? MAX_KEPT_SYSTEM_MESSAGES : 0;
    const most = (limit ?? Infinity) + rules;
    let end = before ?? Infinity;
    for (let more = true; more; before = end) {
      const range = { after, before, limit, newest: true };
      const log = await this.hold.readLog(range);
      const full = log.length === limit;
      // Taken off the list, so that a page is not held both raw and parsed.
      for (let entry; (entry = log.pop());) {
        if (entry.seq >= end || found.length === most) continue;
        const message = parseMessage(entry);
        if (found.length < most - rules || message.role === "system") {
          found.push(message);
        }
        end = message.branchesAt ?? message.seq;
      }
      more = full && found.length < most;
    }
    this.messages = found.reverse();
  }

  #drop(count: number): void {
    const dropped = this.messages.splice(0, count);
    const system = this.journal.get<Window>("window")?.system ?? [];
    const last = system.at(-1)?.seq ?? 0;
    this.journal.set("window", {
      from: this.messages[0]?.seq ?? this.hold.lastSeq + 1,
      system: system
        .concat(
          dropped.filter(({ role, seq }) => role === "system" && seq > last),
        )
        .slice(-MAX_KEPT_SYSTEM_MESSAGES),
    });
  }

  #restoreSystem(): void {
    const first = this.messages[0]?.seq ?? Infinity;
    const system = this.journal.get<Window>("window")?.system ?? [];
    this.messages.unshift(...system.filter(({ seq }) => seq < first));
  }
}
