/**
 * Measures each case that is asked for at two sizes, and prints the table.
 * @module
 */

import { randomUUID } from "node:crypto";
import { mkdtempDisposable } from "node:fs/promises";
import os from "node:os";
import { join } from "node:path";
import process from "node:process";
import { parseArgs } from "node:util";
import { chatThreadId, createClient } from "../../core/http/mod.ts";
import { startPostgres, startRedis } from "../../tests/support/services.ts";
import { Child } from "../harness/child.ts";
import { listen } from "../harness/listen.ts";
import { median } from "../harness/rounds.ts";
import { machine, writeSection } from "../report/page.ts";
import { round } from "../report/table.ts";
import type { Case, Prompt, Said } from "./case.ts";
import { CASES } from "./cases.ts";
import { startChat } from "./cli.ts";
import { INTERFACES } from "./interfaces.ts";
import type { Cost } from "./meter.ts";
import { modelServer, says } from "./model.ts";
import { configure, type Setting } from "./subject.ts";

/** A size is run at least this often, and for at least this long. */
const [RUNS, RUN_MS] = [3, 150];

const { values, positionals } = parseArgs({
  options: { write: { type: "boolean" }, times: { type: "string" } },
  allowPositionals: true,
});
const rows = [...CASES.values()]
  .flatMap((each) => each.via.map((via) => ({ each, via })))
  .filter(({ each, via }) =>
    !positionals.length ||
    positionals.some((name) =>
      [each.name, `${each.name}/${via}`].includes(name)
    )
  );
if (!rows.length || (values.write && (positionals.length || values.times))) {
  console.error(
    "Give --write, or any of these, each with /<through> if you like: " +
      [...CASES.keys()].join(", "),
  );
  process.exit(2);
}

// Exiting, unlike dying of the signal, stops the databases.
process.on("SIGINT", () => process.exit(130));
await using stack = new AsyncDisposableStack();
const folder = stack.use(await mkdtempDisposable(join(os.tmpdir(), "scale-")));
const addresses: Record<string, string> = {
  memory: "",
  sqlite: join(folder.path, "data.db"),
};
for (
  const [store, start] of [["postgres", startPostgres], [
    "redis",
    startRedis,
  ]] as const
) {
  if (!rows.some(({ via }) => via.endsWith(store))) continue;
  addresses[store] = stack.adopt(await start(), (it) => it.stop()).url;
}
let reply: (prompt: Prompt) => ReturnType<typeof says>;
const model = modelServer((prompt) => reply(prompt));
const modelUrl = `${await listen(model)}/v1`;
stack.defer(() => model.close().closeAllConnections());
const subject = stack.use(
  new Child("The server", import.meta.resolve("./subject.ts")),
);

/** The median cost of a case at one size. */
async function measure(each: Case, via: string, n: number) {
  await using stack = new AsyncDisposableStack();
  const [face, store = "memory"] = via.split("+");
  const userId = randomUUID();
  const setting = {
    name: each.name,
    n,
    userId,
    modelUrl,
    store,
    address: addresses[store],
    handler: face === "fetch",
  } as Setting;
  reply = (prompt) => each.reply?.(n, prompt) ?? says(["ok"]);
  const { workflow, swarm } = configure(setting).served;
  const type = workflow ? "workflow" : swarm ? "swarm" : "agent";
  const origin = await subject.call<string>("setUp", setting);
  const client = createClient({ baseUrl: origin, retry: false });
  const chat = face === "cli" ? startChat(stack, setting) : undefined;
  await chat?.ready;
  const meter = chat ?? subject;

  const costs: (Cost & { elapsed: number })[] = [];
  const where = { userId, threadId: "" };
  const run = (said: Said = { text: "Go." }) =>
    chat?.run(said) ??
      (face === "library"
        ? subject.call<string>("library", said, where)
        : INTERFACES[face]({ origin, type, said, ...where }));
  // The first run only warms up.
  for (let until = 0; costs.length <= RUNS || performance.now() < until;) {
    if (!each.reuse || !where.threadId) {
      where.threadId = chatThreadId(randomUUID(), userId);
      await subject.call("seed", where);
    }
    await meter.call("begin");
    const started = performance.now();
    await each.act(n, { ...where, client, run });
    const elapsed = performance.now() - started;
    costs.push({ ...await meter.call<Cost>("end"), elapsed });
    until ||= performance.now() + RUN_MS;
  }
  return (["cpu", "memory", "elapsed"] as const).map((key) =>
    median(costs.slice(1).map((cost) => cost[key]))
  );
}

const lines = [
  "| Job | Through | Job grows | CPU ms, small | Large | Ratio | MB, small | Large | Ratio | Elapsed ratio |",
  `| --- | --- |${" --: |".repeat(8)}`,
];
console.log(lines.join("\n"));
for (const [index, { each, via }] of rows.entries()) {
  const { title, needs = 10 } = each;
  const n = each.small * Number(values.times ?? 1);
  try {
    const small = await measure(each, via, n);
    const large = await measure(each, via, 10 * n);
    const ratio = (i: number) => `${(large[i] / small[i]).toFixed(1)}×`;
    const cells = [
      each !== rows[index - 1]?.each
        ? title.replace(/\bN\b/, `${round(n)} → ${round(10 * n)}`)
        : "",
      via,
      `${needs}×`,
      ...[0, 1].flatMap((i) => [round(small[i]), round(large[i]), ratio(i)]),
      ratio(2),
    ];
    lines.push(`| ${cells.join(" | ")} |`);
    console.log(lines.at(-1));
  } catch (error) {
    console.error(`${each.name}/${via} failed: ${String(error).slice(0, 600)}`);
    process.exitCode = 1;
  }
}
console.log(`\n${machine()}`);
if (values.write && !process.exitCode) {
  writeSection("scaling", `${lines.join("\n")}\n\n${machine()}`);
}
