/**
 * From the ids that a front end makes up to ours, and back.
 * @module
 */

import type { Call } from "../operation.ts";
import { invalid } from "../validate.ts";

export { chatThreadId, shortHash } from "../../runs/chat_thread.ts";

const MIN_ANONYMOUS_LENGTH = 16;

/** Refuses an id like `default` from anonymous callers, who would all be in one conversation. */
export function checkChatId({ caller }: Call, id: string, field: string): void {
  if (caller.userId || id.length >= MIN_ANONYMOUS_LENGTH) return;
  throw invalid(
    `An anonymous caller's ${field} must be random, and at least ${MIN_ANONYMOUS_LENGTH} characters long.`,
  );
}

/** Names one approval or question of one pause. Neither protocol has a field for the pause. */
export function ticketOf(pauseId: string | undefined, waitId: string): string {
  return `${pauseId}:${waitId}`;
}

/** The id of the approval or question that a ticket names. */
export function waitIdOf(ticket: string): string {
  return ticket.slice(ticket.indexOf(":") + 1);
}
