/**
 * The model. It runs beside the client, outside the measured process.
 * @module
 */

import { randomUUID } from "node:crypto";
import { createServer, type Server } from "node:http";
import { json } from "node:stream/consumers";
import { events, type Reply, TEXT_REPLIES } from "../model/replies.ts";
import type { Prompt } from "./case.ts";

/** A reply of text, with an event for each piece. */
export function says(pieces: string[]): Reply {
  return TEXT_REPLIES["openai-chat"](pieces);
}

/** A reply of tool calls, whose arguments come 16 characters at a time. */
export function calls(list: [name: string, args: object][]): Reply {
  const event = (delta: object, finish_reason?: string) =>
    `data: ${
      JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })
    }\n\n`;
  const deltas = list.flatMap(([name, args], index) =>
    [
      { id: randomUUID(), type: "function", function: { name } },
      ...JSON.stringify(args).match(/.{1,16}/gsu)!
        .map((text) => ({ function: { arguments: text } })),
    ].map((part) => event({ tool_calls: [{ index, ...part }] }))
  );
  const tail = [event({}, "tool_calls"), "data: [DONE]\n\n"];
  return { head: [], deltas, tail };
}

/** The results of tools in a prompt. */
export function resultsIn({ messages }: Prompt): unknown[] {
  return messages.filter(({ role }) => role === "tool").map((m) => m.content);
}

/** Makes a server that answers with `reply`. If that throws, so does the run. */
export function modelServer(reply: (prompt: Prompt) => Reply): Server {
  return createServer(async (request, response) => {
    try {
      const body = events(reply(await json(request) as Prompt)).join("");
      response.setHeader("content-type", "text/event-stream").end(body);
    } catch (error) {
      console.error(error);
      response.writeHead(400).end();
    }
  });
}
