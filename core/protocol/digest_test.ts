import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { digest } from "./digest.ts";

Deno.test("digest() is the SHA-256 of sorted JSON, for short and long values", async () => {
  for (const a of ["é", "é".repeat(10_000)]) {
    assert.equal(
      await digest({ b: 1, a }),
      createHash("sha256").update(`{"a":"${a}","b":1}`).digest("hex"),
    );
  }
});
