/**
 * JSON Schemas that several operations share.
 * @module
 */

import type { JsonSchema } from "../protocol/json.ts";
import { MAX_ID_LENGTH } from "../runs/check.ts";

/** Schemas by field name. */
export type Fields = Record<string, JsonSchema>;

/** An object with `required` fields and perhaps `optional` ones. Others are ignored. */
export function object(required: Fields, optional: Fields = {}): JsonSchema {
  const names = Object.keys(required);
  return {
    type: "object",
    properties: { ...required, ...optional },
    ...names.length > 0 && { required: names },
  };
}

/** A list of `items`. */
export function listOf(items: JsonSchema): JsonSchema {
  return { type: "array", items };
}

/** An object whose every value fits `values`. */
export function recordOf(values: JsonSchema): JsonSchema {
  return { type: "object", additionalProperties: values };
}

/** One of these strings. */
export function oneOf(...values: string[]): JsonSchema {
  return { type: "string", enum: values };
}

/** Any JSON value. */
export const ANY: JsonSchema = {};
/** Any string. */
export const STRING: JsonSchema = { type: "string" };
/** Any number. */
export const NUMBER: JsonSchema = { type: "number" };
/** `true` or `false`. */
export const BOOLEAN: JsonSchema = { type: "boolean" };
/** Any object. */
export const OBJECT: JsonSchema = { type: "object" };
/** A string with more than white space in it. */
export const TEXT: JsonSchema = { type: "string", pattern: "\\S" };
/** An id, such as a thread's. */
export const ID: JsonSchema = { ...TEXT, maxLength: MAX_ID_LENGTH };

/** What `PAGE` checks. */
export interface PageQuery {
  /** How many items, from 1 to 1000. */
  limit?: number;
  /** The `nextCursor` of the page before. */
  cursor?: string;
}

/** The query of a paged listing. */
export const PAGE: JsonSchema = object({}, {
  limit: { type: "integer", minimum: 1, maximum: 1_000 },
  cursor: STRING,
});

/** Token counts. */
export const USAGE: JsonSchema = object(
  { inputTokens: NUMBER, outputTokens: NUMBER, totalTokens: NUMBER },
  {
    reasoningTokens: NUMBER,
    cachedInputTokens: NUMBER,
    cacheWriteTokens: NUMBER,
  },
);

/** A model's call of a tool. */
export const TOOL_CALL: JsonSchema = object({
  id: STRING,
  name: STRING,
  arguments: OBJECT,
});

/** A text, image or file part of a message. */
const PART: JsonSchema = object(
  { type: oneOf("text", "image", "file") },
  {
    text: STRING,
    url: STRING,
    data: STRING,
    fileId: STRING,
    mediaType: STRING,
    filename: STRING,
  },
);

/** Pictures and sound that a model made. */
export const MEDIA: JsonSchema = listOf(
  object({ type: oneOf("image", "file") }, {
    url: STRING,
    data: STRING,
    mediaType: STRING,
    filename: STRING,
  }),
);

/** A message's content. */
export const CONTENT: JsonSchema = { anyOf: [STRING, listOf(PART)] };

/** What a user says to an agent: text, or parts. */
export const INPUT: JsonSchema = {
  anyOf: [TEXT, { ...listOf(PART), minItems: 1 }],
};

const DECISION = object({ approved: BOOLEAN }, {
  reason: STRING,
  updatedArguments: OBJECT,
  remember: { anyOf: [BOOLEAN, object({}, { rule: STRING, layer: STRING })] },
});

/** The fields of a resume that answer a pause. All are optional. */
export const ANSWER_FIELDS: Fields = {
  pauseId: ID,
  decisions: recordOf(DECISION),
  defaultDecision: DECISION,
  responses: OBJECT,
};

/** The fields that say what a paused run waits for. */
export const PAUSE_FIELDS: Fields = {
  pauseId: STRING,
  pendingApprovals: listOf(object({
    toolCallId: STRING,
    toolName: STRING,
    arguments: OBJECT,
    description: STRING,
  }, {
    sideEffects: listOf(STRING),
    needsApprover: BOOLEAN,
    mayRepeat: BOOLEAN,
  })),
  interrupts: listOf(object({
    id: STRING,
    kind: oneOf("input", "plan", "budget", "approval"),
    reason: STRING,
    message: STRING,
  }, {
    responseSchema: OBJECT,
    expiresAt: STRING,
    toolCallId: STRING,
    toolName: STRING,
    details: ANY,
  })),
};

/** All that an approver who is not the owner learns of a run. */
export const DECIDED: JsonSchema = {
  ...object({ status: oneOf("completed", "paused", "failed") }),
  additionalProperties: false,
};

/** The body of every error answer. */
export const ERROR: JsonSchema = object({
  error: object({ message: STRING, code: STRING }, { checkpointId: STRING }),
});
