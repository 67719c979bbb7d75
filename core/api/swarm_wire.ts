/**
 * The bodies and the stream of the swarm routes.
 * @module
 */

import type { JsonObject, JsonSchema } from "../protocol/json.ts";
import type { Outcome } from "../protocol/run.ts";
import type { Usage } from "../protocol/usage.ts";
import type { SwarmStrategy } from "../swarms/config.ts";
import type { SwarmResult, SwarmUsage } from "../swarms/result.ts";
import { createSwarmEvent } from "./events.ts";
import { RunEncoder } from "./run_encoder.ts";
import {
  ANY,
  BOOLEAN,
  listOf,
  MEDIA,
  NUMBER,
  OBJECT,
  object,
  oneOf,
  PAUSE_FIELDS,
  recordOf,
  STRING,
  USAGE,
} from "./schemas.ts";
import { outcomeOf, pick, usageOf } from "./wire.ts";

/** The body of `POST /swarms/:name/run` and `/stream`. */
export interface SwarmRunRequest {
  /** The task. */
  input: string;
  /** Data for the models, under the keys that the server accepts. */
  context?: JsonObject;
  /** The conversation that the run belongs to. By default none. */
  threadId?: string;
  /** Milliseconds, up to the server's and the swarm's own limits. */
  timeout?: number;
}

/** The answer to a swarm's run or resume. */
export interface SwarmRunResponse extends
  Outcome,
  Pick<
    SwarmResult,
    "consensus" | "auctionWinner" | "negotiationResult" | "threadId"
  > {
  /** What `POST /runs/:id/resume` takes, if it is paused. */
  runId: string;
  /** The swarm that began the run. */
  swarmId: string;
  /** Its configured name. */
  swarmName: string;
  /** Its strategy. */
  strategy: SwarmStrategy;
  /** Its answer; empty while it is paused. */
  output: string;
  /** The finished turns, under keys that depend on the strategy. */
  agentResults: Record<
    string,
    { output: string; usage: Usage; truncated?: boolean }
  >;
  /** What the whole run has used. */
  usage: Omit<SwarmUsage, "agentUsage">;
  /** What each agent has used. */
  agentUsage: SwarmUsage["agentUsage"];
  /** Present if some agent's failure was retried, skipped or failed over. */
  failures?: SwarmResult["failures"];
}

/** The schema of {@link SwarmRunResponse}. */
export const SWARM_ANSWER: JsonSchema = object({
  status: oneOf("completed", "paused"),
  runId: STRING,
  swarmId: STRING,
  swarmName: STRING,
  strategy: STRING,
  output: STRING,
  agentResults: recordOf(
    object({ output: STRING, usage: USAGE }, { truncated: BOOLEAN }),
  ),
  usage: object({
    totalTokens: NUMBER,
    totalCost: NUMBER,
    elapsedTime: NUMBER,
  }),
  agentUsage: recordOf(
    object({ tokens: NUMBER, cost: NUMBER, runs: NUMBER, duration: NUMBER }),
  ),
}, {
  threadId: STRING,
  ...PAUSE_FIELDS,
  structured: ANY,
  structuredError: STRING,
  media: MEDIA,
  truncated: BOOLEAN,
  failures: listOf(
    object({ agentName: STRING, message: STRING, code: STRING }),
  ),
  consensus: object({ outcome: STRING, rounds: NUMBER }, { decision: STRING }),
  auctionWinner: STRING,
  negotiationResult: object(
    { outcome: STRING, rounds: NUMBER, offers: listOf(OBJECT) },
    { agreement: OBJECT },
  ),
});

/** Reduces a run's result to JSON for its owner's client. */
export function toSwarmRunResponse(result: SwarmResult): SwarmRunResponse {
  const { usage: { agentUsage, ...usage }, failures } = result;
  return {
    ...pick(result, [
      "swarmId",
      "swarmName",
      "strategy",
      "runId",
      "threadId",
      "output",
    ]),
    ...outcomeOf(result),
    ...pick(result, ["consensus", "auctionWinner", "negotiationResult"]),
    agentResults: Object.fromEntries(
      Array.from(
        result.agentResults,
        ([key, answer]) => [key, {
          ...pick(answer, ["output", "truncated"]),
          usage: usageOf(answer.usage),
        }],
      ),
    ),
    usage,
    agentUsage,
    ...failures.length > 0 && { failures },
  };
}

/** The data of the `swarm_completed` event. */
function swarmCompletion(answer: SwarmRunResponse): JsonObject {
  return {
    ...pick(answer, [
      "swarmId",
      "output",
      "consensus",
      "auctionWinner",
      "negotiationResult",
    ]),
    usage: { ...answer.usage, agentUsage: answer.agentUsage },
  };
}

/** A swarm's stream. */
export class SwarmEncoder extends RunEncoder<SwarmRunResponse> {
  /** Sends `swarm_completed`, unless the run is paused, then the outcome. */
  finish(answer: SwarmRunResponse): void {
    this.begin(answer.threadId);
    if (answer.status === "completed") {
      this.send(createSwarmEvent("swarm_completed", swarmCompletion(answer)));
    }
    this.end({ ...pick(answer, ["runId", "threadId"]), ...outcomeOf(answer) });
  }
}
