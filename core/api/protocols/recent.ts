/**
 * The end of a thread, and what of it a client has missed.
 * @module
 */

import {
  type LoggedMessage,
  parseMessage,
  type ThreadRun,
} from "../../agents/thread.ts";
import { loadTurn, resultOf } from "../../agents/turn.ts";
import type { ToolResult } from "../../protocol/message.ts";
import type { RunEvent } from "../../protocol/run.ts";
import { journalOf } from "../../runs/record.ts";
import { readOwned } from "../../runs/store_errors.ts";
import { Waits } from "../../runs/waits.ts";
import type { RecordHead } from "../../store/store.ts";
import type { Call } from "../operation.ts";
import { shortHash } from "./ids.ts";
import type { SentMessage, Shown, Submission } from "./submission.ts";

/** A thread's last exchange, as it was when read. */
export interface Recent {
  /** A run has the thread. */
  busy: boolean;
  /** Its latest run, if that is still on record. */
  latest?: ThreadRun;
  /** Its approvals and questions. */
  waits: Waits;
  /** Its newest user message. */
  question?: LoggedMessage;
  /** The messages after that one. */
  reply: LoggedMessage[];
  /** Results that are not in `reply` yet, because their turn is open. */
  early: ToolResult[];
  /** The stored message that the client's is, or is an edit of. */
  match?: LoggedMessage;
  /** If the whole thread was searched in vain, its head at the time. */
  searched?: RecordHead;
}

const FIRST_PAGE = 16;
const LATER_PAGE = 200;

/**
 * The id of the request that brings a message. It is stored with the message,
 * which is how a later request finds that and sees whether its words changed.
 */
export function requestIdOf(
  { id, input }: SentMessage,
  attempt: string = "",
): string {
  return [id, input, attempt].map(shortHash).join(".");
}

/** Whether `sent` says something else than the stored message that it matches. */
export function isEdit(sent: SentMessage, stored: LoggedMessage): boolean {
  // A chat that was loaded from the thread has our ids, and the words as stored.
  const words = stored.id === sent.id
    ? shortHash(stored.content)
    : stored.request?.split(".")[1];
  return words !== shortHash(sent.input) || !isNamed(sent.id)(stored);
}

/** Tests whether a stored message is the one that a client knows by `id`. */
export function isNamed(
  id: string | undefined,
): (stored: LoggedMessage) => boolean {
  const prefix = id && `${shortHash(id)}.`;
  return (stored) =>
    !!prefix && (stored.id === id || !!stored.request?.startsWith(prefix));
}

/**
 * Reads the caller's thread backwards, only as far as the client's message can be.
 * @param searched From an earlier reading for the same message.
 */
export async function readRecent(
  { api: { runtime: { store } }, caller: { userId } }: Call,
  { threadId: id, message }: Pick<Submission, "threadId" | "message">,
  searched?: RecordHead,
): Promise<Recent> {
  const read = (limit: number, before?: number): ReturnType<typeof readOwned> =>
    readOwned(store, { kind: "thread", id }, userId, {
      log: { limit, before, newest: true },
      journal: before === undefined,
    });
  const record = await read(FIRST_PAGE);
  const journal = journalOf(record);
  const waits = new Waits(journal);
  const recent: Recent = {
    busy: !!record?.head.leased,
    latest: journal.get<ThreadRun>("run"),
    waits,
    reply: [],
    early: loadTurn({ journal, run: { waits, journal } })
      ?.filter(({ status }) => status === "done").map(resultOf) ?? [],
  };
  const names = [message?.id, message?.replaces].map(isNamed);
  const isParent = isNamed(message?.follows);
  const floor = searched?.createdAt === record?.head.createdAt
    ? searched?.lastSeq ?? 0
    : 0;
  // A message sent alone may be anywhere, and parsing every other would be most of the turn.
  const marks = [message?.id, message?.replaces, message?.follows]
    .flatMap((id) => id ? [shortHash(id), JSON.stringify(id)] : []);
  let page = record?.log ?? [];
  for (let limit = FIRST_PAGE; page.length; limit = LATER_PAGE) {
    for (let i = page.length - 1; i >= 0; i--) {
      if (recent.question) {
        if (page[i].seq <= floor) return recent;
        if (!marks.some((mark) => page[i].value.includes(mark))) continue;
      }
      const stored = parseMessage(page[i]);
      if (stored.role !== "user") {
        if (!recent.question) recent.reply.unshift(stored);
        continue;
      }
      recent.question ??= stored;
      if (names.some((matches) => matches(stored))) recent.match = stored;
      if (!message || recent.match || isParent(stored)) return recent;
    }
    if (page.length < limit) break;
    page = (await read(LATER_PAGE, page[0].seq))?.log ?? [];
  }
  return { ...recent, searched: record?.head };
}

/** The index in `reply` of the last message whose tool calls the client has, or -1. */
export function lastShown({ reply }: Recent, { calls }: Shown): number {
  return reply.map(({ toolCalls }) =>
    !!toolCalls?.some(({ id }) => calls.has(id))
  ).lastIndexOf(true);
}

/**
 * The stored reply as the events that the client lacks.
 * @param until The id of a message that is about to be written again.
 */
export function missedEvents(
  recent: Recent,
  shown: Shown,
  until?: string,
): RunEvent[] {
  const events: RunEvent[] = [];
  const addResults = (results: ToolResult[] = []): void => {
    for (const toolResult of results) {
      if (shown.calls.get(toolResult.toolCallId)) continue;
      events.push({ type: "tool-result", toolResult });
    }
  };
  const from = lastShown(recent, shown);
  let had = shown.text;
  for (const [i, stored] of recent.reply.entries()) {
    if (stored.id === until) break;
    // A run that goes on replaces a reply that was cut off.
    if (i < from || stored.metadata?.interrupted) continue;
    if (stored.role === "assistant" && i > from) {
      const text = stored.content as string;
      const begun = had && text.startsWith(had);
      const reasoningDelta = stored.reasoning?.map(({ text }) => text).join("");
      if (!begun) events.push({ type: "step-start" });
      if (!begun && reasoningDelta) {
        events.push({ type: "reasoning-delta", reasoningDelta });
      }
      const textDelta = begun ? text.slice(had.length) : text;
      events.push({ type: "text-delta", textDelta });
      had = "";
    }
    for (const toolCall of stored.toolCalls ?? []) {
      events.push({ type: "tool-call", toolCall });
    }
    addResults(stored.toolResults);
  }
  addResults(recent.early);
  return events;
}
