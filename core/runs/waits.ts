/**
 * What a run is waiting for, however deep inside it the asking happened.
 * @module
 */

import { CogitatorError } from "../protocol/error.ts";
import { generateId } from "../protocol/id.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { Interrupt, Pause, PendingApproval } from "../protocol/run.ts";
import type { Journal } from "./journal.ts";

/** Thrown to unwind work that cannot go on until a {@link Wait} is answered. */
export class Paused extends CogitatorError {
  /** Makes the signal. */
  constructor() {
    super({ code: "RUN_PAUSED", message: "The run is paused for an answer." });
  }
}

/** The record of a decision on a tool call. */
export interface Verdict {
  /** Whether the call may run. */
  approved: boolean;
  /** Who decided, unless they were anonymous. */
  decidedBy?: string;
  /** When, in epoch milliseconds. */
  decidedAt: number;
  /** Why, in their words. */
  reason?: string;
  /** What they approved in place of the model's arguments. */
  updatedArguments?: JsonObject;
}

/** What a run was started as. */
export interface RunTarget {
  /** Which kind of thing runs. */
  type: "agent" | "workflow" | "swarm";
  /** The name that it is served under. */
  name: string;
}

/** One approval or question, from the asking until its asker takes the answer. */
export interface Wait {
  /** A tool call's id, or a question's. */
  id: string;
  /** The journal branch of the work that asked. */
  path: string;
  /** What must be resumed to answer it. */
  target: RunTarget;
  /** The name of the agent whose tool it concerns. */
  agent?: string;
  /** The asking run's scope. */
  scope?: unknown;
  /** That run had deps, so an approver cannot go on with it unless the runtime builds them. */
  hadDeps?: boolean;
  /** Set for an approval. */
  approval?: PendingApproval;
  /** Set for a question. */
  question?: Interrupt;
  /** Orders waits by when they were asked. */
  order: number;
  /** The pause in which it was first shown. Until then nobody can answer it. */
  pauseId?: string;
  /** The conversation has moved on, and no longer stands still for it. */
  deferred?: true;
  /** Neither field is set for a question that expired. */
  answer?: { verdict?: Verdict; value?: unknown };
}

interface Pauses {
  /** The latest pause. */
  id?: string;
  count: number;
  /** How many waits there have ever been. */
  asked: number;
}

/** How many answered waits a record remembers, so that their ids are not used again. */
const REMEMBERED = 200;

/**
 * For a journal's waits, the ids of those asked at or below each path. Each call
 * of a turn looks for its own, which must not take a pass over all of them.
 */
const indexes = new WeakMap<Journal, Map<string, Set<string>>>();

const byOrder = (a: Wait, b: Wait): number => a.order - b.order;

function addTo(index: Map<string, Set<string>>, { id, path }: Wait): void {
  for (let end = 0; (end = path.indexOf("/", end) + 1);) {
    const above = path.slice(0, end);
    index.set(above, (index.get(above) ?? new Set<string>()).add(id));
  }
}

/** Whether a question can no longer be answered. */
export function isTooLate({ expiresAt }: Interrupt): boolean {
  return Date.parse(expiresAt ?? "") <= Date.now();
}

/** The waits of one record. */
export class Waits {
  readonly #root: Journal;
  readonly #waits: Journal;
  readonly #past: Journal;

  /** Views the waits in a record's journal. */
  constructor(root: Journal) {
    this.#root = root;
    this.#waits = root.at("wait");
    this.#past = root.at("waited");
  }

  /** The id of the latest pause, and how many there have been. */
  get pauses(): Readonly<Pauses> {
    return this.#root.get<Pauses>("pauses") ?? { count: 0, asked: 0 };
  }

  /** One wait. */
  get(id: string): Wait | undefined {
    return this.#waits.get<Wait>(id);
  }

  /** Every wait, oldest first. */
  all(): Wait[] {
    return this.#waits.entries<Wait>().map(([, wait]) => wait)
      .sort(byOrder);
  }

