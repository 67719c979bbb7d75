/**
 * Counts what the process that imports it holds.
 * @module
 */

import { subscribe } from "node:diagnostics_channel";
import type { EventEmitter } from "node:events";
import { Socket } from "node:net";
import process from "node:process";
import { queryObjects } from "node:v8";
import { residentBytes } from "../harness/memory.ts";

/** Bytes in use once garbage is collected. */
export interface Memory {
  /** V8's heap, and the buffers outside it. */
  heap: number;
  resident: number;
}

/** Live objects, whether or not they are active or keep the process running. */
export interface Counts {
  timers: number;
  sockets: number;
  signals: number;
  promises: number;
  /** On the process and the servers. */
  listeners: number;
}

/** What lasts as long as the process. */
export const lasting: EventEmitter[] = [process];

/** The open sockets, by which end opened them. */
export const sockets = { client: new Set<Socket>(), server: new Set<Socket>() };

for (const [end, open] of Object.entries(sockets)) {
  subscribe(`net.${end}.socket`, (message) => {
    const { socket } = message as { socket: Socket };
    open.add(socket.once("close", () => open.delete(socket)));
  });
}

const Timeout = setTimeout(() => {}).constructor;

function listenersOn(emitter: EventEmitter): number {
  return emitter.eventNames()
    .reduce((sum, name) => sum + emitter.listenerCount(name), 0);
}

/** How many sockets are open. */
export const openSockets = (): number =>
  sockets.client.size + sockets.server.size;

/** The most listeners on one open socket. Those that pile up there go when it closes. */
export const socketListeners = (): number =>
  Math.max(0, ...[...sockets.client, ...sockets.server].map(listenersOn));

/** Collects garbage, and weighs the rest. */
export async function memory(): Promise<Memory> {
  const resident = await residentBytes();
  const { heapUsed, external } = process.memoryUsage();
  return { heap: heapUsed + external, resident };
}

/** Searches the heap. */
export function counts(): Counts {
  return {
    timers: queryObjects(Timeout),
    sockets: queryObjects(Socket),
    signals: queryObjects(AbortSignal),
    promises: queryObjects(Promise),
    listeners: lasting.reduce((sum, each) => sum + listenersOn(each), 0),
  };
}
