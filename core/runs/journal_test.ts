import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Journal } from "./journal.ts";

const name = fc.constantFrom(
  "a",
  "b",
  "",
  "/",
  "a/b",
  "%2F",
  "%25",
  "%",
  "__proto__",
  "\0",
);
const edit = fc.record({
  act: fc.constantFrom("set", "set", "delete", "clear", "flush", "reload"),
  path: fc.array(name, { maxLength: 2 }),
  key: name,
  value: fc.nat(),
});

Deno.test("a journal reads back from its drained changes, whatever its names hold", async () => {
  await fc.assert(
    fc.property(fc.array(edit, { maxLength: 40, size: "max" }), (edits) => {
      const expected = new Map(), stored = new Map();
      let root = new Journal();
      const at = (path) => path.reduce((branch, name) => branch.at(name), root);
      for (
        const { act, path, key, value } of [...edits, {
          act: "reload",
          path: [],
        }]
      ) {
        const id = JSON.stringify([...path, key]);
        if (act === "set") {
          at(path).set(key, value);
          expected.set(id, { path, key, value });
        } else if (act === "delete") {
          at(path).delete(key);
          expected.delete(id);
        } else if (act === "clear") {
          at(path).clear();
          for (const [id, entry] of expected) {
            if (path.every((name, i) => entry.path[i] === name)) {
              expected.delete(id);
            }
          }
        } else {
          const { set, unset } = root.drain();
          for (const key of unset) assert.ok(stored.delete(key));
          for (const entry of set) stored.set(entry.key, entry);
          assert.equal(stored.size, expected.size);
          if (act === "reload") root = new Journal().load([...stored.values()]);
        }
        assert.equal(root.isEmpty(), expected.size === 0);
        for (const { path, key, value } of expected.values()) {
          assert.equal(at(path).get(key), value);
        }
      }
    }),
    { seed: 1 },
  );
});

Deno.test("no branch's path starts with its sibling's", () => {
  const root = new Journal();
  assert.ok(!root.at("a/b").path.startsWith(root.at("a").path));
  assert.ok(!root.at("ab").path.startsWith(root.at("a").path));
});
