import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import process from "node:process";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { serviceUrl } from "../support/services.ts";
import { PAUSES } from "../swarms/team.ts";
import { serve } from "./swarm_server.ts";

const SCRIPT = fileURLToPath(new URL("./swarm_server.ts", import.meta.url));
const STRATEGIES = Object.keys(PAUSES);

/** Gives `body` a server of this process's, and a way to crash another on the same data. */
async function withServer(approvals, body) {
  const url = serviceUrl("POSTGRES");
  const job = { url, schema: `test-${crypto.randomUUID()}`, approvals };
  const paid = [];
  let killedInStore = false;
  const { send, close } = serve(
    job,
    (strategy, payer) => void paid.push(`${strategy} ${payer}`),
  );
  async function crash(requests, dieAtCommit?) {
    killedInStore = dieAtCommit !== undefined;
    const own = { ...job, leaseMs: 4_000, requests, dieAtCommit };
    const child = spawn(
      process.execPath,
      ["run", "-A", "--no-check", SCRIPT, JSON.stringify(own)],
      { stdio: ["ignore", "pipe", "inherit"] },
    );
    const [printed, ending] = await Promise.all([
      text(child.stdout),
      once(child, "close"),
    ]);
    assert.deepEqual(ending, [null, "SIGKILL"]);
    paid.push(...printed.split("\n").filter(Boolean));
  }
  /** Each turn's note and the exchange are there once, and nobody has paid twice. */
  async function audit(strategy, { status, output, threadId, error }) {
    assert.equal(status, "completed", `${strategy}: ${error?.message}`);
    const path = `/swarms/${strategy}/blackboard`;
    const { notes } = (await send({ path })).sections;
    const turns = PAUSES[strategy].reduce((sum, n) => sum + n);
    assert.deepEqual([notes.length, new Set(notes).size], [turns, turns]);
    const own = paid.filter((line) => line.startsWith(strategy));
    assert.deepEqual(own, [...new Set(own)]);
    // A kill between "started" and the effect leaves a call that is never made.
    if (!killedInStore) assert.equal(own.length, turns);
    if (!threadId) return;
    const { messages } = await send({ path: `/threads/${threadId}` });
    assert.deepEqual(messages.map(({ content }) => content), ["go", output]);
  }
  try {
    await body({ send, crash, audit, paid });
  } finally {
    await close();
  }
}

function startOf(strategy, threaded) {
  const body = { input: "go", ...threaded && { threadId: strategy } };
  return { path: `/swarms/${strategy}/run`, body, key: strategy };
}

function approvalOf({ runId, pauseId }) {
  const body = { pauseId, defaultDecision: { approved: true } };
  return { path: `/runs/${runId}/resume`, body, key: pauseId };
}

const CRASHES = [["in a tool"], ["early", 25], ["late", 65]];

for (const threaded of [true, false]) {
  const where = threaded ? "on a thread" : "with no thread";

  for (const [when, dieAtCommit] of CRASHES) {
    Deno.test(`a swarm ${where} that is killed ${when} finishes when its request is sent again`, () =>
      withServer(false, async ({ send, crash, audit }) => {
        const requests = STRATEGIES.map((name) => startOf(name, threaded));
        await crash(requests, dieAtCommit);
        const answers = await Promise.all(requests.map(send));
        for (const [i, name] of STRATEGIES.entries()) {
          await audit(name, answers[i]);
        }
      }));
  }

  Deno.test(`a swarm ${where} that is killed in an approved tool spends that approval once`, () =>
    withServer(true, async ({ send, crash, audit, paid }) => {
      const pauses = await Promise.all(
        STRATEGIES.map((name) =>
          send({ ...startOf(name, threaded), key: undefined })
        ),
      );
      assert.deepEqual(paid, []);
      await crash(pauses.map(approvalOf));
      const answers = await Promise.all(pauses.map(async (answer) => {
        while (answer.status === "paused") {
          answer = await send(approvalOf(answer));
        }
        return answer;
      }));
      for (const [i, name] of STRATEGIES.entries()) {
        await audit(name, answers[i]);
      }
    }));
}
