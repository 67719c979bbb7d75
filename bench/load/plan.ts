/**
 * What the model, the server and the callers of the load runs agree on.
 * @module
 */

import process from "node:process";
import { pieces } from "../model/replies.ts";

/** The time between two tokens of a paced stream. */
export const TOKEN_INTERVAL_MS = 1_000;

/** What a stalled reader is sent first: more than every buffer on its way holds. */
export const FLOOD = { piece: "0123456789".repeat(400), pieces: 250 };

/** The model's usual answer, and what it says before it hangs or fails. */
export const ANSWER = { deltas: 20, text: pieces(20).join(""), half: "Half" };

/** Microseconds on a clock that all processes share. */
export const micros = (): number => Number(process.hrtime.bigint() / 1_000n);

const ignore = (): void => {};

/** A logger that says nothing, since most runs fail on purpose. */
export const QUIET = {
  debug: ignore,
  info: ignore,
  warn: ignore,
  error: ignore,
};

/** One way for a run to go. */
export interface Scenario {
  /** Tells the model what to do. */
  prompt: string;
  /** How the run ends, then how its resume does: a status or an error's code. */
  endings: string[];
  /** The short deadline that it is under. */
  deadline?: "model" | "run";
  /** The caller stops at the first text, hangs up then, or hangs up at once. */
  leave?: "stop" | "drop" | "early";
  /** The caller's answer to the pause. */
  approved?: boolean;
  /** Part of the tool's message, as it is stored. */
  toolSays?: string;
}

const DONE = ["completed"];
const ABORTED = ["RUN_ABORTED"];
const RESUMED = ["paused", "completed"];

const SCENARIOS: Scenario[] = [
  { prompt: "answer", endings: DONE },
  { prompt: "call look", endings: DONE, toolSays: "seen" },
  { prompt: "call fail", endings: DONE, toolSays: "Tool failed" },
  { prompt: "call stall", endings: DONE, toolSays: "unknown" },
  { prompt: "stumble", endings: DONE },
  { prompt: "refuse", endings: ["LLM_UNAVAILABLE"] },
  { prompt: "break", endings: ["LLM_UNAVAILABLE"] },
  { prompt: "cut", endings: ["LLM_STREAM_TRUNCATED"] },
  { prompt: "hang", endings: ["LLM_TIMEOUT"], deadline: "model" },
  { prompt: "hang", endings: ["RUN_TIMEOUT"], deadline: "run" },
  { prompt: "hang", endings: ABORTED, leave: "stop" },
  { prompt: "hang", endings: ABORTED, leave: "drop" },
  { prompt: "hang", endings: ABORTED, leave: "early" },
  { prompt: "call pay", endings: ["paused"] },
  { prompt: "call pay", endings: RESUMED, approved: true, toolSays: "paid" },
  { prompt: "call pay", endings: RESUMED, approved: false },
];

const WIRES = ["sse", "json", "websocket"] as const;

/** How a caller reaches the server. */
export type Wire = typeof WIRES[number];

/** One run of the mix. */
export interface Planned extends Scenario {
  wire: Wire;
  threadId: string;
  input: string;
}

/** Gives run number `n`. The mix takes each scenario over each wire in turn. */
export function planned(n: number): Planned {
  const scenario = SCENARIOS[n % SCENARIOS.length];
  return {
    ...scenario,
    wire: WIRES[Math.floor(n / SCENARIOS.length) % WIRES.length],
    threadId: `${n}`,
    input: `${scenario.prompt} ${n}`,
  };
}
