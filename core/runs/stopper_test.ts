import assert from "node:assert/strict";
import { failure } from "../protocol/error.ts";
import { briefly, Stopper } from "./stopper.ts";

const first = failure("RUN_ABORTED", "first");
const second = failure("RUN_TIMEOUT", "second");
const never = new Promise(() => {});
const HOUR = 3_600_000;

Deno.test("a stop reaches children and signals, even those made later, and the first reason stands", () => {
  const parent = new Stopper(), child = new Stopper(parent), { signal } = child;
  parent.stop(first);
  parent.stop(second);
  for (const seen of [child, signal, new Stopper(parent), parent.signal]) {
    assert.equal(seen.reason, first);
  }
});

Deno.test("a stop reaches neither the parent nor a disposed child", () => {
  const parent = new Stopper(), disposed = new Stopper(parent);
  new Stopper(parent).stop(first);
  disposed.dispose();
  parent.stop(second);
  assert.deepEqual([parent.reason, disposed.reason], [second, undefined]);
});

Deno.test("race() gives stopped work its grace, and no more", async () => {
  const stopper = new Stopper();
  stopper.stop(first);
  assert.equal(await stopper.race(Promise.resolve("in time"), HOUR), "in time");
  await assert.rejects(stopper.race(never, 1), first);
  await assert.rejects(stopper.sleep(HOUR), first);
});

Deno.test("race() gives no grace past the stopper's own deadline", async () => {
  const stopper = new Stopper();
  stopper.stopAfter(1, () => second);
  await assert.rejects(stopper.race(never, HOUR), second);
});

Deno.test("a deadline too far off for a timer lifts the earlier one", async () => {
  const stopper = new Stopper();
  stopper.stopAfter(1, () => first);
  stopper.stopAfter(2 ** 31, () => second);
  await stopper.sleep(5);
  assert.equal(stopper.reason, undefined);
});

Deno.test("briefly() resolves whether the work fails or never ends", async () => {
  assert.deepEqual(
    await Promise.all([
      briefly(Promise.reject(first), HOUR),
      briefly(never, 1),
    ]),
    [undefined, undefined],
  );
});