  /** Those that were asked in a branch or below it, oldest first. */
  within({ path }: Journal): Wait[] {
    let index = indexes.get(this.#waits);
    if (!index) {
      indexes.set(this.#waits, index = new Map());
      for (const wait of this.all()) addTo(index, wait);
    }
    return [...index.get(path) ?? []].flatMap((id) => this.get(id) ?? [])
      .filter((wait) => wait.path.startsWith(path)).sort(byOrder);
  }

  /** The waits that have no answer yet. */
  open(): Wait[] {
    return this.all().filter((wait) => !wait.answer);
  }

  /** The open waits that have been in a pause, and so can be answered. */
  shown(): Wait[] {
    return this.open().filter((wait) => wait.pauseId);
  }

  /** The shown waits that the run stands still for. There are some exactly while it is paused. */
  blocking(): Wait[] {
    return this.shown().filter((wait) => !wait.deferred);
  }

  /** Who answered a wait that is gone; `undefined` if none had this id lately. */
  past(id: string): { by?: string } | undefined {
    return this.#past.get(id);
  }

  /**
   * Takes the answer to a wait, which is then gone. The wait is shown under
   * `asking.id` unless another has had that id, so no answer fits two waits.
   * @param asker The branch of the work that asks; the same on each try.
   * @throws {Paused} Until there is an answer, having recorded the wait.
   */
  take(
    asker: Journal,
    asking: Omit<Wait, "path" | "order" | "pauseId" | "answer">,
  ): NonNullable<Wait["answer"]> {
    const ids = asker.at("asking");
    const wait = this.get(ids.get<string>(asking.id) ?? "");
    if (wait?.answer) {
      ids.delete(asking.id);
      this.remove(wait);
      return wait.answer;
    }
    if (!wait) {
      const id = this.knows(asking.id) ? generateId(asking.id) : asking.id;
      const { pauses } = this;
      const { approval, question } = asking;
      ids.set(asking.id, id);
      this.#root.set("pauses", { ...pauses, asked: pauses.asked + 1 });
      this.save({
        ...asking,
        id,
        path: asker.path,
        order: pauses.asked,
        approval: approval && { ...approval, toolCallId: id },
        question: question && { ...question, id },
      });
    }
    throw new Paused();
  }

  /** Whether a wait has this id, or lately had. */
  knows(id: string): boolean {
    return !!(this.get(id) ?? this.past(id));
  }

  /** Stores a changed wait. */
  save(wait: Wait): void {
    const listed = wait.approval?.needsApprover && wait.pauseId && !wait.answer;
    this.#waits.set(wait.id, wait, listed ? "approval" : undefined);
    const index = indexes.get(this.#waits);
    if (index) addTo(index, wait);
  }

  /** Ends a wait, answered or not. */
  remove({ id, order, answer }: Wait): void {
    this.#waits.delete(id);
    this.#past.set(id, { order, by: answer?.verdict?.decidedBy });
    if (order % REMEMBERED !== 0) return;
    for (const [old, past] of this.#past.entries<{ order: number }>()) {
      if (past.order < order - REMEMBERED) this.#past.delete(old);
    }
  }

  /**
   * Makes the open waits answerable. It is the same pause as before unless
   * something new was asked.
   * @returns Whether this is a new pause.
   */
  publish(): boolean {
    const unseen = this.open().filter((wait) => !wait.pauseId);
    if (unseen.length === 0) return false;
    const { pauses } = this;
    const id = generateId("pause");
    this.#root.set("pauses", { ...pauses, id, count: pauses.count + 1 });
    for (const wait of unseen) this.save({ ...wait, pauseId: id });
    return true;
  }

  /** Shows some of the waits to a client. */
  view(waits: readonly Wait[]): Pause {
    const pause: Pause = {
      pauseId: this.pauses.id!,
      pendingApprovals: waits.flatMap((wait) => wait.approval ?? []),
    };
    if (waits.some((wait) => wait.question)) {
      pause.interrupts = waits.map(({ id, question, approval }) =>
        question ?? {
          id,
          kind: "approval",
          reason: "tool_approval",
          message: `Approve the call to ${approval!.toolName}?`,
          toolCallId: id,
          toolName: approval!.toolName,
        }
      );
    }
    return pause;
  }
}
