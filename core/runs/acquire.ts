/**
 * Taking turns at a record: a queue within the process, then the store's lease
 * across processes.
 * @module
 */

import { type CogitatorError, failure } from "../protocol/error.ts";
import { randomUUID } from "../protocol/id.ts";
import type { RecordKey, Store } from "../store/store.ts";
import { isOthersChat } from "./chat_thread.ts";
import { Hold, stopReason, type StopSignal } from "./hold.ts";
import { Journal } from "./journal.ts";
import { Stopper } from "./stopper.ts";
import { accessDenied, fromStore, storeFailure } from "./store_errors.ts";

/** What to do about a record in use: wait, refuse, or stop its holder and then wait. */
export type WhenBusy = "enqueue" | "reject" | StopSignal;

/** A request for a record's lease. */
export interface Claim {
  /** Where the record is. */
  store: Store;
  /** Which record. */
  key: RecordKey;
  /** Must own the record, and will own it if it is made. */
  userId: string | undefined;
  /** Whether to make a record that does not exist. */
  create: boolean;
  /** What to do if it is in use. */
  whenBusy: WhenBusy;
  /** Ends the wait; afterwards, is stopped if the hold is lost or asked to stop. */
  stopper: Stopper;
  /** The journal to load the record's into. By default a new one. */
  journal?: Journal;
}

/** The runtime's settings for every claim. */
export interface ClaimLimits {
  /** How long a dead holder keeps others out. */
  leaseMs: number;
  /** How many may wait for one record in this process. */
  maxQueuedRuns: number;
  /** How long a stopped claim still waits for the store's answer. */
  abortGrace: number;
}

/** Long enough for a dead holder's lease to expire, or a live one to stop. */
export function patienceOf({ leaseMs, abortGrace }: ClaimLimits): number {
  return 2 * leaseMs + abortGrace;
}

interface Ticket {
  claim: Claim;
  wake?: () => void;
}

// A lane's first ticket holds the record, or is asking the store for it. Each
// user has a lane of their own, so nobody can stop or delay another's run.
const lanesOf = new WeakMap<Store, Map<string, Ticket[]>>();

/**
 * Waits for the record, in order of arrival.
 * @returns `undefined` if it does not exist and `create` is off.
 */
export async function acquire(
  claim: Claim,
  limits: ClaimLimits,
): Promise<Hold | undefined> {
  const { store, key, whenBusy, stopper } = claim;
  stopper.check();
  if (key.kind === "thread" && isOthersChat(key.id, claim.userId)) {
    throw accessDenied(key);
  }
  const lanes = lanesOf.get(store) ?? new Map<string, Ticket[]>();
  const name = JSON.stringify([key.kind, key.id, claim.userId]);
  const lane = lanes.get(name) ?? [];
  const waited = lane.length > 0;
  if (waited) {
    if (whenBusy === "reject") throw busy(key, "another run is active");
    if (whenBusy !== "enqueue") stopRuns(lane, whenBusy);
    else if (lane.length > limits.maxQueuedRuns) {
      throw busy(key, `${limits.maxQueuedRuns} runs are already waiting`);
    }
  }
  const ticket: Ticket = { claim };
  lane.push(ticket);
  lanesOf.set(store, lanes.set(name, lane));
  const leave = (): void => {
    lane.splice(lane.indexOf(ticket), 1);
    if (lane.length) lane[0].wake?.();
    else lanes.delete(name);
  };

  let hold: Hold | undefined;
  try {
    if (waited) {
      await stopper.race(new Promise<void>((wake) => ticket.wake = wake));
    }
    return hold = await takeLease(claim, limits, waited, leave);
  } finally {
    if (!hold) leave();
  }
}

/** Like {@link acquire}, for an edit that no run's deadline bounds. It waits at most `ms`. */
export function acquireWithin(
  claim: Omit<Claim, "stopper">,
  limits: ClaimLimits,
  ms: number,
  late = (): CogitatorError =>
    failure("THREAD_BUSY", `The ${claim.key.kind} is still in use.`),
): Promise<Hold | undefined> {
  const stopper = new Stopper();
  stopper.stopAfter(ms, late);
  return acquire({ ...claim, stopper }, limits).finally(() =>
    stopper.dispose()
  );
}

function stopRuns(lane: Ticket[], signal: StopSignal): void {
  for (const { claim } of [...lane]) {
    // A delete or cancel that is under way must finish.
    if (claim.whenBusy !== "cancel") claim.stopper.stop(stopReason(signal));
  }
}

async function takeLease(
  { store, key, userId, create, whenBusy, stopper, journal }: Claim,
  limits: ClaimLimits,
  waited: boolean,
  onEnd: () => void,
): Promise<Hold | undefined> {
  const { leaseMs: ttl, abortGrace } = limits;
  const lease = { kind: key.kind, id: key.id, token: randomUUID(), ttl };
  for (let pause = 10;; pause = Math.min(pause * 2, 250)) {
    const asked = store.acquire(lease, { owner: userId ?? null, create });
    const answer = await stopper.race(asked, abortGrace).catch((cause) => {
      // It may take effect, and would keep others out until it expires.
      const release = () => store.commit(lease, { end: "release" });
      asked.then(release, release).catch(() => {});
      throw storeFailure(cause);
    });
    if (answer.status === "acquired") {
      return new Hold({
        store,
        lease,
        head: answer.head,
        journal: (journal ?? new Journal()).load(answer.journal),
        stopper,
        waited,
        patience: patienceOf(limits),
        onEnd,
      });
    }
    if (answer.status === "missing") return undefined;
    if (answer.status === "denied") throw accessDenied(key);
    if (whenBusy === "reject") throw busy(key, "another run is active");
    if (whenBusy !== "enqueue") {
      await stopper.race(fromStore(store.signal(key, whenBusy)));
    }
    waited = true;
    await stopper.sleep(pause);
  }
}

function busy({ kind, id }: RecordKey, why: string): CogitatorError {
  return failure(
    "THREAD_BUSY",
    `Cannot use ${kind} ${
      JSON.stringify(id)
    } now: ${why}. Try again when it ends.`,
  );
}
