/**
 * Thousands of open streams in one process, a tenth of them stalled.
 * @module
 */

import assert from "node:assert/strict";
import type { IncomingMessage } from "node:http";
import { join } from "node:path";
import { createHistogram, type RecordableHistogram } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { drive, post } from "../agent/load.ts";
import { round } from "../report/table.ts";
import { readEvents } from "./caller.ts";
import type { Memory } from "./census.ts";
import { FLOOD, micros, TOKEN_INTERVAL_MS } from "./plan.ts";
import {
  count,
  type Finding,
  idle,
  lost,
  type Rig,
  startRig,
  until,
} from "./rig.ts";

const SETTLE_MS = 3_000;
const WINDOW_MS = 10_000;
/** A socket's high-water mark and one read from the model, with room for framing. */
const MAX_BACKLOG = 256 * 1_024;

/** Streams from one source, each checked token by token. */
class Audience {
  /** What went wrong. */
  readonly faults: string[] = [];
  readonly #readings: Promise<unknown>[] = [];
  #delays: RecordableHistogram | undefined;

  /** Reads a paced stream, which begins with `floods` pieces of the flood. */
  read(response: IncomingMessage, floods = 0): void {
    let next = 0;
    let ended = false;
    const reading = readEvents(response, (event) => {
      const text = event.type === "text-delta"
        ? event.delta
        : event.choices?.[0]?.delta.content;
      if (!text) return;
      if (floods-- > 0) return assert.equal(text, FLOOD.piece);
      const [index, sentAt] = text.split("@");
      assert.equal(Number(index), next++);
      if (sentAt === "end") ended = true;
      else this.#delays?.record(Math.max(1, micros() - Number(sentAt)));
    }).then((done) => assert.ok(done && ended, "The stream ended early."));
    this.#readings.push(reading.catch((e) => this.faults.push(e.message)));
  }

  /** Opens streams, and begins to read them. */
  async open(runs: number, url: string, body: object): Promise<void> {
    const one = async () => this.read(await post(url, body));
    await drive(one, { callers: 20, runs });
  }

  /** Gives the microseconds from the model's write to our read, for each token of one window. */
  async watch({ model }: Rig): Promise<RecordableHistogram> {
    await model.call("speak", true);
    await sleep(SETTLE_MS);
    const delays = this.#delays = createHistogram();
    await sleep(WINDOW_MS);
    this.#delays = undefined;
    await model.call("speak", false);
    return delays;
  }

  /** Has the model end its streams, and reads them to their end. */
  async finish({ model }: Rig): Promise<void> {
    await model.call("finish");
    await Promise.all(this.#readings);
  }
}

/** Opens streams that nobody reads, and waits until their sockets are full. */
async function stall(rig: Rig, url: string, runs: number) {
  // Linux gives a loopback TCP socket megabytes of buffer. Hundreds of full ones
  // would meet the limit for the whole machine, and slow every connection.
  const socketPath = join(rig.folder, "socket");
  await rig.server.call("listenAt", socketPath);
  const stalled: IncomingMessage[] = [];
  await drive(
    async () =>
      stalled.push(await post(url, { input: "flood" }, { socketPath })),
    { callers: 10, runs },
  );
  await until(
    "the stalled readers' sockets are full",
    async () => (await rig.server.call<number[]>("backlogs")).length === runs,
  );
  await sleep(SETTLE_MS);
  return stalled;
}

/** Holds `total` streams open. */
export async function openStreams(total: number): Promise<Finding[]> {
  await using stack = new AsyncDisposableStack();
  const rig = await startRig(stack);
  const { server } = rig;
  const url = `${rig.origins.usual}/agents/chat/stream`;
  const stalling = Math.ceil(total / 10);
  const reading = total - stalling;

  const control = new Audience();
  await control.open(reading, `${rig.baseUrl}/chat/completions`, {
    messages: [{ role: "user", content: "pace" }],
  });
  const direct = await control.watch(rig);
  await control.finish(rig);
  assert.deepEqual(control.faults, []);

  const audience = new Audience();
  const empty = await server.call<Memory>("memory");
  await audience.open(reading, url, { input: "pace" });
  await until(
    "every run has reached the model",
    async () => await rig.model.call("openReplies") === reading,
  );
  const alone = await audience.watch(rig);
  const open = await server.call<Memory>("memory");

  const stalled = await stall(rig, url, stalling);
  const full = await server.call<Memory>("memory");
  const taken = await server.call("mostRead", stalling);
  const cpuBefore = await server.call("cpuTime");
  const beside = await audience.watch(rig);
  const cpu = await server.call("cpuTime") - cpuBefore;
  const backlogs = await server.call<number[]>("backlogs");
  const takenSince = await server.call("mostRead", stalling) - taken;

  for (const response of stalled) audience.read(response, FLOOD.pieces);
  await audience.finish(rig);
  await idle(rig);

  const delay = (of: RecordableHistogram, less?: RecordableHistogram) =>
    [50, 99].map((p) =>
      ((of.percentile(p) - (less?.percentile(p) ?? 0)) / 1_000).toFixed(2)
    ).join(" / ") + " ms";
  const kB = (bytes: number) => `${round(bytes / 1_000)} kB`;
  const due = reading * WINDOW_MS / TOKEN_INTERVAL_MS;
  const backlog = Math.max(...backlogs);
  const flood = FLOOD.piece.length * FLOOD.pieces;
  return [
    {
      what: "Streams read; stalled, with full sockets",
      figure: `${count(reading)}; ${count(backlogs.length)}`,
      must: ["a tenth stalled", backlogs.length === stalling],
    },
    {
      what: `Tokens a second read, at ${1_000 / TOKEN_INTERVAL_MS} a stream`,
      figure: round(beside.count / WINDOW_MS * 1_000),
      must: ["≥ 90% of those due", beside.count >= due * 0.9],
    },
    {
      what: "Server's CPU",
      figure: `${round(cpu / (SETTLE_MS + WINDOW_MS) / 10)}% of a core`,
    },
    {
      what: "Delay straight from the model, median / 99th",
      figure: delay(direct),
    },
    { what: "Delay added, before any stall", figure: delay(alone, direct) },
    { what: "Delay added, beside the stalled", figure: delay(beside, direct) },
    {
      what: "Heap for a stream that is read",
      figure: kB((open.heap - empty.heap) / reading),
    },
    {
      what: "Heap for a stalled stream, with its text so far",
      figure: kB((full.heap - open.heap) / stalling),
    },
    {
      what: "Most unsent for one stalled reader",
      figure: kB(backlog),
      must: [`≤ ${kB(MAX_BACKLOG)}`, backlog <= MAX_BACKLOG],
    },
    {
      what: `Taken from the model for one, of ${kB(flood)}; then while watched`,
      figure: `${kB(taken / stalling)}; ${kB(takenSince / stalling)}`,
      must: ["not all; none", taken / stalling < flood && takenSince === 0],
    },
    { what: "RSS with all open", figure: `${round(full.resident / 1e6)} MB` },
    lost(total, audience.faults),
  ];
}
