/**
 * A model on loopback, in OpenAI's two formats. It runs in a process of its
 * own, and sends each event as one HTTP chunk, as the vendors do.
 * @module
 */

import { Buffer } from "node:buffer";
import { createServer, type ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { listen } from "../harness/listen.ts";
import { events, pieces, TEXT_REPLIES, toolReply } from "./replies.ts";
import { WEATHER } from "./weather.ts";

/** How the model answers. */
export interface Script {
  /** Pieces of text in the answer. */
  deltas: number;
  /** Calls the weather tool first, and answers only once it has the result. */
  tool?: boolean;
  /** Milliseconds between deltas. Otherwise all are sent at once. */
  paceMs?: number;
  /** Falls silent after the last delta, with the connection open. */
  hold?: boolean;
}

/** What is read of a request. */
interface Prompt {
  messages?: { role?: string; type?: string }[];
  input?: { role?: string; type?: string }[];
}

let script: Script;
let open = 0;

function send(response: ServerResponse, chunks: string[]): void {
  for (const chunk of chunks) response.write(chunk);
}

const server = createServer(async (request, response) => {
  const { messages, input } = await json(request) as Prompt;
  const format = messages ? "openai-chat" : "openai-responses";
  const last = (messages ?? input)!.at(-1)!;
  const isResult = last.role === "tool" || last.type === "function_call_output";
  if (isResult && !JSON.stringify(last).includes(WEATHER.forecast)) {
    return void response.writeHead(400).end("The tool's result is wrong.");
  }
  open++;
  response.on("close", () => open--);
  response.writeHead(200, { "content-type": "text/event-stream" });
  if (script.tool && !isResult) {
    // Made anew each time, since a thread's call ids must differ.
    send(response, events(toolReply(format, WEATHER.name, WEATHER.args)));
    return void response.end();
  }
  const { head, deltas, tail, whole } = answers[format];
  if (script.hold) return send(response, [...head, ...deltas]);
  if (!script.paceMs) {
    // Framed ahead, so that the model takes little of the machine.
    response.flushHeaders();
    response.socket!.write(whole);
    return void response.end();
  }
  send(response, head);
  let next = 0;
  const timer = setInterval(() => {
    if (next < deltas.length) response.write(deltas[next++]);
    else if (!response.writableEnded) response.end(tail.join(""));
  }, script.paceMs);
  response.on("close", () => clearInterval(timer));
});

function answer(format: keyof typeof TEXT_REPLIES) {
  const reply = TEXT_REPLIES[format](pieces(script.deltas));
  const framed = events(reply).map((event) =>
    `${Buffer.byteLength(event).toString(16)}\r\n${event}\r\n`
  );
  return { ...reply, whole: Buffer.from(framed.join("")) };
}

let answers: Record<string, ReturnType<typeof answer>>;

/** Starts listening. @returns The base URL. */
export async function start(): Promise<string> {
  return `${await listen(server)}/v1`;
}

/** Sets how later requests are answered. */
export function play(next: Script): void {
  script = next;
  answers = {
    "openai-chat": answer("openai-chat"),
    "openai-responses": answer("openai-responses"),
  };
}

/** How many replies are under way. */
export function openReplies(): number {
  return open;
}
