/**
 * The model of the load runs, in a process of its own. The first word of a
 * prompt says how it behaves.
 * @module
 */

import { createServer, type ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { listen } from "../harness/listen.ts";
import { events, pieces, TEXT_REPLIES, toolReply } from "../model/replies.ts";
import { ANSWER, FLOOD, micros, TOKEN_INTERVAL_MS } from "./plan.ts";

const reply = TEXT_REPLIES["openai-chat"];
const { head, deltas: [template], tail } = reply(["§"]);
const delta = (text: string) => template.replace("§", text);
const whole = events(reply(pieces(ANSWER.deltas))).join("");
const half = head + delta(ANSWER.half);
const flood = delta(FLOOD.piece).repeat(FLOOD.pieces);
const ERROR = '{"error":{"message":"Overloaded","type":"server_error"}}';

/** Paced streams and their token counts, by the millisecond in which they are due. */
const wheel = Array.from(
  { length: TOKEN_INTERVAL_MS },
  () => new Map<ServerResponse, number>(),
);
let joined = 0;
let turned = 0;
let ticker: ReturnType<typeof setInterval> | undefined;
let open = 0;
const refusedOnce = new Set<string>();

function turn(): void {
  const now = Math.floor(performance.now());
  for (turned = Math.max(turned, now - wheel.length); turned < now; turned++) {
    const due = wheel[turned % wheel.length];
    for (const [response, count] of due) {
      response.write(delta(`${count}@${micros()} `));
      due.set(response, count + 1);
    }
  }
}

function begin(response: ServerResponse): ServerResponse {
  return response.writeHead(200, { "content-type": "text/event-stream" });
}

function pace(response: ServerResponse, first = ""): void {
  begin(response).write(head + first);
  // A prime stride spreads any number of streams evenly.
  const due = wheel[joined++ * 7_919 % wheel.length].set(response, 0);
  response.on("close", () => due.delete(response));
}

const BEHAVIORS = {
  pace: (response) => pace(response),
  flood: (response) => pace(response, flood),
  answer: (response) => begin(response).end(whole),
  call(response, prompt) {
    const call = toolReply("openai-chat", prompt.split(" ")[1], {});
    begin(response).end(events(call).join(""));
  },
  hang: (response) => begin(response).write(half),
  cut: (response) => begin(response).write(half, () => response.destroy()),
  break: (response) => begin(response).end(`${half}data: ${ERROR}\n\n`),
  refuse: (response) => response.writeHead(503).end(ERROR),
  stumble(response, prompt) {
    if (refusedOnce.delete(prompt)) return begin(response).end(whole);
    refusedOnce.add(prompt);
    response.writeHead(429).end(ERROR);
  },
} satisfies Record<string, (response: ServerResponse, prompt: string) => void>;

const server = createServer(async (request, response) => {
  open++;
  response.on("close", () => open--);
  // A run that is aborted may hang up in the middle of its request.
  const body = await json(request).catch(() => undefined) as
    | { messages: { role: string; content: string }[] }
    | undefined;
  if (!body) return;
  const { role, content } = body.messages.at(-1)!;
  const word = role === "tool" ? "answer" : content.split(" ", 1)[0];
  BEHAVIORS[word as keyof typeof BEHAVIORS](response, content);
});

/** Starts listening. @returns The base URL. */
export async function start(): Promise<string> {
  return `${await listen(server)}/v1`;
}

/**
 * Starts or stops the paced streams' tokens. They stop while streams are opened,
 * since Node accepts one connection in each turn of its event loop.
 */
export function speak(on: boolean): void {
  clearInterval(ticker);
  turned = Math.floor(performance.now());
  if (on) ticker = setInterval(turn, 1);
}

/** Ends every paced stream, with a last token that says how many came before. */
export function finish(): void {
  for (const due of wheel) {
    for (const [response, count] of due) {
      response.end(delta(`${count}@end`) + tail.join(""));
    }
    due.clear();
  }
}

/** How many replies are under way. */
export const openReplies = (): number => open;

/** Closes the connections that have no reply under way. */
export const closeIdle = (): void => server.closeIdleConnections();
