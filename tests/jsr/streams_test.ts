// Needs JSR, so it has a task of its own: `deno task test:jsr`.
// deno-lint-ignore-file no-import-prefix
import { assertEquals, assertRejects } from "jsr:@std/assert@^1.0.0";
import {
  ByteSliceStream,
  concatReadableStreams,
  LimitedTransformStream,
  mergeReadableStreams,
  TextLineStream,
  toText,
  toTransformStream,
} from "jsr:@std/streams@^1.0.0";
import {
  CogitatorError,
  parseSSEStream,
  readStreamChunks,
  streamChat,
} from "../../mod.ts";
import { scriptedModel } from "../../core/testing/mod.ts";

const messages = [{ role: "user", content: "Hi" }];
const api = "http://model.test/v1/chat/completions";

function chat(model) {
  return streamChat({ api, model: "m", messages, fetch: model.fetch });
}

function textOf(chunks) {
  return ReadableStream.from(chunks).pipeThrough(
    new TransformStream({
      transform({ type, textDelta }, text) {
        if (type === "text-delta") text.enqueue(textDelta);
      },
    }),
  );
}

async function replyBody(text) {
  const body = JSON.stringify({ model: "m", messages, stream: true });
  return (await scriptedModel([text]).fetch(api, { method: "POST", body }))
    .body;
}

Deno.test("a reply's text splits into lines with TextLineStream", async () => {
  const lines = textOf(chat(scriptedModel(["one two\nthree\r\nfour"])))
    .pipeThrough(new TextLineStream());
  assertEquals(await Array.fromAsync(lines), ["one two", "three", "four"]);
});

Deno.test("two replies merge into one stream", async () => {
  const replies = ["left", "right"].map((text) =>
    textOf(chat(scriptedModel([text])))
  );
  const merged = await Array.fromAsync(mergeReadableStreams(...replies));
  assertEquals(merged.sort(), ["left", "right"]);
});

Deno.test("readStreamChunks becomes a TransformStream with toTransformStream", async () => {
  const chunks = (await replyBody("Hello there"))
    .pipeThrough(toTransformStream((bytes) => readStreamChunks(bytes)));
  assertEquals(await toText(textOf(chunks)), "Hello there");
});

Deno.test("parseSSEStream reads an event that spans concatenated streams", async () => {
  const parts = ["data: a", "b\n\ndata: c\n\ndata: d\n\n"];
  const bytes = concatReadableStreams(
    ...parts.map((part) => new Response(part).body),
  );
  const events = ReadableStream.from(parseSSEStream(bytes))
    .pipeThrough(new LimitedTransformStream(2));
  assertEquals(await Array.fromAsync(events, ({ data }) => data), ["ab", "c"]);
});

Deno.test("a reply that ByteSliceStream cuts short fails the whole pipeline", async () => {
  const cut = (await replyBody("one two three four five six"))
    .pipeThrough(new ByteSliceStream(0, 400));
  const error = await assertRejects(
    () => toText(textOf(readStreamChunks(cut))),
    CogitatorError,
  );
  assertEquals(error.code, "LLM_STREAM_TRUNCATED");
});
