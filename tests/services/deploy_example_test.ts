import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import process from "node:process";
import { createClient } from "@cognikit/core/http";
import { ROOT } from "../support/repository.ts";
import { APPROVE, ended, until } from "./replica_cluster.ts";

Deno.test("one command starts PostgreSQL, two replicas and a worker, and a signal ends them", async () => {
  const { PATH, HOME, DENO_DIR } = process.env;
  const command = ["run", "-A", "examples/deploy/up.ts", "0", "0"];
  const up = spawn(process.execPath, command, {
    cwd: ROOT,
    env: { PATH, HOME, DENO_DIR },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(up, "close");
  let output = "";
  up.stdout.on("data", (text) => output += text);
  try {
    const urls = () => output.match(/http:\S+(?=\n)/g) ?? [];
    await until(() => {
      assert.equal(up.exitCode, null);
      return urls().length === 2 && output.includes("Taking jobs");
    });
    const [, token] = /API_TOKEN=(\S+)/.exec(output);
    const headers = { authorization: `Bearer ${token}` };
    const [a, b] = urls().map((baseUrl) => createClient({ baseUrl, headers }));
    const stranger = createClient({ baseUrl: urls()[0] });
    assert.equal((await stranger.ready()).status, "ok");
    await assert.rejects(stranger.agents.list(), { status: 401 });

    const job = await a.agents.submit("clerk", { input: "Refund order A-1." });
    const events = await Array.fromAsync(b.jobs.stream(job.id));
    assert.equal(events.at(-1).status, "paused");
    const { result } = await ended(a, job);
    const answer = await b.agents.resume("clerk", result, APPROVE);
    assert.equal(answer.output, "That is settled.");
  } finally {
    if (up.exitCode === null) process.kill(up.pid);
    await exited;
  }
  assert.equal((await exited)[0], 0);
  assert.equal(output.match(/Refunded A-1/g).length, 1);
});
