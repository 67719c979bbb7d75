/**
 * Callers that behave as real ones should, and the faults that are dealt to the
 * cluster under them.
 * @module
 */

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Reading } from "./chaos_streams.ts";
import { sql, until } from "./replica_cluster.ts";

const SERVERS = ["a", "b", "c"];
const EVERYONE = [...SERVERS, "worker1", "worker2"];

/** Gives numbers in [0, 1) that depend only on the seed. */
export function seeded(seed) {
  let state = Math.imul(seed, 0x9e3779b1) >>> 0;
  const random = () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return state / 2 ** 32;
  };
  random.pick = (items) => items[Math.floor(random() * items.length)];
  return random;
}

/** Sends runs to a cluster, and keeps what its callers were told. */
export class Driver {
  /** Every run that was asked for: `tag`, `threadId`, and what came of it. */
  runs = [];
  /** How many times each thing happened. */
  counts = {};
  processes = {};
  /** The fault that is under way. */
  dealing;
  #cluster;
  #postgres;
  #signal;

  /** @param signal Ends every caller, so that a failure cannot leave one going. */
  constructor(cluster, postgres, signal) {
    this.#cluster = cluster;
    this.#postgres = postgres;
    this.#signal = signal;
  }

  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  /** What has not ended, for the report of a storm that is stuck. */
  get pending() {
    const runs = this.runs.filter(({ output, code }) => !output && !code)
      .map((run) => ({ ...run, readings: run.readings?.length }));
    return { fault: this.dealing, runs, counts: this.counts };
  }

  start(names = EVERYONE) {
    return Promise.all(names.map(async (name) => {
      this.processes[name] = await this.#cluster.start(name);
    }));
  }

