/**
 * Keeps an approver's stream alive, though it shows nothing of the run.
 * @module
 */

import { generateId } from "../protocol/id.ts";
import { DEFAULT_HEARTBEAT_MS } from "../sse/heartbeat.ts";
import type { Call } from "./operation.ts";

/**
 * Waits for a decision and the run that it lets go on. The stream opens when
 * its first heartbeat is due, so that a refusal is still an ordinary error answer.
 */
export function keepingAlive<Receipt>(
  { sink, api: { sseHeartbeatMs = DEFAULT_HEARTBEAT_MS } }: Call,
  decided: Promise<Receipt>,
): Promise<Receipt> {
  if (!sink || !sseHeartbeatMs) return decided;
  const timer = setTimeout(() => {
    sink.event({ type: "start", runId: "", messageId: generateId("msg") });
    sink.flush?.();
  }, sseHeartbeatMs);
  return decided.finally(() => clearTimeout(timer));
}
