/**
 * Plays one scripted turn as an HTTP response.
 * @module
 */

import type { Fault, FaultDetails } from "./faults.ts";
import type { ScriptedTurn } from "./script.ts";
import { data, type Draft, type Wire, type WireError } from "./wire/wire.ts";

/** One request and its reply, as a connection that the caller can drop. */
export interface Exchange {
  /** The format. */
  wire: Wire;
  /** Whether a stream was asked for. */
  stream: boolean;
  /** Aborted when the caller hangs up. */
  line: AbortController;
  /** Called when the reply is over, after which there is no hanging up. */
  end(): void;
}

const PAGE =
  "<!DOCTYPE html>\n<html><head><title>Gateway</title></head><body><h1>Please sign in</h1></body></html>";

/** Waits for `ms`, or for ever without it. Rejects when `signal` aborts. */
export function wait(signal: AbortSignal, ms?: number): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const timer = ms === undefined ? undefined : setTimeout(() => {
      signal.removeEventListener("abort", stop);
      resolve();
    }, ms);
    const stop = () => {
      clearTimeout(timer);
      reject(signal.reason);
    };
    signal.addEventListener("abort", stop, { once: true });
  });
}

function toError(fault: FaultDetails & { status: number }): WireError {
  return { message: `Scripted failure (${fault.status})`, ...fault };
}

/** Gives an HTTP error in the format's own words. */
export function errorResponse(
  wire: Wire,
  fault: FaultDetails & { status: number },
): Response {
  const { status, retryAfterMs: ms } = fault;
  return new Response(JSON.stringify(wire.error(toError(fault))), {
    status,
    headers: {
      "content-type": "application/json",
      ...ms !== undefined && {
        "retry-after": `${Math.ceil(ms / 1000)}`,
        "retry-after-ms": `${ms}`,
      },
      ...fault.headers,
    },
  });
}

/** Gives what a body holds in place of its proper end. */
async function* failing(
  fault: Fault,
  { wire, stream, line }: Exchange,
): AsyncGenerator<string, void> {
  if (fault.kind === "cut" && !fault.clean) throw new TypeError("terminated");
  if (fault.kind === "error-event") {
    const error = toError(fault), body = wire.error(error);
    yield stream
      ? wire.errorEvent?.(error) ?? data(body)
      : JSON.stringify(body);
  }
  while (fault.kind === "hang") {
    await wait(line.signal, fault.pings ? fault.pingMs ?? 10 : undefined);
    yield stream ? wire.ping ?? ": ping\n\n" : "\n";
  }
}

/** Gives the body piece by piece. A proper end is returned, so that it closes with it. */
async function* play(
  { text = [], delayMs, fault }: ScriptedTurn,
  draft: Draft,
  exchange: Exchange,
): AsyncGenerator<string, string> {
  const { wire, stream, line } = exchange;
  const writer = stream ? wire.stream(draft) : undefined;
  if (typeof text === "string") {
    text = delayMs ? text.split(/(?<=\s)(?=\S)/) : [text];
  }
  if (writer) yield writer.start();
  for await (const delta of text) {
    if (delayMs && draft.text) await wait(line.signal, delayMs);
    draft.text += delta;
    if (writer && delta) yield writer.text(delta);
  }
  if (writer) yield writer.calls();
  if (!fault) return writer?.end() ?? JSON.stringify(wire.whole(draft));
  if (!writer && fault.kind === "cut") {
    const json = JSON.stringify(
      wire.whole({ ...draft, report: () => undefined }),
    );
    yield json.slice(0, -2);
  }
  yield* failing(fault, exchange);
  return "";
}

/** Gives a stream that makes each piece only when it is read, as a socket would. */
function toBody(
  pieces: AsyncGenerator<string, string>,
  { line, end }: Exchange,
): ReadableStream<Uint8Array> {
  const encoder = new TextEncoder();
  const { signal } = line;
  return new ReadableStream({
    start(controller) {
      signal.addEventListener("abort", () => {
        controller.error(signal.reason);
        // It runs the `finally` blocks of a script's generator, whenever that next yields.
        pieces.return("").catch(() => {});
      });
    },
    async pull(controller) {
      try {
        let next = await pieces.next();
        while (!next.done && !next.value) next = await pieces.next();
        if (signal.aborted) return;
        if (next.value) controller.enqueue(encoder.encode(next.value));
        if (!next.done) return;
        controller.close();
      } catch (error) {
        controller.error(error);
      }
      end();
    },
    cancel: (reason) => line.abort(reason),
  }, { highWaterMark: 0 });
}

/** Gives the response, or rejects as `fetch` does when there is none. */
export async function respond(
  turn: ScriptedTurn,
  draft: Draft,
  exchange: Exchange,
): Promise<Response> {
  const { fault } = turn;
  if (fault?.kind === "hang" && fault.beforeHeaders) {
    await wait(exchange.line.signal);
  }
  if (fault && /status|html|network/.test(fault.kind)) exchange.end();
  if (fault?.kind === "network") throw new TypeError("fetch failed");
  if (fault?.kind === "status") return errorResponse(exchange.wire, fault);
  if (fault?.kind === "html") {
    const headers = { "content-type": "text/html" };
    return new Response(PAGE, { status: fault.status, headers });
  }
  const type = exchange.stream ? "text/event-stream" : "application/json";
  return new Response(toBody(play(turn, draft, exchange), exchange), {
    headers: { "content-type": type },
  });
}
