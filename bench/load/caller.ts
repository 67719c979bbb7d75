/**
 * A client that makes the runs of the mix, and checks what it is told.
 * @module
 */

import assert from "node:assert/strict";
import { once } from "node:events";
import { Agent, type IncomingMessage, request } from "node:http";
import { json } from "node:stream/consumers";
import { createParser } from "eventsource-parser";
import { WebSocket } from "ws";
import { post } from "../agent/load.ts";
import { ANSWER, type Planned } from "./plan.ts";
import type { Origins } from "./server.ts";

/** What is read of an event: ours, or the model's. */
export interface Event {
  type?: string;
  delta?: string;
  code?: string;
  status?: string;
  pauseId?: string;
  choices?: { delta: { content?: string } }[];
}

/** What a caller learns of a run, or of its resume. */
interface Heard {
  /** Each terminal event's status or code. */
  endings: string[];
  text: string;
  pauseId?: string;
}

const SILENCE_MS = 120_000;
/** How long a JSON caller, who is told nothing before the end, waits before it leaves. */
const LEAVE_MS = 50;

/** Reads server-sent events. @returns Whether the last was `[DONE]`. */
export function readEvents(
  response: IncomingMessage,
  onEvent: (event: Event) => void,
): Promise<boolean> {
  let done = false;
  const parser = createParser({
    onEvent({ data }) {
      done = data === "[DONE]";
      if (!done) onEvent(JSON.parse(data));
    },
  });
  return new Promise((resolve, reject) => {
    response.setEncoding("utf8").on("data", (read) => {
      try {
        parser.feed(read);
      } catch (error) {
        response.destroy(error as Error);
      }
    }).on("error", reject).on("close", () => resolve(done));
  });
}

/** One client, with its own connections, that makes one run at a time. */
export class Caller {
  /** Frames that came for no run, such as a second ending. */
  readonly strays: string[] = [];
  readonly #origins: Origins;
  readonly #agent = new Agent({ keepAlive: true });
  readonly #sockets = new Map<string, WebSocket>();
  #onFrame: ((frame: string) => void) | undefined;

  constructor(origins: Origins) {
    this.#origins = origins;
  }

  /** Makes a run, and resumes it if that is planned. Throws if it goes otherwise. */
  async make(run: Planned): Promise<void> {
    const { threadId, input, approved, leave, wire } = run;
    let heard = await this.#ask(run, "run", { threadId, input });
    const stays = !leave || leave === "stop" && wire === "websocket";
    assert.deepEqual(heard.endings, stays ? run.endings.slice(0, 1) : []);
    if (approved !== undefined) {
      const { pauseId } = heard;
      const answer = { threadId, pauseId, defaultDecision: { approved } };
      heard = await this.#ask(run, "resume", answer);
      assert.deepEqual(heard.endings, run.endings.slice(1));
    }
    if (heard.endings[0] === "completed") assert.equal(heard.text, ANSWER.text);
  }

  /** Closes its connections. Later runs open new ones. */
  hangUp(): void {
    this.#agent.destroy();
    for (const socket of this.#sockets.values()) socket.close();
    this.#sockets.clear();
  }

  #ask(run: Planned, verb: "run" | "resume", body: object): Promise<Heard> {
    const { usual, impatient } = this.#origins;
    const origin = run.deadline === "model" ? impatient : usual;
    const name = run.deadline === "run" ? "hasty" : "chat";
    if (run.wire === "websocket") {
      const payload = { type: "agent", name, ...body };
      return this.#socket(run, origin, { type: verb, payload });
    }
    const streamed = verb === "run" ? "stream" : "resume/stream";
    const url = `${origin}/agents/${name}/${
      run.wire === "sse" ? streamed : verb
    }`;
    if (run.leave === "early") return this.#abandon(url, body, 0);
    if (run.wire === "sse") return this.#stream(run, url, body);
    return run.leave
      ? this.#abandon(url, body, LEAVE_MS)
      : this.#whole(url, body);
  }

  async #whole(url: string, body: object): Promise<Heard> {
    const response = await post(url, body, { agent: this.#agent });
    const { status, error, output, pauseId } = await json(response) as
      & Event
      & { error?: Event; output: string };
    return { endings: [status ?? error!.code!], text: output, pauseId };
  }

  async #stream(run: Planned, url: string, body: object): Promise<Heard> {
    const response = await post(url, body, { agent: this.#agent });
    const heard: Heard = { endings: [], text: "" };
    await readEvents(response, ({ type, delta, code, status, pauseId }) => {
      if (type === "error" || type === "finish") {
        heard.endings.push(code ?? status!);
        heard.pauseId = pauseId;
      } else if (type === "text-delta") {
        heard.text += delta;
        if (run.leave === "stop") response.destroy();
        if (run.leave === "drop") response.socket.resetAndDestroy();
      }
    }).catch((error) => assert.ok(run.leave, error));
    return heard;
  }

  /** Hangs up `ms` after the whole request has been sent. */
  #abandon(url: string, body: object, ms: number): Promise<Heard> {
    return new Promise((resolve, reject) => {
      const headers = { "content-type": "application/json" };
      const sent = request(url, {
        method: "POST",
        headers,
        agent: this.#agent,
      });
      sent.on("error", reject).end(
        JSON.stringify(body),
        () =>
          setTimeout(() => {
            resolve({ endings: [], text: "" });
            sent.destroy();
          }, ms),
      );
    });
  }

  async #connect(origin: string): Promise<WebSocket> {
    const socket = new WebSocket(`${origin}/ws`).on("message", (data) => {
      if (this.#sockets.get(origin) !== socket) return;
      if (this.#onFrame) this.#onFrame(`${data}`);
      else this.strays.push(`A frame came for no run: ${data}`);
    });
    await once(socket, "open");
    this.#sockets.set(origin, socket);
    return socket;
  }

  async #socket(run: Planned, origin: string, frame: object): Promise<Heard> {
    const socket = this.#sockets.get(origin) ?? await this.#connect(origin);
    const heard: Heard = { endings: [], text: "" };
    const { promise, resolve, reject } = Promise.withResolvers<Heard>();
    const timer = setTimeout(reject, SILENCE_MS, new Error("No ending came."));
    const end = (ending?: string) => {
      if (ending) heard.endings.push(ending);
      this.#onFrame = undefined;
      resolve(heard);
    };
    const drop = () => {
      this.#sockets.delete(origin);
      socket.terminate();
      end();
    };
    this.#onFrame = (text) => {
      const { id, code, payload } = JSON.parse(text);
      if (id !== run.threadId) this.strays.push(`A frame came late: ${text}`);
      else if (code) end(code);
      else if (payload.type === "cancelled") end("RUN_ABORTED");
      else if (payload.type === "complete") {
        heard.pauseId = payload.result.pauseId;
        end(payload.result.status);
      } else if (payload.type === "token") {
        heard.text += payload.delta;
        if (run.leave === "stop") socket.send('{"type":"stop"}');
        if (run.leave === "drop") drop();
      }
    };
    socket.send(
      JSON.stringify({ ...frame, id: run.threadId }),
      () => run.leave === "early" && drop(),
    );
    return promise.finally(() => clearTimeout(timer));
  }
}
