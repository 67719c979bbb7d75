/**
 * Checks images and files before they are stored, and readies them for a model.
 * @module
 */

import { CogitatorError, failure } from "../protocol/error.ts";
import { isObject } from "../protocol/json.ts";
import type { ContentPart, MediaPart } from "../protocol/message.ts";
import { encodeRequest } from "../providers/encode_request.ts";
import type { Scope } from "../runs/run.ts";
import type { AnyAgent } from "./agent.ts";
import type { AgentHost, ModelEndpoint } from "./host.ts";
import { guardInput, isBlank } from "./input_guard.ts";
import {
  type FileReference,
  hasAttachments,
  type Input,
  type InputPart,
  lengthOf,
  type Transcript,
} from "./messages.ts";
import type { Setup } from "./setup.ts";
import { runContext } from "./tool_context.ts";

type Attachment = MediaPart | FileReference;

// A run reads its own copies of messages, so no entry serves two runs.
const resolved = new WeakMap<Attachment, MediaPart | string>();

// A reference costs its sender a few bytes, and us the whole file.
const loaded = new WeakMap<Scope, { files: number; bytes: number }>();
const MAX_FILES = 500;
/** In multiples of `maxAttachmentBytes`. */
const MAX_LOADED = 5;
/** Characters of attachments in one request. Anthropic and some gateways refuse a body over 32 MB. */
const MAX_SENT = 30_000_000;

/**
 * Takes a user's input into a run: applies the `input` hook, and refuses what
 * the model could not take, which would fail every later turn of the thread.
 */
export async function admitInput(
  host: AgentHost,
  scope: Scope,
  { agent, models }: Setup,
  given: Input,
): Promise<Input> {
  checkInput(given);
  const input = await guardInput(scope, agent, given);
  if (typeof input === "string") return input;
  const parts = input.map((part) => ({ ...part }));
  for (const [i, part] of parts.entries()) {
    if (part.type === "text") continue;
    const ready = await prepare(host, scope, agent, models[0], part);
    if (typeof ready === "string") {
      throw failure("INVALID_INPUT", `input[${i}] cannot be used: ${ready}`);
    }
  }
  return parts;
}

/** Refuses input that is blank or is neither text nor parts. */
export function checkInput(input: unknown): void {
  const parts = Array.isArray(input) ? input : [{ type: "text", text: input }];
  const wellFormed = parts.every((part) =>
    isObject(part) &&
    (part.type === "text"
      ? typeof part.text === "string"
      : part.type === "image" || part.type === "file")
  );
  if (wellFormed && !isBlank(parts)) return;
  throw failure(
    "INVALID_INPUT",
    "input must be text that is not blank, or a list of text, image and file parts.",
  );
}

/** Gives a stored attachment as this model takes it, or a note in its place. */
export async function forModel(
  host: AgentHost,
  scope: Scope,
  agent: AnyAgent,
  model: ModelEndpoint,
  part: Attachment,
): Promise<ContentPart> {
  const ready = await prepare(host, scope, agent, model, part).catch(
    (error) => {
      // A file that has gone since it was taken must not fail every later turn.
      scope.stopper.check();
      const { id: runId, settings: { logger } } = scope.run;
      logger.error("resolveFile failed", { runId, error });
      resolved.set(part, "");
      return "";
    },
  );
  return typeof ready === "string" ? omitted(part) : ready;
}

/** Empties the parts that take a list past `maxBytes`, so that they read as not available. */
export function withinLimit(parts: MediaPart[], maxBytes: number): MediaPart[] {
  return parts.map((part) => {
    const { data: _data, url: _url, ...empty } = part;
    const bytes = sizeOf(part);
    if (bytes > maxBytes) return empty;
    maxBytes -= bytes;
    return part;
  });
}

/**
 * Adds to `plain` the older messages whose attachments a request has no room
 * for. Those of the question, and those that the model has yet to see, stay.
 */
export function makeRoom(
  { messages, start }: Transcript,
  plain: Set<string>,
): void {
  const lengthAt = (i: number): number => {
    const message = messages[i];
    if (!message || !hasAttachments(message) || plain.has(message.id)) return 0;
    return (message.media ?? message.content as InputPart[])
      .reduce((sum, part) => sum + lengthOf(part), 0);
  };
  let room = MAX_SENT - lengthAt(start - 1);
  let seen = false;
  for (let i = messages.length - 1; i >= 0; i--) {
    seen ||= i < start || messages[i].role === "assistant";
    const length = i === start - 1 ? 0 : lengthAt(i);
    if (seen && length > 0 && length > room) plain.add(messages[i].id);
    else room -= length;
  }
}

/** What the model reads in place of an attachment that it cannot be given. */
export function omitted({ type, filename }: Attachment): ContentPart {
  const name = filename ? ` ${JSON.stringify(filename)}` : "";
  return {
    type: "text",
    text: `[The attached ${type}${name} is not available.]`,
  };
}

/** Gives the part to send, or the reason that there is none. */
async function prepare(
  host: AgentHost,
  scope: Scope,
  agent: AnyAgent,
  { options: { format, api, model, dialect } }: ModelEndpoint,
  part: Attachment,
): Promise<MediaPart | string> {
  const media = resolved.get(part) ?? await resolve(host, scope, agent, part);
  resolved.set(part, media);
  if (typeof media === "string") return media;
  try {
    const messages = [{ role: "user" as const, content: [media] }];
    encodeRequest(format, api, { messages, model, dialect });
    return media;
  } catch (error) {
    if (CogitatorError.isCogitatorError(error)) return error.message;
    throw error;
  }
}

async function resolve(
  host: AgentHost,
  scope: Scope,
  agent: AnyAgent,
  part: Attachment,
): Promise<MediaPart | string> {
  const { maxAttachmentBytes } = scope.run.settings.limits;
  let media: MediaPart = part;
  if ("fileId" in part) {
    if (!host.resolveFile) return "this server takes no fileId.";
    const total = loaded.get(scope) ?? { files: 0, bytes: 0 };
    loaded.set(scope, total);
    const maxBytes = MAX_LOADED * maxAttachmentBytes;
    const tooMuch =
      `a run loads at most ${MAX_FILES} files, and ${maxBytes} bytes in all.`;
    if (++total.files > MAX_FILES || total.bytes > maxBytes) return tooMuch;
    const { type, mediaType, filename } = part;
    const file = await scope.stopper.race(
      host.resolveFile(part, runContext(scope, agent)),
    );
    if (!file) return "there is no such file.";
    media = { type, mediaType, filename, ...file };
    if ((total.bytes += sizeOf(media)) > maxBytes) return tooMuch;
  } else if (part.url !== undefined && !/^(https?|data):/i.test(part.url)) {
    // Providers read other schemes, such as gs:, with the server's own rights.
    return "its url must be an http, https or data URL.";
  }
  return sizeOf(media) > maxAttachmentBytes + 128
    ? `it is larger than ${maxAttachmentBytes} bytes.`
    : media;
}

function sizeOf(part: MediaPart): number {
  return lengthOf(part) * 0.75;
}