  /** Tries the servers in turn until one gives an answer that is final. */
  async #insist(random, call) {
    let at = Math.floor(random() * SERVERS.length);
    for (let patience = 3_000;; at++) {
      this.#signal.throwIfAborted();
      const signal = AbortSignal.timeout(patience);
      try {
        return await call(this.processes[SERVERS[at % SERVERS.length]], signal);
      } catch (error) {
        if (error instanceof assert.AssertionError) throw error;
        if (error.status < 500 && error.code !== "THREAD_BUSY") throw error;
        assert.notEqual(error.code, "INTERNAL_ERROR");
        this.count("retries");
        // A busy machine must not be taken for a frozen server for ever.
        if (signal.aborted) patience *= 2;
        else await sleep(100);
      }
    }
  }

  /** One request, sent with one key however often it takes. Some callers hang up first. */
  #request(random, send, idempotencyKey = crypto.randomUUID()) {
    let hangUp = random() < 0.1 && Math.floor(random() * 60);
    return this.#insist(random, (server, signal) => {
      if (hangUp !== false) {
        signal = AbortSignal.timeout(hangUp);
        hangUp = false;
        this.count("hang-ups");
      }
      return send(server, { idempotencyKey, signal });
    });
  }

  /** Reads a stream to its end. It drops its connection up to twice, and comes back to any server. */
  async #follow(random, run, connect, reading = new Reading()) {
    for (let drops = Math.floor(random() * 3); !reading.end; drops--) {
      const limit = reading.frames.length + 1 + Math.floor(random() * 6);
      await this.#insist(random, (server, signal) =>
        reading.read(
          (headers) => connect(server, headers, signal),
          () => drops > 0 && reading.frames.length >= limit,
          signal,
        ));
      if (!reading.end) this.count("dropped streams");
    }
    (run.readings ??= []).push(reading);
    this.count(`streams ended by ${reading.end}`);
    return reading;
  }

  /** Asks on a streaming route, then with the same key for the whole answer. */
  async #streamed(random, run, path, body, send) {
    const key = crypto.randomUUID();
    const reading = await this.#follow(
      random,
      run,
      (server, headers, signal) =>
        server.send(path, body, { "idempotency-key": key, ...headers }, signal),
    );
    // `start` comes before the run has its thread.
    run.acknowledged ||= reading.events
      .some(({ type }) => !/^(start|error)$/.test(type));
    if (random() < 0.3) {
      // A second reader joins from some frame, as a reloaded page does.
      const { id } = random.pick(reading.frames.slice(0, -1));
      const attach = (server, headers, signal) =>
        server.send(`/streams/${id.split(":")[0]}`, undefined, headers, signal);
      await this.#follow(random, run, attach, new Reading(id));
    }
    const answer = await this.#request(random, send, key);
    reading.output = answer.output;
    return answer;
  }

  async #inBackground(random, run, body) {
    const { id } = await this.#request(
      random,
      (server, options) => server.agents.submit("clerk", body, options),
    );
    run.acknowledged = true;
    run.jobId = id;
    this.count("jobs");
    const reading = random() < 0.5 && await this.#follow(
      random,
      run,
      (server, headers, signal) =>
        server.send(`/jobs/${id}/stream`, undefined, headers, signal),
    );
    for (;; await sleep(150)) {
      const { result, error } = await this.#insist(
        random,
        (server, signal) => server.jobs.get(id, { signal }),
      );
      if (error) throw error;
      if (!result) continue;
      if (reading) reading.output = result.output;
      return result;
    }
  }

  /** Takes one message through to its end, deciding its approval if it has one. */
  async play(random, { tag, threadId, verb, how, mishap = "" }) {
    const run = { tag, threadId, verb, how };
    this.runs.push(run);
    const body = { threadId, input: `${verb} ${tag} ${mishap}`.trim() };
    const ask = (path, body, send) =>
      how === "stream"
        ? this.#streamed(random, run, `/agents/clerk/${path}`, body, send)
        : this.#request(random, send);
    try {
      let answer = how === "job"
        ? await this.#inBackground(random, run, body)
        : await ask(
          "stream",
          body,
          (server, options) => server.agents.run("clerk", body, options),
        );
      run.acknowledged = true;
      if (answer.status === "paused") {
        run.approved = !!mishap || random() < 0.85;
        if (mishap) this.#cluster.open(`${tag}.paused`);
        this.count("approvals");
        const decision = { defaultDecision: { approved: run.approved } };
        const paused = { threadId, pauseId: answer.pauseId };
        answer = await ask(
          "resume/stream",
          { ...decision, pauseId: paused.pauseId, threadId },
          (server, options) =>
            server.agents.resume("clerk", paused, decision, options),
        );
      }
      assert.equal(answer.status, "completed");
      run.output = answer.output;
      this.count("completed");
    } catch (error) {
      // Another caller's message came first, or the run's process lost the thread.
      if (
        !/^(RUN_NOT_PAUSED|RUN_INTERRUPTED|OUTCOME_UNKNOWN)$/.test(error.code)
      ) {
        throw error;
      }
      run.code = error.code;
      this.count(error.code);
    }
  }

  /** Has a process strike itself at the worst moment of a run, and sees that run through. */
  async #ambush(random, how, where, what) {
    const tag = `x${this.runs.length}`;
    const mishap = `${where}:${what}`;
    const verb = where === "approved" ? "pay" : "act";
    const played = this.play(random, { tag, threadId: tag, verb, how, mishap });
    const [{ by }] = await Promise.all([
      this.#cluster.noted(what, tag),
      played,
    ]);
    if (what === "freeze") return this.processes[by].signal("SIGCONT");
    await this.processes[by].exited;
    await this.start([by]);
  }

  /**
   * Each ends with every process up again. A frozen server's run is a resumable
   * stream, so that only the fence can stop it, and not its caller's leaving.
   */
  faults = {
    "freeze before a server's effect": (random) =>
      this.#ambush(random, "stream", "model", "freeze"),
    "freeze before a worker's effect": (random) =>
      this.#ambush(random, "job", "model", "freeze"),
    "freeze between an approval and its effect": (random) =>
      this.#ambush(random, "stream", "approved", "freeze"),
    "death in a server's effect": (random) =>
      this.#ambush(random, "run", "tool", "die"),
    "death in a worker's effect": (random) =>
      this.#ambush(random, "job", "tool", "die"),
    SIGKILL: async (random) => {
      const name = random.pick(EVERYONE);
      await this.processes[name].stop("SIGKILL");
      await this.start([name]);
    },
    SIGSTOP: async (random) => {
      const victim = this.processes[random.pick(EVERYONE)];
      victim.signal("SIGSTOP");
      // Some wake within their leases, and some after.
      await sleep(500 + random() * 3_000);
      victim.signal("SIGCONT");
    },
    "dropped database connections": () =>
      sql(
        this.#postgres.url,
        `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
         WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`,
      ),
    "database restart": () => this.#postgres.restart(),
  };

  /** Keeps `callers` busy until `target` runs have completed and every fault has been dealt. */
  async storm({ seed, callers, target, faults }) {
    const completed = () => this.counts.completed ?? 0;
    let dealt = false;
    const deal = async () => {
      const random = seeded(seed);
      const deck = faults.map((name) => [random(), name]).sort();
      for (const [i, [, name]] of deck.entries()) {
        await until(() => {
          this.#signal.throwIfAborted();
          return completed() >= target * (i + 1) / (deck.length + 2);
        });
        this.dealing = name;
        await this.faults[name](seeded(seed + i + 1));
        this.dealing = undefined;
        this.count(name);
      }
      dealt = true;
    };
    const call = async (_, caller) => {
      for (let n = 0; !dealt || completed() < target; n++) {
        const random = seeded(seed + 1_000 * n + 100 + caller);
        // A quarter go to threads that other callers are using too.
        const threadId = random() < 0.25
          ? `shared-${Math.floor(this.runs.length / 16)}`
          : `own-${caller}-${Math.floor(n / 8)}`;
        await this.play(random, {
          tag: `r${caller}-${n}`,
          threadId,
          verb: random.pick(["pay", "pay", "act", "say"]),
          how: random.pick(["run", "stream", "job"]),
        });
      }
    };
    await Promise.all([deal(), ...Array.from({ length: callers }, call)]);
  }
}
