/**
 * Checks our request bodies against ones that providers have accepted. Each
 * accepted body is turned back into a request, encoded, and compared.
 *
 * Usage: `deno run -A scripts/check_requests.ts <recordings folder>`
 * @module
 */

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import {
  detectFormat,
  encodeRequest,
} from "../core/providers/encode_request.ts";
import { normalize } from "./requests/normalize.ts";
import { recover } from "./requests/recover.ts";

function check(file: string): void {
  const { url, body } = JSON.parse(readFileSync(file, "utf8"));
  const format = detectFormat(url);
  assert.notEqual(format, "cognikit", `${url} is not seen as a provider's`);
  const accepted = normalize(format, body);
  const ours = encodeRequest(format, url, recover(format, url, accepted));
  assert.equal(ours.url, url);
  assert.deepEqual(normalize(format, ours.body), accepted);
}

if (Deno.args.length !== 1) {
  console.error("Usage: check_requests.ts <recordings folder>");
  Deno.exit(2);
}
const folder = join(Deno.args[0], "accepted-requests");
const names = readdirSync(folder, { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith(".json")).sort();
let agreed = 0;
for (const name of names) {
  try {
    check(join(folder, name));
    agreed++;
  } catch (error) {
    console.error(`${name}: ${(error as Error).message.slice(0, 2000)}\n`);
  }
}
console.log(`${agreed} of ${names.length} accepted requests agree with ours`);
if (!agreed || agreed < names.length) Deno.exit(1);
