/**
 * `interrupt` and `once`: what a tool or a node uses to ask a question and to
 * survive being started over for the answer.
 * @module
 */

import { failure } from "../protocol/error.ts";
import { asJson } from "../protocol/json.ts";
import type { Interrupt } from "../protocol/run.ts";
import { compileSchema, type Schema } from "../protocol/schema.ts";
import { checkId } from "./check.ts";
import { Places } from "./places.ts";
import type { Scope } from "./run.ts";
import { Paused } from "./waits.ts";

/** A question for the run's owner. */
export interface Question<Answer = unknown> {
  /** Why it is asked, for programs. */
  reason: string;
  /** The question, for people. */
  message: string;
  /** What the answer must fit. Without one, any JSON does. */
  responseSchema?: Schema<Answer>;
  /** When it can no longer be answered. */
  expiresAt?: Date | string | number;
  /**
   * How a client should present it.
   * @default "input"
   */
  kind?: "input" | "plan" | "budget";
  /** JSON to show beside it. */
  details?: unknown;
}

/** Functions that a tool or a node finds on its context. */
export interface DurableSteps {
  /**
   * Pauses the run to ask. On resume the tool or node starts over, and this
   * call gives the answer. Catching the pause does not cancel it.
   */
  interrupt<Answer = unknown>(question: Question<Answer>): Promise<Answer>;
  /**
   * Runs `effect` at most once for this `key`, however often the tool or node
   * starts over, and gives its result as it reads back from JSON.
   */
  once<T>(key: string, effect: () => T | Promise<T>): Promise<T>;
}

/** Who is taking the steps. */
export interface Asker {
  /** Unique within the run's record, and the same when the work starts over. */
  id: string;
  /** Whether an effect of unknown outcome may be run again. */
  idempotent?: boolean;
  /** Shown with each question. */
  about?: Pick<Interrupt, "toolCallId" | "toolName">;
}

/** The steps of one attempt at a tool call or a node. */
export class Steps implements DurableSteps {
  /** Whether something has paused the work, whatever the work then did with that. */
  paused = false;
  readonly #scope: Scope;
  readonly #asker: Asker;
  #questions: Places | undefined;
  #agents: Places | undefined;
  #effects: Map<string, Promise<unknown>> | undefined;
  #underWay: Set<Promise<unknown>> | undefined;
  #closed = false;

  /** Keeps answers and results in the scope's branch of the journal. */
  constructor(scope: Scope, asker: Asker) {
    this.#scope = scope;
    this.#asker = asker;
  }

  /** See {@link DurableSteps.interrupt}. */
  interrupt<Answer>(question: Question<Answer>): Promise<Answer> {
    return this.track(() => {
      const { reason, message, details } = question;
      this.#questions ??= new Places(this.#scope.journal.at("question"));
      // A question in other words is another question, and is asked afresh.
      const kind = JSON.stringify([reason, message]);
      return this.#ask(question, this.#questions.claim(kind, details));
    });
  }

  /** Runs an agent in the branch of the journal that this call had on earlier tries. */
  agent<T>(
    name: string,
    input: unknown,
    run: (scope: Scope) => Promise<T>,
  ): Promise<T> {
    return this.track(() => {
      const { journal } = this.#scope;
      this.#agents ??= new Places(journal.at("agent"));
      const n = this.#agents.claim(name, input);
      return run({ ...this.#scope, journal: journal.at("within").at(`${n}`) });
    });
  }

  /** See {@link DurableSteps.once}. */
  once<T>(key: string, effect: () => T | Promise<T>): Promise<T> {
    const effects = this.#effects ??= new Map();
    if (!effects.has(key)) {
      const result = this.track(() => this.#once(key, effect));
      effects.set(key, result);
      result.catch(() => effects.delete(key));
    }
    return effects.get(key);
  }

  /** Runs journaled work on behalf of the tool or node, and notes if it pauses. */
  track<T>(work: () => Promise<T>): Promise<T> {
    const result = (async () => {
      if (this.#closed) {
        throw failure("RUN_ABORTED", "This tool call or node has ended.");
      }
      this.#scope.stopper.check();
      return await work();
    })();
    const underWay = this.#underWay ??= new Set();
    const settled: Promise<unknown> = result
      .catch((error) => this.paused ||= error instanceof Paused)
      .finally(() => underWay.delete(settled));
    underWay.add(settled);
    return result;
  }

  /** Refuses further steps. @returns A promise if some are still under way. */
  close(): Promise<unknown> | undefined {
    this.#closed = true;
    return this.#underWay?.size ? Promise.all(this.#underWay) : undefined;
  }

  async #ask<Answer>(question: Question<Answer>, n: number): Promise<Answer> {
    const { run, journal } = this.#scope;
    if (run.plan.unattended) {
      throw failure("RUN_PAUSED", "Nobody can answer a question in this run.");
    }
    const { responseSchema, expiresAt, kind = "input" } = question;
    const schema = responseSchema &&
      compileSchema(responseSchema, "A question's responseSchema");
    const answers = journal.at("answer");
    let problem: string | undefined;
    while (true) {
      let answer = answers.get<{ value?: unknown }>(`${n}`);
      if (!answer) {
        const id = `${this.#asker.id}#${n}`;
        answer = run.waits.take(journal, {
          id,
          target: run.plan.target,
          scope: run.scope,
          question: asJson({
            id,
            kind,
            reason: question.reason,
            message: question.message + (problem ? ` (${problem})` : ""),
            responseSchema: schema?.json,
            expiresAt: expiresAt === undefined
              ? undefined
              : new Date(expiresAt).toISOString(),
            ...this.#asker.about,
            details: question.details,
          }),
        });
        answers.set(`${n}`, answer);
      }
      if (!("value" in answer)) {
        throw failure("INTERRUPT_EXPIRED", "The question expired unanswered.");
      }
      if (!schema) return answer.value as Answer;
      const checked = await schema.check(answer.value);
      if (checked.problem === undefined) return checked.value;
      // A refinement that JSON Schema could not express: ask again.
      problem = checked.problem;
      answers.delete(`${n}`);
    }
  }

  async #once<T>(key: string, effect: () => T | Promise<T>): Promise<T> {
    checkId(key ?? null, "The key of once()");
    const { run, journal, stopper } = this.#scope;
    const effects = journal.at("once");
    const earlier = effects.get<{ done?: true; value?: T }>(key);
    if (earlier?.done) return asJson(earlier.value as T);
    if (earlier && !this.#asker.idempotent) {
      throw failure(
        "OUTCOME_UNKNOWN",
        `The step "${key}" started earlier and may have taken effect.`,
      );
    }
    if (this.paused) throw new Paused();
    effects.set(key, {});
    await run.flush();
    if (stopper.reason) {
      effects.set(key, earlier);
      throw stopper.reason;
    }
    let value: T;
    try {
      value = await effect();
    } catch (error) {
      // An effect that was cut off may still have happened.
      if (!stopper.reason) effects.delete(key);
      throw error;
    }
    effects.set(key, { done: true, value: asJson(value) });
    await run.flush();
    return asJson(value);
  }
}
