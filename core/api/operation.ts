/**
 * The shape of a row in the table of operations.
 * @module
 */

import type { JsonObject, JsonSchema } from "../protocol/json.ts";
import type { RunEvent, RunSink } from "../protocol/run.ts";
import type { RunOptions } from "../runs/options.ts";
import type { Caller } from "./caller.ts";
import type { RouteContext } from "./context.ts";
import type { Refusal } from "./errors.ts";

/** One request for an operation, however it arrived. */
export interface Call<Input = unknown> {
  /** What the server exposes. */
  readonly api: RouteContext;
  /** Who asks. */
  readonly caller: Caller;
  /** The path's parameters, decoded. */
  readonly params: Readonly<Record<string, string>>;
  /** The body of a POST, or the query of any other request; `{}` if there is none. */
  readonly input: Input;
  /** Aborts when the caller leaves. */
  readonly signal: AbortSignal;
  /** Where a run's events go, if the caller watches. */
  readonly sink?: RunSink;
  /** Reads a request header by its lower-case name. */
  header?(name: string): string | undefined;
  /** The path that the API is mounted under, such as `/api/v1`, or `""`. */
  readonly basePath?: string;
  /** Loads Swagger UI's files, on a server that has them. */
  readonly swaggerAssets?: () => Promise<Record<string, string>>;
  /** Set when the request may be sent again. Its `id` ends in a fresh UUID. */
  readonly request?: RunOptions["request"];
  /** The resumable stream that `sink` writes to. */
  readonly streamId?: string;
  /** Awaited before each tool of its run starts. */
  readonly beforeTool?: RunOptions["beforeTool"];
}

/** A whole HTTP answer. */
export interface Reply {
  /** The status code. */
  status: number;
  /** Names are in lower case. */
  headers: Record<string, string>;
  /** Absent for a 204. */
  body?: string;
}

/** Takes a stream's frames. They are written after each burst. */
export interface Frames {
  /**
   * Adds a frame.
   * @param data One line of text, usually JSON.
   * @param event The frame's `event:` field, for protocols that have one.
   */
  add(data: string, event?: string): void;
  /** On a resumable stream, before its first frame: adds one that only those who attach later need. */
  recap?(data: string): void;
}

/** Turns one run into the frames of one protocol. */
export interface StreamEncoder<Answer = unknown> {
  /** Headers that the protocol needs, beyond those of any event stream. */
  readonly headers?: Record<string, string>;
  /** Its clients can come back, so `resumableStreams` applies. */
  readonly resumable?: boolean;
  /** Encodes an event of the run. */
  event(event: RunEvent): void;
  /** Ends the stream well. No event came before if the answer is a stored one. */
  finish(answer: Answer): void;
  /** Ends a stream that has begun, with a failure that is safe to show. */
  fail(refusal: Refusal): void;
}

/** The route builder that serves an operation. */
export type Group =
  | "agents"
  | "threads"
  | "tools"
  | "workflows"
  | "swarms"
  | "runs"
  | "jobs"
  | "streams"
  | "protocols"
  | "health"
  | "docs";

/**
 * Something that the API does. Its steps run in the order of the members
 * below, which is therefore the order of its refusals.
 */
export interface Operation<
  Input = unknown,
  Answer = unknown,
  Target = unknown,
> {
  /** Unique, such as `runAgent`. */
  readonly name: string;
  /** One line for the OpenAPI document. */
  readonly summary: string;
  /** The route builder that serves it. */
  readonly group: Group;
  /** The HTTP method. */
  readonly method: "GET" | "POST" | "DELETE";
  /** Such as `/agents/:name/run`. */
  readonly path: string;
  /** Whether a server has this operation. By default every server does. */
  enabled?(api: RouteContext): boolean;
  /** Served with no `auth`, and to anonymous callers whatever the policy. */
  readonly open?: true;
  /** Finds what the path names, or refuses, before the input is looked at. */
  find?(call: Call): Target | Promise<Target>;
  /** The JSON Schema of {@link Call.input}. */
  readonly input?: JsonSchema;
  /** Refuses input that fits the schema but not this server's settings. */
  check?(call: Call<Input>, target: Target): void;
  /** The thread that the request names, for `authorizeThread`. */
  threadId?(call: Call<Input>): string | undefined;
  /** It starts or resumes a run or adds a message, and so takes an idempotency key. */
  readonly startsWork?: true;
  /** Does it. The answer is plain JSON, and safe to show. */
  handle(call: Call<Input>, target: Target): Answer | Promise<Answer>;
  /** The JSON Schema of the answer, if it has a body. */
  readonly answer?: JsonSchema;
  /**
   * The status of a success.
   * @default 200
   */
  readonly status?: number;
  /** Writes an answer that is not JSON, or whose status depends on it. */
  reply?(answer: Answer): Reply;
  /** Makes the encoder of a streamed answer, or `undefined` to answer this call whole. */
  stream?(
    frames: Frames,
    call: Call<Input>,
    target: Target,
  ): StreamEncoder<Answer> | undefined;
  /** Its answer is a `Position` in a resumable stream, and the caller is sent the frames after it. `if-any` answers 204 for none. */
  readonly follows?: true | "if-any";
  /** Writes a refusal's body, in place of our own envelope. */
  errorBody?(refusal: Refusal): JsonObject;
}

/** Gives `operation` back, with its types inferred. */
export function defineOperation<Input, Answer, Target = undefined>(
  operation: Operation<Input, Answer, Target>,
): Operation<Input, Answer, Target> {
  return operation;
}

/** Gives the row that does the same work as `operation`, and streams it. */
export function streamed<Input, Answer, Target>(
  operation: Operation<Input, Answer, Target>,
  row: Required<
    Pick<Operation<Input, Answer, Target>, "name" | "path" | "stream">
  >,
): Operation<Input, Answer, Target> {
  const summary = `${operation.summary}, as a stream of events`;
  return { ...operation, summary, answer: undefined, ...row };
}
