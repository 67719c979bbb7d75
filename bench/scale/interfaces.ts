/**
 * One run through each network interface, as its clients make it.
 * @module
 */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { on, once } from "node:events";
import { WebSocket } from "ws";
import type { Said } from "./case.ts";

/** What to run, and where. */
export interface Call {
  origin: string;
  type: "agent" | "workflow" | "swarm";
  threadId: string;
  said: Said;
}

// deno-lint-ignore no-explicit-any
type Json = any;

/** A message in our own form. */
export function inputOf({ text, image: data }: Said) {
  if (!data) return text;
  const picture = { type: "image" as const, data, mediaType: "image/png" };
  return [{ type: "text" as const, text }, picture];
}

function bodyOf({ type, threadId, said }: Call): object {
  if (type === "workflow") return { options: { checkpoint: true } };
  return { input: inputOf(said), threadId };
}

function outputOf({ output, state }: Json): string {
  return output ?? String(state.output);
}

async function post(url: string, body: object): Promise<string> {
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  const text = await response.text();
  assert(response.ok, text);
  return text;
}

/** Joins what `pick` finds in a stream's events. */
async function stream(
  url: string,
  body: object,
  pick: (event: Json) => unknown,
): Promise<string> {
  return (await post(url, body)).split("\n")
    .filter((line) => line.startsWith("data: {"))
    .map((line) => pick(JSON.parse(line.slice(6))) || "").join("");
}

function sse(call: Call): Promise<string> {
  const { origin, type } = call;
  return stream(
    `${origin}/${type}s/it/stream`,
    bodyOf(call),
    (it) =>
      it.type === "text-delta"
        ? it.delta
        : it.event === `${type}_completed` && outputOf(it.data),
  );
}

const userMessages = (earlier: Said["earlier"], fields: object) =>
  [...earlier ?? [], randomUUID()]
    .map((id) => ({ id, role: "user", ...fields }));
const dataUrl = (image: string) => `data:image/png;base64,${image}`;

/** Each gives the run's output. */
export const INTERFACES: Record<string, (call: Call) => Promise<string>> = {
  async json(call) {
    const url = `${call.origin}/${call.type}s/it/run`;
    return outputOf(JSON.parse(await post(url, bodyOf(call))));
  },
  sse,
  fetch: sse,
  async websocket(call) {
    const socket = new WebSocket(`${call.origin}/ws`);
    await once(socket, "open");
    const payload = { type: call.type, name: "it", ...bodyOf(call) };
    socket.send(JSON.stringify({ type: "run", payload }));
    for await (const [data] of on(socket, "message", { close: ["close"] })) {
      const { type, payload } = JSON.parse(data);
      assert.equal(type, "event", String(data));
      if (payload.type !== "complete") continue;
      socket.close();
      return outputOf(payload.result);
    }
    throw new Error("The socket closed.");
  },
  "ai-sdk"({ origin, threadId: id, said: { text, image, earlier } }) {
    const parts: object[] = [{ type: "text", text }];
    if (image) {
      parts.push({ type: "file", mediaType: "image/png", url: dataUrl(image) });
    }
    return stream(
      `${origin}/agents/it/ui`,
      { id, messages: userMessages(earlier, { parts }) },
      (it) => it.type === "text-delta" && it.delta,
    );
  },
  "ag-ui"({ origin, threadId, said: { text, image: value, earlier } }) {
    const source = { type: "data", value, mimeType: "image/png" };
    const content = value
      ? [{ type: "text", text }, { type: "image", source }]
      : text;
    const messages = userMessages(earlier, { content });
    return stream(
      `${origin}/agents/it/ag-ui`,
      { threadId, runId: randomUUID(), messages },
      (it) => it.type === "TEXT_MESSAGE_CONTENT" && it.delta,
    );
  },
  openai({ origin, said: { text, image, earlier } }) {
    const content: object[] = [{ type: "text", text }];
    if (image) {
      content.push({ type: "image_url", image_url: { url: dataUrl(image) } });
    }
    return stream(
      `${origin}/v1/chat/completions`,
      {
        model: "it",
        stream: true,
        messages: userMessages(earlier, { content }),
      },
      (it) => it.choices?.[0]?.delta.content,
    );
  },
};
