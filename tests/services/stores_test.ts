import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { Redis } from "ioredis";
import pg from "pg";
import { postgresStore } from "../../server/stores/postgres.ts";
import { redisStore } from "../../server/stores/redis.ts";
import { serviceUrl, startPostgres, startRedis } from "../support/services.ts";
import { CREATE, leaseOn, testStore } from "../support/store_suite.ts";

const unique = () => `Test-${crypto.randomUUID()}`;
const lease = leaseOn("a");
const UNAVAILABLE = { code: "MEMORY_UNAVAILABLE", statusCode: 503 };

/** Makes closing the store close its client too. */
function owning(store, end) {
  const close = store.close.bind(store);
  return Object.assign(store, {
    close: () => close().then(end),
    [Symbol.asyncDispose]: () => store.close(),
  });
}

function onPostgres(connectionString, options = {}, poolOptions = {}) {
  const client = new pg.Pool({ connectionString, ...poolOptions });
  const store = postgresStore({ client, schema: unique(), ...options });
  return Object.assign(owning(store, () => client.end()), { client });
}

function onRedis(url, options = {}, clientOptions = {}) {
  const client = new Redis(url, clientOptions).on("error", () => {});
  const store = redisStore({ client, keyPrefix: unique(), ...options });
  return Object.assign(owning(store, () => client.disconnect()), { client });
}

