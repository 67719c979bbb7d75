/**
 * Passes what a client wrote through an agent's `input` hook, however it reached the thread.
 * @module
 */

import { CogitatorError, failure } from "../protocol/error.ts";
import type { Scope } from "../runs/run.ts";
import type { AnyAgent } from "./agent.ts";
import type {
  Input,
  NewMessage,
  StoredMessage,
  Transcript,
} from "./messages.ts";
import { runContext } from "./tool_context.ts";

/** What the hook made of a stored message. Neither field is set if it let that pass. */
type Screening = { content?: Input; withheld?: true };

const WITHHELD = "[This message was withheld.]";

/** Whether an error is a hook's refusal, as opposed to its failure. */
export function isRefusal(error: unknown): boolean {
  return CogitatorError.isCogitatorError(error) &&
    error.code === "CONTENT_REFUSED";
}

/** The error for a hook that gave neither a replacement nor nothing. */
export function badHookResult(agent: AnyAgent, hook: string): CogitatorError {
  return failure(
    "CONFIGURATION_ERROR",
    `Agent "${agent.name}": hooks.${hook} must return a replacement or nothing, and throw to refuse.`,
  );
}

/** Whether there is neither a word nor an attachment in it. */
export function isBlank(input: Input): boolean {
  return typeof input === "string"
    ? !input.trim()
    : input.every((part) => part.type === "text" && !part.text.trim());
}

/** Gives input as the agent's hook leaves it. */
export async function guardInput(
  scope: Scope,
  agent: AnyAgent,
  given: Input,
): Promise<Input> {
  const hook = agent.config.hooks?.input;
  if (!hook) return given;
  const input = await scope.stopper.race(
    hook(given, runContext(scope, agent)),
  ) ?? given;
  if (typeof input !== "string" && !Array.isArray(input)) {
    throw badHookResult(agent, "input");
  }
  if (!isBlank(input)) return input;
  throw failure("CONTENT_REFUSED", "Nothing in the message can be used.");
}

/** The user's message for input that {@link guardInput} has given. */
export function userMessage(agent: AnyAgent, content: Input): NewMessage {
  const passed = agent.config.hooks?.input && agent.name;
  return { role: "user", content, passed };
}

/**
 * The transcript as this agent's model may read it. The hook sees, once each,
 * the messages that were posted or said to another agent. Refusing the question
 * fails the run; an older message is withheld, or it would block the thread.
 */
export async function screenMessages(
  scope: Scope,
  agent: AnyAgent,
  { messages, start }: Transcript,
): Promise<readonly StoredMessage[]> {
  if (!agent.config.hooks?.input) return messages;
  const known = scope.journal.at("screened").at(agent.name);
  const inView = new Set(messages.map(({ id }) => id));
  for (const [id] of known.entries()) if (!inView.has(id)) known.delete(id);

  const screened = [...messages];
  for (const [i, message] of messages.entries()) {
    const { id, role, content: given, passed, posted } = message;
    const fromClient = role === "user" || (role === "assistant" && posted);
    if (!fromClient || passed === agent.name) continue;
    const isQuestion = i === start - 1;
    let screening = known.get<Screening>(id);
    if (!screening || (screening.withheld && isQuestion)) {
      try {
        const content = await guardInput(scope, agent, structuredClone(given));
        const same = JSON.stringify(content) === JSON.stringify(given);
        screening = same ? {} : { content };
      } catch (error) {
        if (isQuestion || !isRefusal(error)) throw error;
        screening = { withheld: true };
      }
      known.set(id, screening);
    }
    const content = screening.withheld ? WITHHELD : screening.content ?? given;
    screened[i] = { ...message, content };
  }
  return screened;
}
