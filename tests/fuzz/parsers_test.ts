import assert from "node:assert/strict";
import { CogitatorError } from "../../core/protocol/error.ts";
import { isObject, isTooDeep } from "../../core/protocol/json.ts";
import { PartialJson } from "../../core/protocol/partial_json.ts";
import { httpError } from "../../core/providers/provider_error.ts";
import { SSEParser } from "../../core/sse/parser.ts";
import { scriptedModel } from "../../core/testing/mod.ts";
import { runChat } from "../../mod.ts";
import { cutAt, decodeBody, events } from "../support/decode_body.ts";
import { fuzz } from "./mutate.ts";
import { REPLIES } from "./replies.ts";

/** The standard's rules, applied to a whole body at once. */
function eventsByTheBook(bytes) {
  const found = [];
  let [data, name, id] = [[], "", undefined];
  const text = new TextDecoder().decode(bytes);
  for (const line of [...text.split(/\r\n|\r|\n/), ""]) {
    const [, field, value] = /^([^:]*):? ?([^]*)/.exec(line);
    if (field === "data") data.push(value);
    if (field === "event") name = value;
    if (field === "id" && !value.includes("\0")) id = value;
    if (line) continue;
    if (data.length) found.push([name || "message", data.join("\n"), id]);
    [data, name] = [[], ""];
  }
  return found;
}

Deno.test("SSEParser reads damaged bytes as the standard says, however they are cut", () =>
  fuzz(1000, (random, show) => {
    const bytes = random.bytes(
      "id: 1\nevent: a\ndata: é😀\r\ndata\r\r: ping\n\ndata:  b\nretry: 5\n\n",
    );
    const cuts = random.cuts(bytes.length);
    show({ bytes: [...bytes], cuts });
    const found = [];
    const parser = new SSEParser((e) => found.push([e.event, e.data, e.id]));
    for (const read of cutAt(bytes, cuts)) parser.push(read);
    parser.end();
    assert.deepEqual(found, eventsByTheBook(bytes));
  }));

function damagedReply(random, { stream, whole, extras }) {
  const payloads = [...stream];
  for (let added = random.below(4); added--;) {
    payloads.splice(random.below(payloads.length), 0, random.pick(extras));
  }
  return random.pick([
    () => events(...random.json(payloads)),
    () => events(...random.json(payloads), "[DONE]"),
    () => random.bytes(events(...payloads)),
    () => JSON.stringify(random.json(whole), null, random.below(2)),
    () => random.bytes(JSON.stringify(whole)),
  ])();
}

const isText = (value) => typeof value === "string" && value !== "";
const FITS = {
  "text-delta": (chunk) => isText(chunk.textDelta),
  "reasoning-delta": (chunk) => isText(chunk.reasoningDelta),
  "tool-call-delta": ({ delta }) =>
    isText(delta.id) && isText(delta.name) &&
    typeof delta.arguments === "string",
  "tool-call": ({ toolCall: call }) =>
    isText(call.id) && isText(call.name) && isObject(call.arguments) &&
    !isTooDeep(call.arguments),
  "tool-result": (chunk) => isObject(chunk.toolResult),
  media: ({ media }) => isText(media.url ?? media.data),
  metadata: (chunk) => isObject(chunk.metadata),
  finish: ({ finishReason, usage = {} }) =>
    isText(finishReason) && Object.values(usage).every((count) => count >= 0),
};

for (const reply of REPLIES) {
  Deno.test(`a damaged ${reply.format} reply ends once or fails clearly, however it is cut`, () =>
    fuzz(200, (random, show) => {
      const body = damagedReply(random, reply);
      const cuts = random.cuts(body.length);
      show({ body, cuts });
      const { chunks, choices, error } = decodeBody(body);
      for (const chunk of chunks) {
        assert.ok(FITS[chunk.type](chunk), `A malformed ${chunk.type}`);
      }
      const finishes = chunks.filter(({ type }) => type === "finish");
      if (error) assert.deepEqual(finishes, []);
      else {
        assert.equal(chunks.at(-1).type, "finish");
        assert.equal(finishes.length, choices.filter((c) => c.finish).length);
      }
      const cut = decodeBody(body, cuts);
      assert.deepEqual([cut.chunks, cut.error?.code], [chunks, error?.code]);
    }));
}

Deno.test("whatever a damaged reply gives can be sent back in any format", () =>
  fuzz(150, async (random, show) => {
    const body = damagedReply(random, random.pick(REPLIES));
    const { format } = random.pick(REPLIES);
    show({ body, format });
    const question = { role: "user", content: "Hi" };
    const ask = (messages, fetch) =>
      runChat({
        api: "https://scripted.invalid",
        model: "m",
        format,
        messages,
        fetch,
        retry: { maxRetries: 0 },
      }).done.catch((error) => {
        if (!(error instanceof CogitatorError)) throw error;
      });
    const first = await ask([question], () => new Response(body));
    if (!first) return;
    const model = scriptedModel(["Fine"], { format });
    await ask([question, first.message, question], model.fetch);
    // Only its provider can tell that a signature is damaged.
    assert.deepEqual(model.refused.filter((why) => !/sign/i.test(why)), []);
  }));

Deno.test("a damaged error body gives an error with a code and a message", () =>
  fuzz(500, (random, show) => {
    const body = JSON.stringify(
      random.json(random.pick(REPLIES).extras.at(-1)),
    );
    const header = random.word();
    show({ body, header });
    const error = httpError(400 + random.below(200), () => header, body);
    assert.ok(isText(error.code) && isText(error.message));
    assert.ok(!(error.retryAfter < 0) && !Number.isNaN(error.retryAfter));
  }));

Deno.test("PartialJson agrees with JSON.parse, and never throws, however its text is cut", () =>
  fuzz(1000, (random, show) => {
    const value = random.json({ a: [1, -2.5e3, "é\n😀", { b: null }], c: "d" });
    const valid = JSON.stringify(value, null, random.below(2));
    const text = random.below(2)
      ? valid
      : new TextDecoder().decode(random.bytes(valid));
    const cuts = [0, ...random.cuts(text.length)];
    show({ text, cuts });
    const json = new PartialJson();
    cuts.forEach((from, at) => json.push(text.slice(from, cuts[at + 1])));
    assert.ok(!isTooDeep(json.value));
    if (text !== valid || isTooDeep(value)) return;
    assert.equal(JSON.stringify(json.value), JSON.stringify(value));
  }));
