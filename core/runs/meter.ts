/**
 * Reports each model call's usage at least once, by way of the journal.
 * @module
 */

import { generateId } from "../protocol/id.ts";
import type { Usage } from "../protocol/usage.ts";
import type { Journal } from "./journal.ts";
import type { Logger } from "./logger.ts";

/** One request to a model. After a crash it may be reported twice: keep one per `callId`. */
export interface UsageRecord {
  /** Unique to the request. Each retry has its own. */
  callId: string;
  /** The run that made it. */
  runId: string;
  /** The run's owner, unless anonymous. */
  userId?: string;
  /** The run's scope. */
  scope?: unknown;
  /** `provider/model`. */
  model: string;
  /** `null` when the provider reported none, which is not the same as zero. */
  usage: Usage | null;
  /** `unknown` when the process died during the call. */
  outcome: "completed" | "failed" | "aborted" | "unknown";
}

/** Takes a {@link UsageRecord}. If it throws, the record is offered again later. */
export type UsageListener = (record: UsageRecord) => void | Promise<void>;

/** A record stays in the journal from before its request until the listener has it. */
export class Meter {
  readonly #records: Journal;
  readonly #listener: UsageListener;
  readonly #logger: Logger;
  readonly #deliveries = new Set<Promise<void>>();

  /** Views the undelivered usage in a record's journal. */
  constructor(root: Journal, listener: UsageListener, logger: Logger) {
    this.#records = root.at("usage");
    this.#listener = listener;
    this.#logger = logger;
  }

  /** Whether some record has not been delivered. */
  get owing(): boolean {
    return !this.#records.isEmpty();
  }

  /** Notes a request that is about to be sent. Flush before sending it. */
  begin(
    call: Pick<UsageRecord, "runId" | "userId" | "scope" | "model">,
  ): UsageRecord {
    return this.#save({
      callId: generateId("call"),
      ...call,
      usage: null,
      outcome: "unknown",
    });
  }

  /** Drops a request that was not sent after all. */
  withdraw({ callId }: UsageRecord): void {
    this.#records.delete(callId);
  }

  /** Notes how a request ended, and reports it. */
  end(
    call: UsageRecord,
    outcome: UsageRecord["outcome"],
    usage: Usage | undefined,
  ): void {
    this.#deliver(this.#save({ ...call, outcome, usage: usage ?? null }));
  }

  /** Reports what an earlier holder of the record left behind. */
  deliverLeftovers(): void {
    for (const [, record] of this.#records.entries<UsageRecord>()) {
      this.#deliver(record);
    }
  }

  /** Hands what is undelivered to another record, for when this one is to be erased. */
  moveTo(root: Journal): void {
    for (const [callId, record] of this.#records.entries()) {
      root.at("usage").set(callId, record, "usage");
    }
    this.#records.clear();
  }

  /** Waits for the listener to finish with what it has been given. */
  async delivered(): Promise<void> {
    await Promise.all(this.#deliveries);
  }

  #save(record: UsageRecord): UsageRecord {
    this.#records.set(record.callId, record, "usage");
    return record;
  }

  #deliver(record: UsageRecord): void {
    const { callId } = record;
    const delivery: Promise<void> = Promise.resolve(structuredClone(record))
      .then(this.#listener)
      .then(
        () => this.#records.delete(callId),
        (error) => this.#logger.error("onUsage failed", { callId, error }),
      )
      .finally(() => this.#deliveries.delete(delivery));
    this.#deliveries.add(delivery);
  }
}
