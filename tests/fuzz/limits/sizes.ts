// The default limits on the size of what a model, a tool or a caller sends.
import assert from "node:assert/strict";
import { createHandler } from "../../../core/http/mod.ts";
import { Agent, Cogitator, inMemoryStore, runChat } from "../../../mod.ts";
import { call, lastResult, setUp, simpleTool } from "../../agents/support.ts";
import { events } from "../../support/decode_body.ts";
import { play } from "../../swarms/cast.ts";
import { forgetful } from "./support.ts";

const MIB = 2 ** 20;

/** A body of `count` pieces, which tells how many were `taken`. */
function source(count, pieceAt) {
  const body = new ReadableStream({
    pull: (controller) =>
      body.taken === count
        ? controller.close()
        : controller.enqueue(new TextEncoder().encode(pieceAt(body.taken++))),
  });
  return Object.assign(body, { taken: 0 });
}

const chat = (body, status = 200) =>
  runChat({
    api: "https://scripted.invalid/chat/completions",
    model: "m",
    messages: [{ role: "user", content: "Hi" }],
    fetch: () => new Response(body, { status }),
    retry: false,
  }).done;
const TOO_LARGE = { code: "LLM_RESPONSE_TOO_LARGE" };
const choice = (index, delta, finish_reason?) =>
  events({ choices: [{ index, delta, finish_reason }] });

export const probes = {
  async "a reply may have 128 MiB, and an error's body is read no further than needed"() {
    const filler = `: ${".".repeat(MIB / 16 - 4)}\n\n`;
    const reply = (count) =>
      source(
        count,
        (n) => n === count - 1 ? choice(0, { content: "Hi" }, "stop") : filler,
      );
    assert.equal((await chat(reply(2_048))).message.content, "Hi");
    const [endless, page] = [reply(Infinity), reply(Infinity)];
    await assert.rejects(chat(endless), TOO_LARGE);
    await assert.rejects(chat(page, 500), { code: "LLM_UNAVAILABLE" });
    assert.ok(endless.taken < 2_055 && page.taken < 5);
  },

  async "a reply may have 128 choices, and 4,096 calls in one"() {
    const choices = (count) =>
      source(count, (n) => choice(n, { content: "Hi" }, "stop"));
    assert.equal((await chat(choices(128))).choices.length, 128);
    await assert.rejects(chat(choices(Infinity)), {
      code: /^LLM_(INVALID_RESPONSE|RESPONSE_TOO_LARGE)$/,
    });
    const calls = (count) =>
      source(
        count + 1,
        (index) =>
          index === count ? choice(0, {}, "tool_calls") : choice(0, {
            tool_calls: [{
              index,
              id: `c${index}`,
              function: { name: "f", arguments: "{}" },
            }],
          }),
      );
    assert.equal((await chat(calls(4_096))).message.toolCalls.length, 4_096);
    await assert.rejects(chat(calls(Infinity)), {
      code: /^LLM_(INVALID_RESPONSE|RESPONSE_TOO_LARGE)$/,
    });
  },

  async "a request's body may have 1 MiB and 64 levels"() {
    const agents = {
      a: new Agent({ name: "a", model: forgetful(() => "Hi") }),
    };
    const handler = createHandler({
      cogitator: new Cogitator(),
      agents,
      acceptContext: true,
    });
    const statusOf = async (body) =>
      (await handler(
        new Request("http://localhost/agents/a/run", {
          method: "POST",
          headers: { "content-type": "application/json" },
          body,
        }),
      )).status;
    assert.equal(await statusOf('{"input":"Hi"}'.padEnd(MIB)), 200);
    const endless = source(Infinity, () => " ".repeat(MIB / 16));
    assert.equal(await statusOf(endless), 413);
    assert.ok(endless.taken < 20);
    const nested = (levels) =>
      `{"input":"Hi","context":{"a":${"[".repeat(levels - 2)}${
        "]".repeat(levels - 2)
      }}}`;
    assert.equal(await statusOf(nested(64)), 200);
    assert.equal(await statusOf(nested(500_000)), 400);
  },

  async "a tool's result is whole at 100,000 characters, and ten of 10 MB are cut"() {
    let length = 100_000;
    const tools = [simpleTool("read", () => "word ".repeat(length / 5))];
    const script = ({ messages }) =>
      messages.at(-1).role === "tool" ? "Done" : call("read");
    const { run, model } = setUp(script, { tools });
    await run("Go");
    assert.equal(lastResult(model).length, length);
    length = 1e7;
    for (let n = 0; n < 10; n++) {
      await run("Go", { threadId: `t${n}` });
      assert.match(lastResult(model).slice(99_000), /^.{0,1200}$/s);
      assert.match(lastResult(model).slice(-200), /cut|truncated/i);
    }
  },

  async "a swarm's message may have 10,000 characters, and a turn 20 of them"() {
    const send = (length) => ({
      name: "send_message",
      arguments: { to: "b", content: "x".repeat(length) },
    });
    const toolCalls = [
      send(1e6),
      ...Array(1_000).fill(send(10_000)).fill(send(1), 21),
    ];
    const model = forgetful((_, n) => n === 1 ? { toolCalls } : "Done");
    const lengths = [];
    await play({
      strategy: "round-robin",
      agents: ["a", "b"].map((name) => new Agent({ name, model })),
      messaging: { enabled: true },
    }, { onMessage: ({ content }) => lengths.push(content.length) });
    assert.deepEqual(lengths, Array(20).fill(10_000));
  },

  async "an in-memory store that is offered 100 MB keeps to its maxBytes"() {
    const { threads } = new Cogitator({
      memory: inMemoryStore({ maxBytes: 2e7 }),
    });
    const ends = [];
    for (let n = 0; n < 1_000; n++) {
      const content = JSON.stringify(Array(25_000).fill(100 + n % 900));
      ends.push(
        await threads.add(`t${n}`, { role: "user", content }).then(
          () => "stored",
          ({ code }) => code,
        ),
      );
    }
    assert.deepEqual(
      ends,
      Array(1_000).fill("stored").fill("UNAVAILABLE", 100),
    );
  },

  async "a thread's id may have 256 characters, and an attachment of 21 MiB is refused"() {
    const runtime = new Cogitator();
    const agent = new Agent({ name: "a", model: forgetful(() => "Hi") });
    const run = (options) => runtime.run(agent, { input: "Hi", ...options });
    await run({ threadId: "t".repeat(256) });
    await assert.rejects(run({ threadId: "t".repeat(1e7) }), {
      code: "INVALID_INPUT",
    });
    const data = "AAAA".repeat(7 * MIB);
    await assert.rejects(
      run({ input: [{ type: "image", mediaType: "image/png", data }] }),
      { code: "INVALID_INPUT" },
    );
  },

  async "a blackboard holds a million characters, and refuses more"() {
    for (const [length, refused] of [[999_900, false], [3e6, true]]) {
      const data = "x".repeat(length);
      const model = forgetful((_, n) =>
        n === 1 ? call("write_blackboard", { section: "s", data }) : "Done"
      );
      const { events } = await play({
        strategy: "round-robin",
        agents: [new Agent({ name: "a", model })],
        blackboard: { enabled: true, sections: { s: "" } },
      });
      assert.equal(
        events.some(({ type }) => type === "blackboard:write"),
        !refused,
      );
      const [{ result, error }] = model.latest.messages.at(-1).toolResults;
      assert.equal(/1,?000,?000/.test(error ?? result), refused);
    }
  },
};
