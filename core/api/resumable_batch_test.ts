import assert from "node:assert/strict";
import * as fc from "fast-check";
import { framesOf, packFrames } from "./resumable_batch.ts";

Deno.test("packed frames come back whole, even if they part inside a character", async () => {
  const unit = fc.constantFrom("a", '"', "\0", "😀", "😁");
  await fc.assert(
    fc.property(fc.array(fc.string({ unit })), (frames) => {
      const bytes = new TextEncoder().encode(packFrames(frames));
      const value = new TextDecoder().decode(bytes);
      assert.deepEqual(framesOf({ seq: frames.length + 4, value }), {
        first: 5,
        frames,
      });
    }),
    { seed: 7 },
  );
});
