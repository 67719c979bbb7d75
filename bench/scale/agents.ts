/**
 * One agent's run, with more text, tools or picture.
 * @module
 */

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { z } from "zod";
import { tool } from "../../mod.ts";
import { type Case, type Prompt, times } from "./case.ts";
import { calls, resultsIn, says } from "./model.ts";

const SERVERS = [
  ...["library", "json", "sse", "websocket", "fetch"],
  ...["ai-sdk", "ag-ui", "openai"],
];
/** An interface on each store that is not in memory. */
export const stored = (face: string): string[] =>
  ["sqlite", "postgres", "redis"].map((store) => `${face}+${store}`);

const WORDS = "天气| 很好|。|Погода| ясная|،| الطقس| मौसम|👩‍👩‍👧|な| ดี|𠮷".split(
  "|",
);
/** Pieces of text in many scripts. */
export const words = (n: number): string[] =>
  times(n, (i) => WORDS[i % WORDS.length]);

/** A picture of so many kilobytes, in base64. */
export const image = (kB: number): string =>
  randomBytes(kB * 1_000).toString("base64");

/** The kilobytes of all the pictures in a prompt. */
export function picturesIn({ messages }: Prompt): number {
  const urls = messages.flatMap(({ content }) => content as object)
    .map((part) => (part as { image_url?: { url: string } })?.image_url?.url);
  const length = urls.reduce((sum, url) => sum + (url?.length ?? 0), 0);
  return Math.round(length * 0.75 / 1_000);
}

const echo = (name: string, requiresApproval = false) =>
  tool({
    name,
    requiresApproval,
    description: "Gives back its text.",
    parameters: z.object({
      text: z.string(),
      tags: z.string().array().optional(),
    }),
    execute: ({ text }) => text,
  });

/** Calls tools, then says how many gave back `text`. */
const callsThenCounts = (prompt: Prompt, list: [string, object][]) =>
  resultsIn(prompt).length
    ? says([`${resultsIn(prompt).filter((it) => it === "好").length}`])
    : calls(list);

const longReply: Pick<Case, "small" | "reply" | "act"> = {
  small: 2_000,
  reply: (n) => says(words(n)),
  act: async (n, { run }) => assert(await run() === words(n).join("")),
};
const counted: Case["act"] = async (n, { run }) =>
  assert.equal(await run(), `${n}`);
const records = (n: number) =>
  JSON.stringify({ list: words(n).map((word, id) => ({ id, word })) });

/** The cases. */
export const AGENT_CASES: Case[] = [{
  name: "reply",
  title: "A non-Latin reply of N tokens",
  via: [...SERVERS, "cli+sqlite"],
  ...longReply,
}, {
  name: "guard",
  title: "A reply of N tokens through an output guard",
  via: ["sse"],
  serve: () => ({
    agent: {
      hooks: {
        output: (text) => text.replace(/\d{16}/g, ""),
        outputWindow: 16,
      },
    },
  }),
  ...longReply,
}, {
  name: "resumable",
  title: "A resumable stream of N tokens",
  via: ["sse", ...stored("sse")],
  serve: () => ({ resumableStreams: true }),
  ...longReply,
}, {
  name: "structured",
  title: "A structured answer of N records",
  small: 500,
  via: ["library"],
  serve: () => ({ agent: { responseFormat: { type: "json" } } }),
  reply: (n) => says(records(n).match(/.{1,8}/gsu)!),
  act: async (n, { run }) => assert(await run() === records(n)),
}, {
  name: "question",
  title: "A non-Latin question of N words",
  small: 20_000,
  via: ["sse", "websocket", "ai-sdk", "cli+sqlite"],
  reply: (n, { messages }) =>
    says([messages.at(-1)!.content === words(n).join("") ? `${n}` : "wrong"]),
  act: async (n, { run }) =>
    assert.equal(await run({ text: words(n).join("") }), `${n}`),
}, {
  name: "image",
  title: "An image of N kB",
  small: 500,
  via: [...SERVERS, ...stored("sse")],
  reply: (_, prompt) => says([`${picturesIn(prompt)}`]),
  act: async (n, { run }) =>
    assert.equal(await run({ text: "Look.", image: image(n) }), `${n}`),
}, {
  name: "tools",
  title: "An agent with N tools",
  small: 100,
  via: ["sse"],
  serve: (n) => ({ agent: { tools: times(n, (i) => echo(`t${i}`)) } }),
  reply: (n, prompt) =>
    callsThenCounts(prompt, [[prompt.tools![n - 1].function.name, {
      text: "好",
    }]]),
  act: async (_, { run }) => assert.equal(await run(), "1"),
}, {
  name: "calls",
  title: "N tool calls in one reply",
  small: 50,
  via: ["library", "sse", "websocket", "ai-sdk", "ag-ui", "sse+sqlite"],
  serve: () => ({ agent: { tools: [echo("echo")] } }),
  reply: (n, prompt) =>
    callsThenCounts(prompt, times(n, () => ["echo", { text: "好" }])),
  act: counted,
}, {
  name: "arguments",
  title: "A tool call with a list of N words",
  small: 2_000,
  via: ["sse"],
  serve: () => ({ agent: { tools: [echo("echo")] } }),
  reply: (n, prompt) =>
    callsThenCounts(prompt, [["echo", { text: "好", tags: words(n) }]]),
  act: async (_, { run }) => assert.equal(await run(), "1"),
}, {
  name: "steps",
  title: "A run of N steps, each sent all before it",
  small: 20,
  needs: 100,
  via: ["sse"],
  serve: (n) => ({ agent: { tools: [echo("echo")], maxIterations: n + 1 } }),
  reply: (n, prompt) =>
    resultsIn(prompt).length < n
      ? calls([["echo", { text: "好" }]])
      : says([`${n}`]),
  act: counted,
}, {
  name: "approve",
  title: "N calls that pause, then are approved",
  small: 50,
  via: ["json"],
  serve: () => ({
    agent: { tools: [echo("echo", true)] },
  }),
  reply: (n, prompt) =>
    callsThenCounts(
      prompt,
      times(n, (i) => ["echo", { text: "好", tags: [`${i}`] }]),
    ),
  async act(n, { client: { agents } }) {
    const paused = await agents.run("it", { input: "Go." });
    const decisions = Object.fromEntries(
      paused.pendingApprovals!.map((it) => [it.toolCallId, { approved: true }]),
    );
    const { output } = await agents.resume("it", paused, { decisions });
    assert.equal(output, `${n}`);
  },
}];
