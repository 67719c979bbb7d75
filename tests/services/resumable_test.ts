import assert from "node:assert/strict";
import pg from "pg";
import { postgresStore } from "../../server/stores/postgres.ts";
import { aborted, held, textOf, withServers } from "../server/harness.ts";
import {
  CHAT,
  dump,
  HI,
  readAll,
  startReplica,
  streamIdOf,
  watch,
} from "../server/resumable_support.ts";
import { serviceUrl } from "../support/services.ts";

Deno.test(
  "two servers on PostgreSQL resume, cancel and erase each other's streams",
  withServers(async (start) => {
    const schema = `test-${crypto.randomUUID()}`;
    function connect() {
      const connectionString = serviceUrl("POSTGRES");
      const client = new pg.Pool({ connectionString, max: 2 });
      start.afterwards(() => client.end());
      return postgresStore({ client, schema });
    }
    const [whole, stopped, lost] = [held("Half \0😀", "done"), held(), held()];
    const script = [whole.reply, stopped.reply, lost.reply];
    const a = await startReplica(start, connect(), { script });
    const store = connect();
    const b = await startReplica(start, store);
    async function begin() {
      const line = await watch(a, CHAT, { body: HI });
      await line.until("text-delta");
      line.leave();
      return line.frames;
    }
    const rest = (had) => watch(b, CHAT, { body: HI, after: had.at(-1).id });

    const had = await begin();
    // More readers than the pool has connections.
    const readers = await Promise.all(Array(8).fill(had).map(rest));
    whole.release();
    const original = await readAll(a, `/streams/${streamIdOf(had)}`);
    assert.equal(textOf(original), "Half \0😀done");
    for (const reader of readers) {
      assert.deepEqual([...had, ...await reader.until()], original);
    }
    for (let count = 1; count <= original.length; count++) {
      const reader = await rest(original.slice(0, count));
      assert.deepEqual(await reader.until(), original.slice(count));
    }

    const second = await begin();
    const cancel = `/streams/${streamIdOf(second)}/cancel`;
    assert.equal((await b.post(cancel, {}, { user: "bob" })).status, 404);
    assert.deepEqual((await b.post(cancel, {}, { user: "ann" })).body, {
      cancelled: true,
    });
    await aborted((await stopped.asked).signal);
    const told = await (await rest(second)).until();
    assert.equal(told.at(-1).code, "RUN_ABORTED");

    const id = streamIdOf(await begin());
    const follower = await watch(b, `/streams/${id}`);
    await follower.until("text-delta");
    await a.die();
    assert.equal((await follower.until()).at(-1).code, "STREAM_RESUME_GAP");
    assert.equal(b.model.requests.length, 0);

    await b.request("DELETE", "/threads/t", { user: "ann" });
    assert.equal(await dump(store), "[]");
  }),
);
