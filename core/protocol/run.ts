/**
 * What a run tells its caller: events while it goes on, then how it ended.
 * @module
 */

import type { JsonObject, JsonSchema } from "./json.ts";
import type { MediaPart, ToolCall, ToolResult } from "./message.ts";

/** Who is calling, as the app's `auth` function found. */
export interface AuthContext {
  /** Owns whatever the caller creates. Without it the caller is anonymous. */
  userId?: string;
  /** For the app's own rules. */
  roles?: string[];
  /** For the app's own rules. */
  permissions?: string[];
  /** For the app's own rules, such as a tenant. */
  metadata?: JsonObject;
}

/** What a new run does when its thread already has one going. */
export type MultitaskStrategy = "enqueue" | "reject" | "interrupt" | "rollback";

/** A kind of effect that a tool has on the world. */
export type SideEffect =
  | "filesystem"
  | "network"
  | "database"
  | "process"
  | "external";

/** A tool call that will not run until somebody approves it. */
export interface PendingApproval {
  /** The key for its decision. */
  toolCallId: string;
  /** The tool's name. */
  toolName: string;
  /** Exactly what the tool will be run with. */
  arguments: JsonObject;
  /** The tool's description. */
  description: string;
  /** What the tool declares that it touches. */
  sideEffects?: SideEffect[];
  /** Only someone whom the tool's `approver` accepts can approve it. */
  needsApprover?: true;
  /** The same call ran before, and may have taken effect. */
  mayRepeat?: true;
}

/** A question that a run waits on. */
export interface Interrupt {
  /** The key for its answer. */
  id: string;
  /** `approval` marks a {@link PendingApproval} that waits beside questions. */
  kind: "input" | "plan" | "budget" | "approval";
  /** Why it is asked, for programs. */
  reason: string;
  /** The question, for people. */
  message: string;
  /** What the answer must fit. */
  responseSchema?: JsonSchema;
  /** An ISO time after which no answer is taken. */
  expiresAt?: string;
  /** The call that asks. */
  toolCallId?: string;
  /** The tool that asks. */
  toolName?: string;
  /** Anything else that the tool wants shown. */
  details?: unknown;
}

/** What a paused run waits for. */
export interface Pause {
  /** Send it back with the answers, so that they cannot settle a later pause. */
  pauseId: string;
  /** Calls that need a decision. */
  pendingApprovals: PendingApproval[];
  /** Present when a question waits; it then lists the approvals too. */
  interrupts?: Interrupt[];
}

/** The answer to a {@link PendingApproval}. */
export interface Decision {
  /** Whether the call may run. */
  approved: boolean;
  /** The model reads this when the call is declined. */
  reason?: string;
  /** Runs the call with these instead. They must fit the tool's schema. */
  updatedArguments?: JsonObject;
  /**
   * Stops asking for this exact call, or for the whole tool when `rule` is its
   * name. `layer` is `session` (this thread, the default) or `user`.
   */
  remember?: boolean | { rule?: string; layer?: string };
}

/** Answers to a {@link Pause}. Whatever they leave open pauses the run again. */
export interface Answers {
  /** The pause that these answer. */
  pauseId?: string;
  /** By tool call id. */
  decisions?: Record<string, Decision>;
  /** For the calls that `decisions` leaves out. */
  defaultDecision?: Decision;
  /** By interrupt id. */
  responses?: Record<string, unknown>;
}

/** How an agent's run ended, when it did not fail. */
export interface Outcome extends Partial<Pause> {
  /** A paused run has the fields of {@link Pause}. */
  status: "completed" | "paused";
  /** The answer, parsed and validated, when the agent has a JSON `responseFormat`. */
  structured?: unknown;
  /** Why the answer does not fit that format. */
  structuredError?: string;
  /** Pictures and sound that the model made during the run, in order. */
  media?: MediaPart[];
  /** The answer was cut at a token limit. */
  truncated?: true;
  /** The provider withheld the answer. */
  blocked?: "content_filter" | "refusal";
  /** The model still wanted tools after `maxIterations` calls. */
  iterationLimitReached?: true;
}

/**
 * Something that happened in a run. Every event is safe to show to the run's
 * owner. The run's end is not an event: it is the settling of its promise.
 */
export type RunEvent =
  /** First and once, before the run waits for its thread. */
  | { type: "start"; runId: string; messageId: string; threadId?: string }
  /** A model call begins. */
  | { type: "step-start" }
  | { type: "text-delta"; textDelta: string }
  | { type: "reasoning-delta"; reasoningDelta: string }
  /** The model asked for a tool, or a resumed run takes the call up again. */
  | { type: "tool-call"; toolCall: ToolCall }
  | { type: "tool-result"; toolResult: ToolResult }
  | { type: "workflow" | "swarm"; event: string; data: JsonObject };

/** Receives a run's events. */
export interface RunSink {
  /** Called synchronously. Do no I/O here; gather, and write in `flush`. */
  event(event: RunEvent): void;
  /**
   * Called after each burst of events, such as one network read. A promise
   * holds the model's stream back until it settles.
   */
  flush?(): void | Promise<void>;
}
