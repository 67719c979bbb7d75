import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Journal } from "../runs/journal.ts";
import { Blackboard } from "./blackboard.ts";

/** Gives a board, and a function that gives the board that another process would load. */
function stored(config) {
  const entries = new Map();
  let journal = new Journal();
  const reload = () => {
    const { set, unset } = journal.drain();
    for (const entry of set) entries.set(entry.key, entry);
    for (const key of unset) entries.delete(key);
    journal = new Journal().load([...entries.values()]);
    return new Blackboard(config, journal);
  };
  return [new Blackboard(config, journal), reload];
}

const NAMES = ["a", "b/%2F", "__proto__"];
const step = fc.record({
  method: fc.constantFrom("write", "delete", ...Array(8).fill("append")),
  name: fc.constantFrom(...NAMES),
  value: fc.oneof(
    fc.constantFrom(0, "", null, false, [], [[]], {}, "\ud83d", '],"\n\0'),
    fc.nat(600).map((n) => ["😀".repeat(n)]),
  ),
  restart: fc.constantFrom(true, false, false),
});

Deno.test("values and histories match plain ones, across pages and restarts", () => {
  const steps = fc.array(step, { minLength: 80, maxLength: 120 });
  fc.assert(
    fc.property(steps, (steps) => {
      const sections = { a: [0] };
      let [board, reload] = stored({ sections, trackHistory: true });
      const values = new Map(Object.entries(sections));
      const histories = new Map(NAMES.map((name) => [name, []]));
      for (const { method, name, value, restart } of steps) {
        const old = values.has(name) ? values.get(name) : [];
        if (method === "append" && !Array.isArray(old)) {
          assert.throws(() => board.append(name, value), /not a list/);
        } else if (method === "delete") {
          board.delete(name);
          if (values.delete(name)) histories.get(name).push(undefined);
        } else {
          board[method](name, value);
          values.set(name, method === "write" ? value : [...old, value]);
          histories.get(name).push(values.get(name));
        }
        if (restart) board = reload();
        assert.deepEqual(board.toJSON(), Object.fromEntries(values));
        assert.deepEqual(
          board.getHistory(name).map(({ version, data }) => [version, data]),
          histories.get(name).map((data, i) => [i + 1, data]).slice(-20),
        );
      }
    }),
    { seed: 10, numRuns: 30 },
  );
});

Deno.test("a full history drops the oldest versions of other sections, after a restart too", () => {
  let [board, reload] = stored({ trackHistory: true, maxSize: 100 });
  const fill = (name, times) => {
    while (times--) board.write(name, "x".repeat(98));
    board.delete(name);
  };
  const kept = () =>
    ["a", "b", "c"].map((name) => board.getHistory(name).length);
  fill("a", 15);
  fill("b", 5);
  assert.deepEqual(kept(), [16, 6, 0]);
  // Within one millisecond, the order of changes still decides.
  fill("c", 12);
  assert.deepEqual(kept(), [4, 6, 13]);
  board = reload();
  fill("a", 30);
  const copies = ["a", "b", "c"].flatMap((name) => board.getHistory(name));
  assert.equal(board.getHistory("a").length, 20);
  assert.ok(copies.every(({ name, data }) => name === "a" || !data));
});

Deno.test("a write reads no other section's history", () => {
  const journal = new Journal();
  const board = new Blackboard({ trackHistory: true }, journal);
  for (const name of ["a", "b"]) board.write(name, 1);
  journal.at("history").at("a").entries = () => assert.fail("It was read");
  board.write("b", 2);
  assert.deepEqual(board.getHistory("b").map(({ data }) => data), [1, 2]);
});
