import assert from "node:assert/strict";
import { mock } from "node:test";
import { STRATEGIES } from "../../core/swarms/strategies/mod.ts";

const PRINTS = {
  hierarchical: /^researcher: About 6,650 km.\nThe Nile runs/,
  "round-robin": /north.*\n.*south.*\n.*north/,
  pipeline: /^APPROVED: Still warm/,
  consensus: /Decision: ship[^]*round 2/,
  auction: /^dba: Add an index/,
  debate: /^pro.*\ncon.*\npro.*\ncon.*\nRewrite billing/,
  negotiation: /^AGREEMENT REACHED\s+Terms: {"price":80}/,
};

for (const strategy of Object.keys(STRATEGIES)) {
  Deno.test(`the ${strategy} example runs with no key`, async () => {
    const log = mock.method(console, "log", () => {});
    await import(`../../examples/swarms/${strategy.replace("-", "_")}.ts`)
      .finally(() => log.mock.restore());
    assert.match(
      log.mock.calls.map((call) => call.arguments[0]).join("\n"),
      PRINTS[strategy],
    );
  });
}
