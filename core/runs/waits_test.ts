import assert from "node:assert/strict";
import { Journal } from "./journal.ts";
import { Paused, Waits } from "./waits.ts";

function ask(root, branch, id) {
  const target = { type: "agent", name: "a" };
  return new Waits(root).take(root.at(branch), { id, target, question: {} });
}

Deno.test("an answer is taken once, by the work that asked", () => {
  const root = new Journal(), waits = new Waits(root);
  for (const branch of ["x", "y", "x"]) {
    assert.throws(() => ask(root, branch, "q"), Paused);
  }
  assert.equal(waits.open().length, 2);
  waits.save({ ...waits.get("q"), answer: { value: 1 } });
  assert.throws(() => ask(root, "y", "q"), Paused);
  assert.deepEqual(ask(root, "x", "q"), { value: 1 });
  assert.throws(() => ask(root, "x", "q"), Paused);
  assert.equal(waits.get("q"), undefined);
});

Deno.test("a record keeps a bounded number of its answered waits", () => {
  const root = new Journal(), waits = new Waits(root);
  for (let i = 0; i < 2_000; i++) {
    assert.throws(() => ask(root, "x", `q${i}`), Paused);
    waits.save({ ...waits.get(`q${i}`), answer: {} });
    ask(root, "x", `q${i}`);
  }
  assert.ok(root.drain().set.length < 410);
  assert.ok(waits.knows("q1800"));
});
