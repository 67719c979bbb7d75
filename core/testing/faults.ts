/**
 * The ways in which a scripted reply can go wrong.
 * @module
 */

/** What a provider's error says. */
export interface FaultDetails {
  /** The provider's words. */
  message?: string;
  /** The provider's own code, such as `insufficient_quota`. */
  code?: string;
  /** The wait that the provider asks for, in milliseconds. Only an HTTP error carries it. */
  retryAfterMs?: number;
  /** More response headers, such as `x-should-retry`. Only an HTTP error carries them. */
  headers?: Record<string, string>;
}

/** How a provider hangs. */
export interface HangOptions {
  /** Keep sending the format's keep-alive. */
  pings?: boolean;
  /**
   * Milliseconds between pings.
   * @default 10
   */
  pingMs?: number;
  /** Never send even the response headers. */
  beforeHeaders?: boolean;
}

/** One failure. Use it as a whole reply, or as the `fault` of a reply with text. */
export type Fault =
  | ({ kind: "status" | "error-event"; status: number } & FaultDetails)
  | { kind: "cut"; clean?: boolean }
  | { kind: "html"; status: number }
  | ({ kind: "hang" } & HangOptions)
  | { kind: "network" };

/** The makers of each {@link Fault}. */
export interface Faults {
  /** An HTTP error, with the format's own error body. */
  status(status: number, details?: FaultDetails): Fault;
  /** The connection breaks after the reply's text and calls. With `clean`, the body just ends. */
  cut(options?: { clean?: boolean }): Fault;
  /** An error inside a 200, after the text and calls. `status` (503) picks its type. */
  errorEvent(details?: FaultDetails & { status?: number }): Fault;
  /** A gateway's web page, under `status` (200). */
  html(status?: number): Fault;
  /** Nothing, or only pings, after the text and calls, until the caller hangs up. */
  hang(options?: HangOptions): Fault;
  /** The connection fails before any response. */
  network(): Fault;
}

/**
 * Makes failures for a script.
 *
 * @example
 * ```ts
 * const script = [
 *   faults.status(429, { retryAfterMs: 5 }),
 *   { text: "Hel", fault: faults.cut() },
 * ];
 * ```
 */
export const faults: Faults = {
  status: (status, details) => ({ kind: "status", status, ...details }),
  cut: (options) => ({ kind: "cut", ...options }),
  errorEvent: (details) => ({ kind: "error-event", status: 503, ...details }),
  html: (status = 200) => ({ kind: "html", status }),
  hang: (options) => ({ kind: "hang", ...options }),
  network: () => ({ kind: "network" }),
};
