/**
 * Very many runs that end in every way, and what they leave behind.
 * @module
 */

import { round } from "../report/table.ts";
import { Caller } from "./caller.ts";
import type { Counts, Memory } from "./census.ts";
import { planned } from "./plan.ts";
import {
  count,
  type Finding,
  idle,
  lost,
  MiB,
  type Rig,
  startRig,
  until,
} from "./rig.ts";

const CALLERS = 200;
/** Runs before the first count, so that code is compiled and caches are full. */
const WARM_UP = 5_000;
/** Compiled code still comes and goes. Over 100,000 runs, this is ten bytes each. */
const MAX_HEAP_GROWTH = MiB;
/** Finds a leak outside V8, such as in SQLite's driver. The allocator keeps some freed memory. */
const MAX_RESIDENT_GROWTH = 64 * MiB;

/** Takes stock once all is quiet: first with the connections open, then without. */
async function stock(rig: Rig, callers: Caller[]) {
  const { server, model } = rig;
  await idle(rig);
  const socketListeners = await server.call("socketListeners");
  for (const caller of callers) caller.hangUp();
  await model.call("closeIdle");
  await until(
    "the server has closed every socket",
    async () => await server.call("openSockets") === 0,
  );
  const memory = await server.call<Memory>("memory");
  return { socketListeners, ...memory, ...await server.call<Counts>("counts") };
}

/** Makes `runs` runs on SQLite, after warming up. */
export async function mixedRuns(runs: number): Promise<Finding[]> {
  const total = WARM_UP + runs;
  await using stack = new AsyncDisposableStack();
  const rig = await startRig(stack, { sqlite: "threads.db", runs: total });
  const callers = Array.from(
    { length: CALLERS },
    () => new Caller(rig.origins),
  );
  stack.defer(() => callers.forEach((caller) => caller.hangUp()));
  const wrong = new Map<number, string>();
  let next = 0;
  const runUpTo = (end: number) =>
    Promise.all(callers.map(async (caller) => {
      while (next < end) {
        const n = next++;
        if (n && n % 10_000 === 0) console.error(`${count(n)} runs`);
        await caller.make(planned(n)).catch((e) => wrong.set(n, e.message));
      }
    }));

  await runUpTo(WARM_UP);
  const before = await stock(rig, callers);
  const started = performance.now();
  const cpuBefore = await rig.server.call("cpuTime");
  await runUpTo(total);
  const cpu = await rig.server.call("cpuTime") - cpuBefore;
  const seconds = (performance.now() - started) / 1_000;
  const after = await stock(rig, callers);
  const audited = await rig.server.call<[number, string][]>("audit", total);
  const faults = [...new Map([...audited, ...wrong])]
    .map(([n, why]) => `${JSON.stringify(planned(n))}: ${why}`)
    .concat(callers.flatMap((caller) => caller.strays));

  type Key = keyof typeof before;
  const same = (what: string, key: Key): Finding => ({
    what,
    figure: `${before[key]} → ${after[key]}`,
    must: ["no more", after[key] <= before[key]],
  });
  const flat = (what: string, key: Key, most: number): Finding => ({
    what,
    figure: `${round(before[key] / MiB)} → ${round(after[key] / MiB)} MiB`,
    must: [`≤ ${most / MiB} MiB more`, after[key] - before[key] <= most],
  });
  return [
    {
      what: `Runs a second, from ${count(CALLERS)} callers`,
      figure: round(runs / seconds),
    },
    { what: "Server's CPU for a run", figure: `${round(cpu / runs / 1e3)} ms` },
    flat("Heap, before → after", "heap", MAX_HEAP_GROWTH),
    flat("RSS", "resident", MAX_RESIDENT_GROWTH),
    same("Timers", "timers"),
    same("Sockets", "sockets"),
    same("Abort signals", "signals"),
    same("Promises", "promises"),
    same("Listeners on the process and the servers", "listeners"),
    same("Most listeners on one kept connection", "socketListeners"),
    lost(total, faults),
  ];
}
