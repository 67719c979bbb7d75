// What a stream that is under way keeps in memory.
import assert from "node:assert/strict";
import { createServer } from "node:http";
import { once } from "node:events";
import { runChat } from "../../../mod.ts";
import { nodeTransport } from "../../../server/transport/node_transport.ts";
import { delta, events, stop } from "../../support/wire_server.ts";

export const probes = {
  async "text, reasoning and arguments that come a letter at a time cost about their length"() {
    const letters = (delta) => events({ choices: [{ delta }] }).repeat(1_000);
    const args = (text) => ({
      tool_calls: [{ index: 0, function: { name: "f", arguments: text } }],
    });
    const reads = [
      ...Array(1_500).fill(letters({ reasoning: "r" })),
      ...Array(1_500).fill(letters({ content: "t" })),
      events({ choices: [{ delta: args('{"a":"') }] }),
      ...Array(1_500).fill(letters(args("a"))),
      events({ choices: [{ delta: args('"}') }] }) + stop(),
    ];
    const { message } = await runChat({
      api: "https://scripted.invalid/chat/completions",
      model: "m",
      messages: [{ role: "user", content: "Hi" }],
      limits: { maxReplyBytes: Infinity },
      fetch: () =>
        new Response(
          ReadableStream.from(reads).pipeThrough(new TextEncoderStream()),
        ),
    }).done;
    assert.ok(message.reasoning[0].text === "r".repeat(1.5e6));
    assert.ok(message.content === "t".repeat(1.5e6));
    assert.ok(message.toolCalls[0].arguments.a === "a".repeat(1.5e6));
  },

  async "a call that can no longer be retried lets go of its request's body"() {
    const server = createServer((request, response) =>
      request.resume().on("end", () => response.write(delta("Hi")))
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    const options = {
      api: `http://127.0.0.1:${server.address().port}/chat/completions`,
      model: "m",
      messages: [{ role: "user", content: "x".repeat(1e6) }],
      transport: nodeTransport(),
    };
    const calls = [];
    while (calls.length < 100) {
      await new Promise((onChunk) =>
        calls.push(runChat({ ...options, onChunk }))
      );
    }
    for (const { abort, done } of calls) {
      abort();
      assert.equal((await done).message.content, "Hi");
    }
    server.close();
  },
};
