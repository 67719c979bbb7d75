/**
 * The rows of an agent that is served by Koa and keeps its threads in a database.
 * @module
 */

import { once } from "node:events";
import { mkdtempDisposable } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startPostgres } from "../../tests/support/services.ts";
import { interleave, median } from "../harness/rounds.ts";
import { OURS, type Row } from "../harness/row.ts";
import type { Model } from "../model/start.ts";
import { ask, drive, post } from "./load.ts";
import { cpuPerRun, perRun, type Rig, RUN, startRig } from "./rig.ts";

const CONTENDERS = { [OURS]: "cognikit", Mastra: "mastra" };
const BUSY = { callers: 16, ms: 500 };
const ROUNDS = { rounds: 5 };

async function onSqlite(stack: AsyncDisposableStack): Promise<Rig> {
  const folder = await mkdtempDisposable(join(tmpdir(), "cognikit-bench-"));
  return startRig(stack, CONTENDERS, { sqlite: stack.use(folder).path });
}

async function onPostgres(stack: AsyncDisposableStack): Promise<Rig> {
  const service = stack.adopt(await startPostgres(), (it) => it.stop());
  return startRig(stack, CONTENDERS, { postgres: service.url });
}

/** The median of a few timings, taken one after another. */
async function typical(time: () => Promise<number>): Promise<number> {
  const times: number[] = [];
  await drive(async () => times.push(await time()), { callers: 1, runs: 7 });
  return median(times);
}

/** Milliseconds to the first byte, with no agent in between. */
async function askDirectly({ baseUrl }: Model): Promise<number> {
  const started = performance.now();
  const body = { input: [{ role: "user" }] };
  const response = await post(`${baseUrl}/responses`, body);
  const elapsed = performance.now() - started;
  await once(response.resume(), "end");
  return elapsed;
}

function rowsOn(store: string, setUp: Row<Rig>["setUp"]): Row<Rig>[] {
  const name = store === "SQLite" ? "sqlite" : "postgres";
  return [{
    name: `${name}/cpu`,
    title: `Agent run stored in ${store}`,
    unit: "ms",
    target: { times: 4 },
    setUp,
    async measure({ model, servers }) {
      await model.play(RUN);
      return interleave(servers, (server) => cpuPerRun(server, BUSY), ROUNDS);
    },
  }, {
    name: `${name}/throughput`,
    title: `Throughput on ${store}, 16 callers`,
    unit: "runs/s",
    moreIsBetter: true,
    target: { times: 2 },
    setUp,
    async measure({ model, servers }) {
      await model.play(RUN);
      return interleave(servers, async ({ url }) => {
        const started = performance.now();
        const runs = await drive(() => ask(url, RUN), BUSY);
        return runs / (performance.now() - started) * 1_000;
      }, ROUNDS);
    },
  }, {
    name: `${name}/first-token`,
    title: `Added time to first token on ${store}`,
    unit: "ms elapsed",
    setUp,
    async measure({ model, servers }) {
      const answer = { deltas: 1 };
      await model.play(answer);
      return interleave(
        servers,
        async ({ url }) =>
          await typical(() => ask(url, answer)) -
          await typical(() => askDirectly(model)),
        ROUNDS,
      );
    },
  }, {
    name: `${name}/long-thread`,
    title: `A turn on 10,000 messages against 100, on ${store}`,
    unit: "times as long",
    target: { atMost: 1.5 },
    setUp,
    async measure({ model, servers }) {
      await model.play(RUN);
      await Promise.all(servers.map((s) => s.child.call("seed", "long", 1e4)));
      let shortThreads = 0;
      const turn = async (url: string, threadId: string) => {
        const started = performance.now();
        await ask(url, RUN, threadId);
        return performance.now() - started;
      };
      return interleave(servers, async ({ url, child }) => {
        const short = `short-${shortThreads++}`;
        await child.call("seed", short, 100);
        return await typical(() => turn(url, "long")) /
          await typical(() => turn(url, short));
      }, { rounds: 3 });
    },
  }];
}

const queries: Row<Rig> = {
  name: "postgres/queries",
  title: "Round trips to PostgreSQL for a run",
  unit: "queries",
  setUp: onPostgres,
  async measure({ model, servers }) {
    await model.play(RUN);
    // One caller, so that no query is shared between runs.
    const load = { callers: 1, runs: 3 };
    return interleave(servers, (s) => perRun(s, "queryCount", load), ROUNDS);
  },
};

/** The rows. */
export const STORED_ROWS: Row[] = [
  ...rowsOn("SQLite", onSqlite),
  ...rowsOn("PostgreSQL", onPostgres),
  queries,
];
