/**
 * Looking at, and removing, the workflow runs that a store keeps.
 * @module
 */

import { failure } from "../protocol/error.ts";
import type { JsonObject } from "../protocol/json.ts";
import { randomUUID } from "../protocol/id.ts";
import { checkId } from "../runs/check.ts";
import type { Journal } from "../runs/journal.ts";
import { recordPages } from "../runs/pages.ts";
import { journalOf, summaryOf } from "../runs/record.ts";
import { fromStore } from "../runs/store_errors.ts";
import {
  inMemoryStore,
  type InMemoryStoreOptions,
} from "../store/memory_store.ts";
import type { RecordHead, Store } from "../store/store.ts";
import { type Header, headerOf, type NodeRecord } from "./progress.ts";

/** The latest state of one workflow run. */
export interface Checkpoint {
  /** What to resume it by. */
  id: string;
  /** The same for all legs of the run. */
  workflowId: string;
  /** The workflow's own name. */
  workflowName: string;
  /** `interrupted` is a run whose process died. */
  status: Header["status"] | "interrupted";
  /** As the last whole step left it. */
  state: JsonObject;
  /** The nodes that have finished a visit, earliest first. */
  completedNodes: string[];
  /** The nodes that a resume would go on with. */
  pendingNodes: string[];
  /** The latest output of each completed node. */
  nodeResults: JsonObject;
  /** How many visits each completed node has finished. */
  nodeVisits: Record<string, number>;
  /** The run's owner, unless anonymous. */
  owner?: string;
  /** When it last changed, in epoch milliseconds. */
  timestamp: number;
}

/** Narrows {@link CheckpointStore.list}. */
export interface CheckpointQuery {
  /** Only this user's; `null` is the anonymous one. Left out, everyone's. */
  owner?: string | null;
  /** At most this many. */
  limit?: number;
}

const DELETE_LEASE_MS = 15_000;

/**
 * A view of the workflow runs in any {@link Store}, for the app's own use: it
 * sees every user's. Only a run writes a checkpoint, while it holds its lease.
 */
export class CheckpointStore {
  /** Where the checkpoints are. */
  readonly store: Store;

  /** Views a store. */
  constructor(store: Store) {
    this.store = storeOf(store);
  }

  /** Reads one checkpoint, or gives `null`. */
  async load(id: string): Promise<Checkpoint | null> {
    checkId(id ?? null, "A checkpoint's id");
    const found = await fromStore(
      this.store.read({ kind: "run", id }, { journal: true }),
    );
    return found ? toCheckpoint(found.head, journalOf(found)) : null;
  }

  /** The checkpoints of a workflow, the most recently changed first. */
  async list(
    workflowName: string,
    { owner, limit = Infinity }: CheckpointQuery = {},
  ): Promise<Checkpoint[]> {
    const checkpoints: Checkpoint[] = [];
    for await (const page of recordPages(this.store, { kind: "run", owner })) {
      for (const head of page) {
        if (checkpoints.length >= limit) return checkpoints;
        if (workflowNameOf(head) !== workflowName) continue;
        const checkpoint = await this.load(head.id);
        if (checkpoint) checkpoints.push(checkpoint);
      }
    }
    return checkpoints;
  }

  /**
   * Removes a checkpoint, if there is one.
   * @throws {CogitatorError} `THREAD_BUSY` while its run is going.
   */
  async delete(id: string): Promise<void> {
    checkId(id ?? null, "A checkpoint's id");
    const { store } = this;
    const key = { kind: "run", id } as const;
    const head = (await fromStore(store.read(key)))?.head;
    if (!head || workflowNameOf(head) === undefined) return;
    const lease = { ...key, token: randomUUID(), ttl: DELETE_LEASE_MS };
    const { status } = await fromStore(
      store.acquire(lease, { owner: head.owner, create: false }),
    );
    if (status === "busy") {
      throw failure("THREAD_BUSY", `Run "${id}" is going. Stop it first.`);
    }
    await fromStore(store.commit(lease, { end: "remove" }));
  }
}

/** Keeps checkpoints for as long as the process lasts. */
export class InMemoryCheckpointStore extends CheckpointStore {
  /** Makes a store of its own. */
  constructor(options?: InMemoryStoreOptions) {
    super(inMemoryStore(options));
  }
}

/** The store itself, given one or a view of one. */
export function storeOf(checkpoints: Store | CheckpointStore): Store {
  const store = (checkpoints as CheckpointStore)?.store ?? checkpoints;
  if (typeof store?.acquire === "function") return store;
  throw failure(
    "CONFIGURATION_ERROR",
    "Checkpoints need a Store, such as sqliteStore({ path }), or a CheckpointStore " +
      "made from one. An object with only save and load cannot keep two callers from " +
      "resuming one run at once.",
  );
}

/** The name of the workflow whose run a record holds, if it holds one. */
export function workflowNameOf(head: RecordHead): string | undefined {
  return summaryOf<{ workflow?: string }>(head).workflow;
}

function toCheckpoint(head: RecordHead, journal: Journal): Checkpoint | null {
  const header = headerOf(journal);
  if (!header) return null;
  const stepOf = ({ result, step, due }: NodeRecord): number =>
    result ? Number.MAX_SAFE_INTEGER : step ?? due!;
  const nodes = journal.at("node").entries<NodeRecord>().sort((a, b) =>
    stepOf(a[1]) - stepOf(b[1]) || (a[0] < b[0] ? -1 : 1)
  );
  const done = nodes.filter(([, node]) => node.visits || node.result);
  const died = header.status === "running" && !head.leased;
  return {
    id: head.id,
    workflowId: header.workflowId,
    workflowName: header.name,
    status: died ? "interrupted" : header.status,
    state: Object.fromEntries(journal.at("state").entries()),
    completedNodes: done.map(([name]) => name),
    pendingNodes: nodes
      .filter(([, node]) => node.due !== undefined && !node.result)
      .map(([name]) => name),
    nodeResults: Object.fromEntries(
      done.map(([name, node]) => [name, (node.result ?? node).output]),
    ),
    nodeVisits: Object.fromEntries(
      done.map(([name, node]) => [name, node.visits + (node.result ? 1 : 0)]),
    ),
    owner: head.owner ?? undefined,
    timestamp: head.updatedAt,
  };
}
