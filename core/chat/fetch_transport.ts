/**
 * The transport that every runtime has.
 * @module
 */

import type { Fetch } from "./options.ts";
import { PUBLIC_NAME } from "./redact.ts";
import type { Transport } from "./transport.ts";

/** How long a whole reply's body may take to end before it is cancelled. */
const LINGER_MS = 100;

/** Makes a transport of `custom`, or of whatever the global `fetch` is at each request. */
export function fetchTransport(custom?: Fetch): Transport {
  return ({ url, headers, body }, handler) => {
    const controller = new AbortController();
    let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
    let closed = false;
    let paused: Promise<void> | undefined;
    let resume: (() => void) | undefined;
    let linger: ReturnType<typeof setTimeout> | undefined;

    const release = (): void => {
      // A custom `fetch` may ignore the signal, so a body is cancelled itself.
      if (reader) reader.cancel().catch(() => {});
      else controller.abort();
    };

    const run = async (): Promise<void> => {
      // Called bare: Workers refuse any `this` but the global one.
      const response = await (custom ?? fetch)(url, {
        method: "POST",
        headers,
        body,
        signal: controller.signal,
        // `fetch` would carry a key in a custom header to any origin. But a
        // page cannot see where a redirect leads, so it follows its own
        // server's when there is no key to lose.
        redirect: url[0] === "/" &&
            Object.keys(headers).every((name) => PUBLIC_NAME.test(name))
          ? "follow"
          : "manual",
      });
      reader = response.body?.getReader?.();
      if (closed) return release();
      handler.head(response.status, (name) => response.headers.get(name));
      if (!reader) {
        // React Native has no body stream.
        const bytes = new TextEncoder().encode(await response.text());
        if (!closed) handler.data(bytes);
      }
      while (reader && (!closed || linger)) {
        const { done, value } = await reader.read();
        if (done) break;
        // More bytes after a whole reply: this body may never end.
        if (closed) return release();
        handler.data(value);
        if (paused) await paused;
      }
      if (!closed) handler.end();
    };
    run()
      .catch((cause) => closed || handler.error(cause))
      .finally(() => clearTimeout(linger));

    return {
      pause() {
        paused ??= new Promise((resolve) => resume = resolve);
      },
      resume() {
        paused = undefined;
        resume?.();
      },
      close(complete) {
        closed = true;
        resume?.();
        // Cancelling would cost the connection, so the body's end gets a moment to arrive.
        if (complete) linger = setTimeout(release, LINGER_MS);
        else release();
      },
    };
  };
}
