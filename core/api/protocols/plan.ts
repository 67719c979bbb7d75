/**
 * Decides what a front end's request asks of its thread. It changes nothing.
 * @module
 */

import { notPaused } from "../../agents/answers.ts";
import { type CogitatorError, failure } from "../../protocol/error.ts";
import { generateId } from "../../protocol/id.ts";
import type { Answers } from "../../protocol/run.ts";
import { isTooLate, type Wait } from "../../runs/waits.ts";
import { ANSWER_FIELDS, object } from "../schemas.ts";
import { invalid, validate } from "../validate.ts";
import { shortHash, ticketOf, waitIdOf } from "./ids.ts";
import { isEdit, lastShown, type Recent, requestIdOf } from "./recent.ts";
import type { SentAnswer, SentMessage, Submission } from "./submission.ts";

/** What to do. Two requests that would do the same have the same `requestId`, so the second repeats nothing. */
export type Plan =
  /** Store the message, in place of `from` if it is an edit, and answer it. */
  | { does: "send"; requestId: string; from?: string }
  /** Answer again from a stored message. */
  | { does: "regenerate"; requestId: string; from: string }
  /** Wait for an earlier request, and finish whatever it left undone. */
  | { does: "join"; requestId: string; from: string }
  /** Answer the pause. */
  | { does: "resume"; requestId: string; answers: Answers }
  /** End the paused run. */
  | { does: "cancel" }
  /** Send what is stored, of a run that has ended, paused or been cancelled. */
  | { does: "replay"; cancelled?: true };

const ANSWERS = object({}, ANSWER_FIELDS);

/** The refusal of a request that another has overtaken. */
export function movedOn(): CogitatorError {
  return failure(
    "THREAD_BUSY",
    "The conversation has moved on since this message. Load it again, or send a new message.",
  );
}

/** @param agent The name that the agent is served under. */
export function planFor(sent: Submission, recent: Recent, agent: string): Plan {
  const { message, answers, shown } = sent;
  const { match, question, waits } = recent;
  const bare = shown.calls.size === 0 && !shown.text;
  const edited = bare && !!match && isEdit(message!, match);
  const isNew = edited || (bare && !!message && !match);
  const open = openAnswers(answers, recent);

  if (answers.length && !isNew) {
    if (open.size) return answering(open);
    const spent = answers.map(({ ticket }) => waitIdOf(ticket))
      .some((id) => waits.past(id) || waits.get(id)?.answer);
    const current = (match && match === question) ||
      lastShown(recent, shown) >= 0;
    if (spent && current) return goingOn(recent, agent);
    throw notPaused("None of these answers is for the pause that waits now.");
  }
  if (!message) throw invalid("messages must have a user message.");
  if ([...open.values()].some(({ cancelled }) => !cancelled)) {
    throw invalid(
      "A new message would decline what this request also answers. Send the answers first.",
    );
  }
  if (match && !edited) return repeating(sent, message, recent, agent);
  const requestId = requestIdOf(message, sent.attempt);
  return { does: "send", requestId, from: match?.id };
}

/** The answers whose tickets were issued for something that still waits. */
function openAnswers(
  answers: SentAnswer[],
  { waits }: Recent,
): Map<Wait, SentAnswer> {
  const byTicket = new Map(answers.map((answer) => [answer.ticket, answer]));
  const open = new Map<Wait, SentAnswer>();
  for (const wait of waits.shown()) {
    const answer = byTicket.get(ticketOf(waits.pauses.id, wait.id)) ??
      byTicket.get(ticketOf(wait.pauseId, wait.id));
    if (answer) open.set(wait, answer);
  }
  return open;
}

function answering(open: Map<Wait, SentAnswer>): Plan {
  const decisions: [string, unknown][] = [];
  const responses: [string, unknown][] = [];
  for (const [{ id, question }, { value, decision, cancelled }] of open) {
    if (!question) {
      decisions.push([id, cancelled ? { approved: false } : decision ?? {}]);
    } else if (!cancelled) responses.push([id, value]);
    // A tool can go on from a question that expired, but not from one that is open.
    else if (!isTooLate(question)) {
      return { does: "cancel" };
    }
  }
  const answers = { decisions: Object.fromEntries(decisions) };
  validate(ANSWERS, answers);
  return {
    does: "resume",
    requestId: shortHash([...open.values()]),
    answers: {
      ...answers as Answers,
      responses: Object.fromEntries(responses),
    },
  };
}

/** Plans for a message that the thread has, word for word. */
function repeating(
  { wants, attempt, shown }: Submission,
  message: SentMessage,
  recent: Recent,
  agent: string,
): Plan {
  const { match, question, latest, reply } = recent;
  const requestId = requestIdOf(message, attempt ?? generateId());
  const retried = wants === "stored" || shown.calls.size > 0 || !!shown.text ||
    requestId === match!.request || requestId === latest?.request;
  if (match !== question) {
    if (retried) throw movedOn();
    return { does: "regenerate", requestId, from: match!.id };
  }
  // A front end's "try again" after a failure is its regenerate.
  const unfinished = latest && latest.result?.status !== "completed";
  if (retried || unfinished) return goingOn(recent, agent);

  const keepsCalls = wants === "either" ||
    reply.some(({ call }) => call?.effect);
  const results = reply.map(({ role }) => role).lastIndexOf("tool");
  const from = keepsCalls && results >= 0 ? reply[results + 1] : match;
  return from
    ? { does: "regenerate", requestId, from: from.id }
    : goingOn(recent, agent);
}

/** Plans to bring the thread's last exchange to its end, and the client up to date. */
function goingOn(
  { latest, busy, question, reply, waits }: Recent,
  agent: string,
): Plan {
  if (latest?.request && latest.target.name === agent) {
    return { does: "join", requestId: latest.request, from: question!.id };
  }
  // What happened last was not a request of ours, but a cancel or an approver's decision.
  if (busy) throw failure("THREAD_BUSY", "The reply is still being written.");
  const last = reply.at(-1);
  const answered = last?.role === "assistant" && !last.toolCalls &&
    !last.metadata?.interrupted;
  if (answered || waits.blocking().length > 0) {
    return { does: "replay" };
  }
  if (!latest) return { does: "replay", cancelled: true };
  throw failure(
    "RUN_ABORTED",
    "The reply was not finished, and cannot be taken up from here. Send a new message.",
  );
}
