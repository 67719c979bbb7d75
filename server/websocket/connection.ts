/**
 * One open socket: its frames, its one run at a time, and its limits.
 * @module
 */

import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import { CogitatorError, failure } from "../../core/protocol/error.ts";
import type { RunSink } from "../../core/protocol/run.ts";
import { shuttingDown } from "../../core/runs/runner.ts";
import {
  checkDepth,
  type ClientFrame,
  eventFramer,
  eventPayload,
  parseFrame,
} from "./frames.ts";
import { Outbox } from "./outbox.ts";

const GOING_AWAY = 1001;
const POLICY_VIOLATION = 1008;

/** How many runs may be stopped and not yet ended, each holding its payload. */
const MAX_UNENDED = 4;

/** What a connection needs from its server. */
export interface ConnectionHost {
  /** Checks a `run` or `resume`, runs it, and gives the answer that HTTP would. */
  perform(
    type: "run" | "resume",
    payload: unknown,
    run: { sink: RunSink; signal: AbortSignal },
  ): Promise<unknown>;
  /** Reduces a failure to what a client may see, logging whatever that hides. */
  explain(error: unknown): { message: string; code: string };
  /** The numbers of `WebSocketConfig`, with defaults filled in. */
  limits: {
    pingInterval: number;
    pingTimeout: number;
    maxBufferedBytes: number;
    maxMessagesPerSecond: number;
  };
}

/** Serves the protocol on a socket until it closes. */
export class Connection {
  readonly #socket: WebSocket;
  readonly #host: ConnectionHost;
  readonly #outbox: Outbox;
  #run: { controller: AbortController; ended: Promise<void> } | undefined;
  #unended = 0;
  #leaving = false;
  #pongDue: ReturnType<typeof setTimeout> | undefined;
  #allowance: number;
  #countedAt = performance.now();

  /** @param stream The connection under `socket`. */
  constructor(socket: WebSocket, stream: Duplex, host: ConnectionHost) {
    const { limits } = host;
    this.#socket = socket;
    this.#host = host;
    this.#outbox = new Outbox(socket, stream, limits.maxBufferedBytes);
    this.#allowance = limits.maxMessagesPerSecond;
    const pinger = setInterval(() => this.#ping(), limits.pingInterval);

    socket.on("message", (data) => this.#admit() && this.#receive(`${data}`));
    socket.on("ping", (data) => this.#admit() && this.#outbox.pong(data));
    socket.on("pong", () => {
      if (!this.#pongDue) this.#admit();
      clearTimeout(this.#pongDue);
      this.#pongDue = undefined;
    });
    // A frame too large or malformed: `ws` closes with the code that says so.
    socket.on("error", () => this.#run?.controller.abort());
    socket.on("close", () => {
      clearInterval(pinger);
      clearTimeout(this.#pongDue);
      this.#run?.controller.abort();
    });
  }

  /** Closes the socket, once the run under way has sent its last frame. */
  leave(): void {
    this.#leaving = true;
    if (!this.#run) {
      this.#outbox.close(GOING_AWAY, "The server is shutting down");
    }
  }

  #ping(): void {
    if (this.#pongDue) return;
    this.#pongDue = setTimeout(
      () => this.#socket.terminate(),
      this.#host.limits.pingTimeout,
    );
    this.#socket.ping();
  }

  /** Counts a frame against a token bucket that holds one second's worth. */
  #admit(): boolean {
    if (this.#socket.readyState !== this.#socket.OPEN) return false;
    const rate = this.#host.limits.maxMessagesPerSecond;
    const now = performance.now();
    const earned = (now - this.#countedAt) * rate / 1_000;
    this.#allowance = Math.min(rate, this.#allowance + earned) - 1;
    this.#countedAt = now;
    if (this.#allowance >= 0) return true;
    this.#socket.close(POLICY_VIOLATION, `Over ${rate} messages a second`);
    this.#run?.controller.abort();
    return false;
  }

  #receive(text: string): void {
    let frame: ClientFrame | undefined;
    try {
      const { type, id, payload } = frame = parseFrame(text);
      if (type === "ping") this.#send({ type: "pong", id });
      else if (type === "stop") this.#run?.controller.abort();
      else if (type === "run" || type === "resume") {
        this.#start(type, id, payload);
      } else {
        throw failure(
          "INVALID_INPUT",
          "type must be one of: run, resume, stop, ping.",
        );
      }
    } catch (error) {
      this.#fail(frame?.id, error);
    }
  }

  #start(
    type: "run" | "resume",
    id: string | undefined,
    payload: unknown,
  ): void {
    const previous = this.#run;
    if (
      previous?.controller.signal.aborted === false ||
      this.#unended >= MAX_UNENDED
    ) {
      throw failure(
        "THREAD_BUSY",
        "A run is already in progress on this connection. Wait for it, or send stop.",
      );
    }
    if (this.#leaving) throw shuttingDown();
    checkDepth(payload);
    const controller = new AbortController();
    this.#unended++;
    // A run sent straight after `stop` follows the stopped run's last frame.
    const ended = Promise.resolve(previous?.ended)
      .then(() => this.#perform(type, id, payload, controller.signal))
      .then(() => {
        if (--this.#unended > 0) return;
        this.#run = undefined;
        if (this.#leaving) this.leave();
      });
    this.#run = { controller, ended };
  }

  async #perform(
    type: "run" | "resume",
    id: string | undefined,
    payload: unknown,
    signal: AbortSignal,
  ): Promise<void> {
    const outbox = this.#outbox;
    const frame = eventFramer(id);
    const sink: RunSink = {
      event(event) {
        const json = eventPayload(event);
        if (json) outbox.add(frame(json));
      },
      flush: () => outbox.flush(),
    };
    try {
      const result = await this.#host.perform(type, payload, { sink, signal });
      outbox.add(frame(JSON.stringify({ type: "complete", result })));
    } catch (error) {
      if (error instanceof CogitatorError && error.code === "RUN_ABORTED") {
        outbox.add(frame('{"type":"cancelled"}'));
      } else this.#fail(id, error);
    }
    outbox.flush();
  }

  #fail(id: string | undefined, error: unknown): void {
    const { message, ...fields } = this.#host.explain(error);
    this.#send({ type: "error", id, error: message, ...fields });
  }

  #send(frame: object): void {
    this.#outbox.add(JSON.stringify(frame));
    this.#outbox.flush();
  }
}
