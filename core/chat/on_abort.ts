/**
 * Listens to a signal that many calls may share.
 * @module
 */

// Node warns of a leak at a signal's eleventh listener, so all calls share one.
const waiting = /* @__PURE__ */ new WeakMap<object, Set<() => void>>();

function notify(this: AbortSignal): void {
  for (const callback of waiting.get(this)!) callback();
}

/** Calls `callback` when `signal` fires. Gives the function that stops listening. */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  const callbacks = waiting.get(signal) ?? new Set();
  waiting.set(signal, callbacks.add(callback));
  signal.addEventListener("abort", notify);
  return () => {
    callbacks.delete(callback);
    if (!callbacks.size) signal.removeEventListener("abort", notify);
  };
}

/** Aborts `controller` along with `signal`, or now if that has fired. Gives the function that stops listening. */
export function abortWith(
  controller: AbortController,
  signal: AbortSignal,
): () => void {
  const abort = (): void => controller.abort(signal.reason);
  if (signal.aborted) abort();
  return onAbort(signal, abort);
}
