/**
 * Maps `run` and `resume` frames onto the table of operations.
 * @module
 */

import type { InputPart } from "../../core/agents/messages.ts";
import type { Call } from "../../core/api/operation.ts";
import { operations } from "../../core/api/operations.ts";
import { perform } from "../../core/api/perform.ts";
import { object, oneOf, STRING } from "../../core/api/schemas.ts";
import { invalid, validate } from "../../core/api/validate.ts";
import { isObject, type JsonObject } from "../../core/protocol/json.ts";
import type { MultitaskStrategy } from "../../core/protocol/run.ts";

/** The payload of a `run` frame. It also takes every other field of the HTTP route's body. */
export interface WebSocketRunPayload {
  /** What kind of thing to run. */
  type: "agent" | "workflow" | "swarm";
  /** Its key in the route context. */
  name: string;
  /** Text or, for an agent, parts. A workflow takes text as `state.input`, or an object. */
  input?: string | InputPart[] | JsonObject;
  /** Data for the model, under the keys that the route context accepts. */
  context?: JsonObject;
  /** The conversation to go on with. */
  threadId?: string;
  /** What to do if an agent's thread has a run going. */
  multitaskStrategy?: MultitaskStrategy;
  /** Works as the `Idempotency-Key` header does, across connections. */
  idempotencyKey?: string;
}

const KIND = oneOf("agent", "workflow", "swarm");
const KEY = { idempotencyKey: STRING };
const RUN = object({ type: KIND, name: STRING }, KEY);
const RESUME = object({ name: STRING }, { type: KIND, ...KEY });
const RESUME_RUN = object({ runId: STRING }, KEY);

/** Does what a frame asks for, with every check that its HTTP route makes. */
export async function performFrame(
  verb: "run" | "resume",
  payload: unknown,
  call: Pick<Call, "api" | "caller" | "signal" | "sink">,
): Promise<unknown> {
  if (!isObject(payload)) throw invalid("payload must be an object.");
  const byRunId = verb === "resume" && "runId" in payload;
  validate(byRunId ? RESUME_RUN : verb === "run" ? RUN : RESUME, payload);
  const { type = "agent", name, runId, idempotencyKey, ...input } = payload;
  const path = byRunId ? "/runs/:id/resume" : `/${type}s/:name/${verb}`;
  const operation = operations.find((row) => row.path === path);
  if (!operation) throw invalid(`runId is required to resume a ${type}.`);
  if (type === "workflow" && typeof input.input === "string") {
    input.input = { input: input.input };
  }
  return await perform(operation, {
    ...call,
    params: byRunId ? { id: runId as string } : { name: name as string },
    input,
    header: (header) =>
      header === "idempotency-key" ? idempotencyKey as string : undefined,
    // Only agents report progress here, and a run that nobody watches can retry more.
    sink: operation.group === "agents" ? call.sink : undefined,
  });
}
