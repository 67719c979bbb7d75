/**
 * What a server and its client agree on about keep-alive comments.
 * @module
 */

/** The time between heartbeats, unless another is set. */
export const DEFAULT_HEARTBEAT_MS = 5_000;

/** Tells a client of any other time, so that it knows how much silence is too much. */
export const HEARTBEAT_HEADER = "x-heartbeat-ms";
