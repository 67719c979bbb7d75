/**
 * The probes that an orchestrator or a load balancer calls.
 * @module
 */

import { failure } from "../protocol/error.ts";
import { inTime } from "../runs/stopper.ts";
import type { Cogitator } from "../runtime/cogitator.ts";
import type { Store } from "../store/store.ts";
import { storeOf } from "../workflows/checkpoints.ts";
import type { Operation } from "./operation.ts";
import { NUMBER, object, oneOf, recordOf, STRING } from "./schemas.ts";
import { jsonReply } from "./serve.ts";

/** The answer of `GET /health`. */
export interface HealthResponse {
  /** Always `ok`. */
  status: "ok";
  /** Milliseconds since the process started. */
  uptime: number;
  /** Epoch milliseconds. */
  timestamp: number;
}

/** The answer of `GET /ready`, whose HTTP status is 503 unless all is `ok`. */
export interface ReadyResponse {
  /** `error` if any check is. */
  status: "ok" | "error";
  /** `runtime` fails while it shuts down; `memory` and `checkpoints` ping their stores. */
  checks: Record<string, { status: "ok" | "error"; message?: string }>;
}

type Check = ReadyResponse["checks"][string];

const PING_TIMEOUT_MS = 2_000;

// Anyone may call the probe, so callers share one ping.
const pings = new WeakMap<Store, Promise<Check>>();

function ping(store: Store, { logger }: Cogitator): Promise<Check> {
  const shared = pings.get(store) ?? (async (): Promise<Check> => {
    try {
      await inTime(
        Promise.resolve().then(() => store.ping()),
        PING_TIMEOUT_MS,
        () => failure("MEMORY_UNAVAILABLE", "The store did not answer a ping."),
      );
      return { status: "ok" };
    } catch (error) {
      logger.error("The store is not ready", { error });
      return { status: "error", message: "The store is unavailable" };
    } finally {
      pings.delete(store);
    }
  })();
  pings.set(store, shared);
  return shared;
}

const health: Operation<unknown, HealthResponse> = {
  name: "health",
  summary: "Say that the process is alive",
  group: "health",
  method: "GET",
  path: "/health",
  open: true,
  handle: () => ({
    status: "ok",
    uptime: Math.round(performance.now()),
    timestamp: Date.now(),
  }),
  answer: object({ status: oneOf("ok"), uptime: NUMBER, timestamp: NUMBER }),
};

const STATUS = oneOf("ok", "error");

const ready: Operation<unknown, ReadyResponse> = {
  name: "ready",
  summary: "Say whether runs can be started",
  group: "health",
  method: "GET",
  path: "/ready",
  open: true,
  async handle({ api: { runtime, workflowCheckpoints } }) {
    if (runtime.runner.closing) {
      const message = "The server is shutting down";
      return {
        status: "error",
        checks: { runtime: { status: "error", message } },
      };
    }
    const [memory, checkpoints] = await Promise.all([
      ping(runtime.store, runtime),
      workflowCheckpoints && ping(storeOf(workflowCheckpoints), runtime),
    ]);
    return {
      status: checkpoints?.status === "error" ? "error" : memory.status,
      checks: {
        runtime: { status: "ok" },
        memory,
        ...checkpoints && { checkpoints },
      },
    };
  },
  answer: object({
    status: STATUS,
    checks: recordOf(object({ status: STATUS }, { message: STRING })),
  }),
  reply: (answer) => jsonReply(answer.status === "ok" ? 200 : 503, answer),
};

/** `GET /health` and `GET /ready`. */
export const healthOperations: readonly Operation[] = [health, ready];