/** A relay to a server, which can lose what the server sends. */
async function relayTo(target) {
  const url = new URL(target);
  const port = Number(url.port);
  const relay = { onAnswer: undefined };
  const sockets = [];
  const server = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    sockets.push(near);
    near.pipe(far);
    far.on(
      "data",
      (data) => relay.onAnswer ? relay.onAnswer(near, data) : near.write(data),
    );
    near.on("error", () => {}).on("close", () => far.destroy());
    far.on("error", () => {}).on("close", () => near.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  url.port = server.address().port;
  return Object.assign(relay, {
    url: url.href,
    [Symbol.dispose]() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  });
}

/** Waits until a store answers, however slow the machine is. */
async function recovery(store) {
  for (let tries = 0; tries < 100; tries++) {
    if (await store.ping().then(() => true, () => false)) return;
  }
  await store.ping();
}

testStore("postgresStore", () => onPostgres(serviceUrl("POSTGRES")));
testStore(
  "postgresStore behind PgBouncer",
  () => onPostgres(serviceUrl("PGBOUNCER")),
);
testStore("redisStore", () => onRedis(serviceUrl("REDIS")));

for (const service of ["POSTGRES", "PGBOUNCER"]) {
  Deno.test(`postgresStore sets up its schema once when replicas start together on ${service}`, async () => {
    const schema = unique();
    const stores = Array.from(
      { length: 8 },
      () => onPostgres(serviceUrl(service), { schema }),
    );
    const answers = await Promise.all(
      stores.map((store, n) => store.acquire(leaseOn("a", `${n}`), CREATE)),
    );
    assert.equal(answers.filter(({ head }) => head).length, 1);
    await Promise.all(stores.map((store) => store.close()));
  });
}

Deno.test("postgresStore refuses a schema that a newer release has migrated", async () => {
  const schema = unique();
  await using first = onPostgres(serviceUrl("POSTGRES"), { schema });
  await first.ping();
  await first.client.query(`INSERT INTO "${schema}".migrations VALUES (99)`);
  await assert.rejects(postgresStore({ client: first.client, schema }).ping(), {
    code: "CONFIGURATION_ERROR",
    message: /version 99.*Upgrade/,
  });
});

Deno.test("redisStore refuses keys that a newer release has migrated", async () => {
  const keyPrefix = unique();
  await using store = onRedis(serviceUrl("REDIS"), { keyPrefix });
  await store.client.set(`${keyPrefix}version`, 99);
  await assert.rejects(store.ping(), {
    code: "CONFIGURATION_ERROR",
    message: /version 99/,
  });
});

Deno.test("postgresStore needs no right beyond a schema of its own", async () => {
  const name = unique();
  await using admin = onPostgres(serviceUrl("POSTGRES"));
  await admin.client.query(`CREATE ROLE "${name}" LOGIN`);
  const url = Object.assign(new URL(serviceUrl("POSTGRES")), {
    username: name,
  });
  await using store = onPostgres(url.href, { schema: name });
  await assert.rejects(store.ping(), /permission denied/);
  await admin.client.query(`CREATE SCHEMA AUTHORIZATION "${name}"`);
  assert.equal((await store.acquire(lease, CREATE)).status, "acquired");
});

Deno.test("postgresStore settles a race where transactions default to serializable", async () => {
  await using store = onPostgres(serviceUrl("POSTGRES"), {}, {
    options: "-c default_transaction_isolation=serializable",
  });
  for (const id of "abcde") {
    const answers = await Promise.all(
      [..."12345678"].map((token) => store.acquire(leaseOn(id, token), CREATE)),
    );
    assert.equal(answers.filter(({ head }) => head).length, 1);
  }
});

Deno.test("postgresStore makes one round trip per call, and one for renewals that come together", async () => {
  await using store = onPostgres(serviceUrl("POSTGRES"));
  await store.ping();
  let trips = 0;
  store.client.on("acquire", () => trips++);
  await store.acquire(lease, CREATE);
  await store.commit(lease, { append: [{ seq: 1, value: "1" }], summary: "1" });
  await store.read(lease, { log: {}, journal: true });
  await Promise.all(Array.from({ length: 50 }, () => store.renew(lease)));
  assert.equal(trips, 4);
});

Deno.test("postgresStore touches no more pages for the end of a long log than of a short one", async () => {
  const schema = unique();
  await using store = onPostgres(serviceUrl("POSTGRES"), { schema }, {
    max: 1,
  });
  const pages = [];
  for (const length of [100, 10_000]) {
    const lease = leaseOn(`${length}`);
    const append = Array.from(
      { length },
      (_, n) => ({ seq: n + 1, value: "1" }),
    );
    await store.acquire(lease, CREATE);
    await store.commit(lease, { append });
    await store.read(lease, { log: { limit: 100, newest: true } });
    const { rows } = await store.client.query(
      `EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON)
      SELECT * FROM "${schema}".read('thread"${length}"', 0, 99999, 100, true, true)`,
    );
    const [{ Plan }] = rows[0]["QUERY PLAN"];
    assert.equal(Plan["Actual Rows"], 101);
    pages.push(Plan["Shared Hit Blocks"]);
  }
  assert.ok(pages[1] <= pages[0] + 4, `pages touched: ${pages}`);
});

for (
  const [name, start, open] of [
    ["postgresStore", startPostgres, onPostgres],
    ["redisStore", startRedis, onRedis],
  ]
) {
  Deno.test(`${name} fails while its server is down, then recovers with nothing lost`, async () => {
    const server = await start();
    try {
      await server.crash();
      await using store = open(server.url, { timeout: 2_000 });
      await assert.rejects(store.ping(), UNAVAILABLE);
      await server.restart();
      await recovery(store);
      await store.acquire(lease, CREATE);
      await store.commit(lease, { summary: "1" });

      await server.crash();
      await assert.rejects(store.read(lease), UNAVAILABLE);
      await server.restart();
      await recovery(store);
      assert.equal((await store.read(lease)).head.summary, "1");
      assert.deepEqual(await store.renew(lease), { held: true });
    } finally {
      await server.stop();
    }
  });
}

Deno.test("postgresStore gives up on a connection that hangs or breaks, and uses another", async () => {
  using relay = await relayTo(serviceUrl("POSTGRES"));
  await using store = onPostgres(relay.url, { timeout: 2_000 }, { max: 1 });
  for (const onAnswer of [() => {}, (socket) => socket.destroy()]) {
    await recovery(store);
    relay.onAnswer = onAnswer;
    await assert.rejects(store.read(lease), UNAVAILABLE);
    relay.onAnswer = undefined;
  }
  await recovery(store);
});

Deno.test("postgresStore outlives a connection that is ended as it opens", async () => {
  using relay = await relayTo(serviceUrl("POSTGRES"));
  await using store = onPostgres(relay.url);
  const ready = Buffer.from("Z\0\0\0\x05I");
  const fatal = Buffer.from("E\0\0\0\x19SFATAL\0C57P01\0Mgone\0\0");
  relay.onAnswer = (socket, data) =>
    data.includes(ready)
      ? socket.end(Buffer.concat([data, fatal]))
      : socket.write(data);
  await assert.rejects(store.read(lease), UNAVAILABLE);
  relay.onAnswer = undefined;
  await recovery(store);
});

Deno.test("postgresStore never sends a commit that timed out waiting for a connection", async () => {
  await using store = onPostgres(serviceUrl("POSTGRES"), { timeout: 2_000 }, {
    max: 1,
  });
  await recovery(store);
  await store.acquire(lease, CREATE);
  const hog = await store.client.connect();
  await assert.rejects(store.commit(lease, { summary: "1" }), UNAVAILABLE);
  hog.release();
  assert.equal((await store.read(lease)).head.summary, null);
});

Deno.test("redisStore applies a commit once when the client sends it again", async () => {
  using relay = await relayTo(serviceUrl("REDIS"));
  await using store = onRedis(relay.url);
  await store.acquire(lease, CREATE);
  await store.commit(lease, {});
  relay.onAnswer = (socket) => {
    relay.onAnswer = undefined;
    socket.destroy();
  };
  const append = [{ seq: 1, value: "1" }];
  assert.deepEqual(await store.commit(lease, { append, end: "release" }), {
    held: true,
  });
  assert.equal(relay.onAnswer, undefined);
  assert.deepEqual((await store.read(lease, { log: {} })).log, append);
});

Deno.test("redisStore keeps under the client's own prefix, and leaves no key of an erased record", async () => {
  const keyPrefix = unique();
  await using store = onRedis(serviceUrl("REDIS"), { keyPrefix: ":" }, {
    keyPrefix,
  });
  await store.acquire(lease, { owner: "ada", create: true });
  await store.commit(lease, {
    append: [{ seq: 1, value: "1" }],
    set: [{ key: "k", value: "1", tag: "usage" }],
  });
  await store.erase("ada");
  assert.deepEqual(
    (await store.client.keys(`${keyPrefix}*`)).sort(),
    [`${keyPrefix}:position`, `${keyPrefix}:version`],
  );
});

Deno.test("the stores refuse a client or schema that they cannot use", () => {
  assert.throws(
    () => postgresStore({ client: new pg.Client() }),
    /needs a Pool/,
  );
  assert.throws(
    () => redisStore({ client: "redis://" }),
    /needs an ioredis client/,
  );
  for (const schema of ["", 'a"b', "a.b", "x".repeat(64)]) {
    assert.throws(
      () => postgresStore({ client: new pg.Pool(), schema }),
      /schema must be/,
    );
  }
});
