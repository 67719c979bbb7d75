import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { serveModel } from "../../server/cli/serve_model.ts";
import { obedientModel, yes } from "./support.ts";

const SERVER = fileURLToPath(new URL("crash_server.ts", import.meta.url));

async function startServer(env) {
  const child = spawn(Deno.execPath(), ["run", "-A", "--no-check", SERVER], {
    env: { ...process.env, NO_COLOR: "1", ...env },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const [port] = await Promise.race([once(child.stdout, "data"), exited]);
  return { child, exited, url: `http://127.0.0.1:${parseInt(port)}` };
}

for (const keyed of [true, false]) {
  const client = keyed
    ? "sends the request again under its key"
    : "reads the thread and moves on";
  Deno.test(`a server killed at each step of an approved call repeats and loses nothing, when its client ${client}`, async () => {
    const folder = mkdtempSync(join(tmpdir(), "crash-"));
    const lines = (file) =>
      readFileSync(join(folder, file), { encoding: "utf8", flag: "a+" })
        .split("\n").filter(Boolean).map((line) => JSON.parse(line));
    const model = obedientModel();
    const served = await serveModel(model);
    const env = { FOLDER: folder, MODEL_URL: served.baseUrl };
    let server = await startServer(env);

    async function play(order) {
      const threadId = `t${order}`,
        input = `refund ${order}`,
        user = `u${order}`;
      const before = model.requests.length;
      let crashed = false;
      /** Gives `undefined` if the server died, once another is up. */
      async function send(path, body, key) {
        let response, answer;
        try {
          response = await fetch(server.url + path, {
            method: body ? "POST" : "GET",
            headers: {
              user,
              "content-type": "application/json",
              ...keyed && key && { "idempotency-key": key },
            },
            body: body && JSON.stringify({ threadId, ...body }),
          });
          answer = await response.json();
        } catch {
          assert.deepEqual(await server.exited, [null, "SIGKILL"]);
          crashed = true;
          server = await startServer(env);
          return keyed ? send(path, body, key) : undefined;
        }
        assert.equal(response.status, 200, JSON.stringify(answer));
        return answer;
      }
      const read = () => send(`/threads/${threadId}`);
      const approve = ({ pauseId }) =>
        send(
          "/agents/shop/resume",
          { pauseId, defaultDecision: yes },
          "approve",
        );

      await send(`/die?after=${order}`);
      const paused = await send("/agents/shop/run", { input }, "ask");
      const reachedModel = model.requests.length > before;
      let finished = paused && await approve(paused);
      await send("/die?after=Infinity");
      const left = await read();
      if (left.pauseId) finished = await approve(left);
      if (keyed) assert.equal(finished.output, "done");

      const where = `killed ${lines("deaths").at(-1)}, step ${order}`;
      const next = await send("/agents/shop/run", { input: "hello" });
      assert.deepEqual([next.status, next.output, model.refused], [
        "completed",
        "done",
        [],
      ], where);

      const { messages } = await read();
      const count = (content) =>
        messages.filter((message) => message.content === content).length;
      assert.ok(
        count(input) === 1 || (count(input) === 0 && !paused && !reachedModel),
        where,
      );
      const effects = lines("effects").filter((each) => each === order).length;
      const unknown = messages.some(({ error }) =>
        error?.startsWith("Outcome unknown")
      );
      assert.ok(
        unknown ? effects <= 1 : effects === count("refunded") && effects <= 1,
        where,
      );
      if (paused) assert.ok(unknown || effects === 1, where);
      if (finished) assert.equal(count("done"), 2, where);

      const billed = lines("usage").filter(({ userId }) => userId === user);
      assert.ok(
        new Set(billed.map(({ callId }) => callId)).size >=
          model.requests.length - before,
        where,
      );
      return crashed;
    }

    try {
      let order = 0;
      while (await play(order)) order++;
      assert.equal(new Set(lines("deaths")).size, 7);
      assert.ok(order > 15);
    } finally {
      server.child.stdin.end();
      await server.exited;
      await served.close();
      rmSync(folder, { recursive: true });
    }
  });
}
