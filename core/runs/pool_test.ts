import assert from "node:assert/strict";
import * as fc from "fast-check";
import { inParallel } from "./pool.ts";

Deno.test("inParallel() keeps to its limit and its order, and ends only when nothing is running", async () => {
  const items = fc.array(fc.nat(9), { maxLength: 20, size: "max" });
  await fc.assert(
    fc.asyncProperty(
      fc.scheduler(),
      items,
      fc.integer({ min: 1, max: 5 }),
      async (scheduler, items, limit) => {
        const started = [];
        let running = 0, most = 0;
        const failed = await scheduler.waitFor(
          inParallel(items, limit, async (item, index) => {
            started.push(index);
            most = Math.max(most, ++running);
            await scheduler.schedule(Promise.resolve());
            running--;
            if (item === 0) throw new Error("zero");
          }).then(() => false, () => true),
        );
        assert.deepEqual([failed, running], [items.includes(0), 0]);
        assert.equal(most, Math.min(limit, items.length));
        assert.deepEqual(
          started,
          [...items.keys()].slice(0, failed ? started.length : undefined),
        );
      },
    ),
    { seed: 1 },
  );
});

Deno.test("inParallel() starts nothing after a failure", async () => {
  const started = [];
  await assert.rejects(
    inParallel([1, 2], 1, (item) => Promise.reject(started.push(item))),
  );
  assert.deepEqual(started, [1]);
});
