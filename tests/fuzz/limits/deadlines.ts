// The default deadlines, on a clock that the probe moves.
import assert from "node:assert/strict";
import { runChat } from "../../../mod.ts";
import { call, lastResult, setUp, simpleTool } from "../../agents/support.ts";
import { events } from "../../support/decode_body.ts";
import { stopClock, until, watch } from "./support.ts";

const MINUTE = 60_000;
const WORD = events({ choices: [{ delta: { content: "a" } }] });
const END = events(
  { choices: [{ delta: {}, finish_reason: "stop" }] },
  "[DONE]",
);
/** About 1 MB that is no output. */
const PINGS = `: ${"ping".repeat(250)}\n\n`.repeat(1_000) +
  events({ choices: [{ delta: { content: "" } }] });

/** A model call whose reply the probe writes. */
function chat(timeout?) {
  let reply;
  const body = new ReadableStream({
    start: (controller) => void (reply = controller),
    cancel: () => void (state.hungUp = true),
  });
  const state = watch(
    runChat({
      api: "https://scripted.invalid/chat/completions",
      model: "m",
      messages: [{ role: "user", content: "Hi" }],
      fetch: () => new Response(body),
      timeout,
    }).done,
  );
  const write = (text) => reply.enqueue(new TextEncoder().encode(text));
  return Object.assign(state, { write });
}

function assertTimedOut({ end, message, hungUp }, deadline) {
  assert.deepEqual([end, hungUp], ["LLM_TIMEOUT", true]);
  assert.match(message, new RegExp(`timeout.${deadline}`));
}

/** A run whose one tool ends when the probe says, whatever its signal does. */
async function slowTool(config, options?) {
  let finish;
  const work = () => new Promise((resolve) => finish = resolve);
  const tools = [simpleTool("work", work, config)];
  const { run, model } = setUp([call("work"), "Done"], { tools });
  const state = watch(run("Go", options));
  await until(() => finish);
  return Object.assign(state, { finish, model });
}

export const probes = {
  async "first output and silence get 5 minutes, which 100 MB of pings do not extend"() {
    const pass = stopClock();
    for (const [deadline, first] of [["firstOutput", ""], ["idle", WORD]]) {
      const [prompt, pinging] = [chat(), chat()];
      for (const each of [prompt, pinging]) each.write(first);
      for (let i = 0; i < 100; i++) {
        pinging.write(PINGS);
        await pass(2_990);
      }
      await pass(999);
      assert.deepEqual([prompt.end, pinging.end], [undefined, undefined]);
      prompt.write(WORD + END);
      await pass(2_001);
      assert.equal(prompt.end, "done");
      assertTimedOut(pinging, deadline);
    }
  },

  async "a model call gets 30 minutes, however steadily it writes"() {
    const pass = stopClock();
    const [prompt, endless] = [chat(), chat()];
    for (let minute = 1; minute <= 30; minute++) {
      for (const each of [prompt, endless]) each.write(WORD.repeat(5_000));
      await pass(minute < 30 ? MINUTE : MINUTE - 1);
    }
    prompt.write(END);
    await pass(1);
    assert.equal(prompt.end, "done");
    assertTimedOut(endless, "total");
  },

  async "a tool gets 2 minutes, and its late result is dropped"() {
    const pass = stopClock();
    const [prompt, late] = [await slowTool(), await slowTool()];
    await pass(2 * MINUTE - 1);
    prompt.finish("In time");
    await pass(1);
    late.finish("Late");
    await until(() => prompt.end && late.end);
    assert.deepEqual([prompt.end, late.end], ["done", "done"]);
    assert.equal(lastResult(prompt.model), "In time");
    assert.match(lastResult(late.model), /outcome.*unknown/i);
  },

  async "a run gets 30 minutes, though its tool has no deadline"() {
    const pass = stopClock();
    const patient = { timeout: Infinity };
    const prompt = await slowTool(patient);
    const stuck = await slowTool(patient);
    await pass(30 * MINUTE - 1);
    assert.equal(stuck.end, undefined);
    prompt.finish("In time");
    await until(() => prompt.end);
    await pass(3_001);
    assert.deepEqual([prompt.end, stuck.end], ["done", "RUN_TIMEOUT"]);
  },

  async "a deadline too long for a timer does not pass at once"() {
    const pass = stopClock();
    for (const ms of [2 ** 31 - 1, 2 ** 31, 1e15, Infinity]) {
      const model = chat({ firstOutput: ms, idle: ms, total: ms });
      const tool = await slowTool({ timeout: ms }, { timeout: ms });
      await pass(40 * MINUTE);
      model.write(WORD + END);
      tool.finish("In time");
      await until(() => model.end && tool.end);
      assert.deepEqual([model.end, lastResult(tool.model)], [
        "done",
        "In time",
      ]);
    }
  },
};
