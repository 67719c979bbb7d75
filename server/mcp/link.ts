/**
 * One connection to a server: one child process, or one HTTP session.
 * @module
 */

import type * as Mcp from "@modelcontextprotocol/client";
import { MAX_TIMER_DELAY } from "../../core/chat/options.ts";
import { failure } from "../../core/protocol/error.ts";
import { briefly, inTime } from "../../core/runs/stopper.ts";
import type { McpOptions } from "./options.ts";
import { type Sdk, transportTo } from "./transport.ts";

const DEFAULT_CONNECT_TIMEOUT = 30_000;
const PROBE_TIMEOUT = 5_000;
const FAREWELL_TIMEOUT = 2_000;

/** Connects as it is made, and never again. */
export class Link {
  /** Settles when the handshake has. */
  readonly ready: Promise<Mcp.Client>;
  /** Whether it is known to be of no more use. */
  broken = false;
  /** The calls that hold it. */
  users = 0;

  readonly #sdk: Sdk;
  readonly #options: McpOptions;
  readonly #timeout: number;
  #transport: Mcp.Transport | undefined;
  #doubted = false;
  #probe: Promise<unknown> | undefined;
  #closing: Promise<void> | undefined;

  /** Starts to connect. */
  constructor(sdk: Sdk, options: McpOptions) {
    const { connectTimeout = DEFAULT_CONNECT_TIMEOUT } = options;
    this.#sdk = sdk;
    this.#options = options;
    this.#timeout = Math.min(connectTimeout, MAX_TIMER_DELAY);
    this.ready = this.#inTime(this.#negotiate());
    this.ready.catch(() => this.broken = true);
  }

  /** Whether the server keeps a session, which it may forget. */
  get hasSession(): boolean {
    return this.#transport?.sessionId !== undefined;
  }

  /** Gives every page of the server's tools. */
  async listTools(): Promise<Mcp.Tool[]> {
    const client = await this.ready;
    const listing = client.listTools(undefined, { timeout: this.#timeout });
    return (await this.#inTime(listing)).tools;
  }

  /** Notes that a call went unanswered, which is how a server that hangs looks. */
  doubt(): void {
    this.#doubted = true;
  }

  /** Whether a call may be sent. A doubted server must first answer something harmless. */
  async isAlive(): Promise<boolean> {
    const client = await this.ready;
    if (this.#doubted && !this.broken) {
      this.#doubted = false;
      const limit = { timeout: PROBE_TIMEOUT };
      const asked = client.getProtocolEra() === "modern"
        ? client.discover(limit)
        : client.ping(limit);
      this.#probe = asked.catch((error) => {
        // A refusal is a sign of life too.
        if (!(error instanceof this.#sdk.ProtocolError)) this.broken = true;
      });
    }
    await this.#probe;
    return !this.broken;
  }

  /** Ends the session or the process. It never rejects. */
  close(): Promise<void> {
    this.broken = true;
    return this.#closing ??= this.#hangUp();
  }

  async #hangUp(): Promise<void> {
    const transport = this.#transport;
    if (transport instanceof this.#sdk.StreamableHTTPClientTransport) {
      await briefly(transport.terminateSession(), FAREWELL_TIMEOUT);
    }
    await transport?.close().catch(() => {});
  }

  async #negotiate(): Promise<Mcp.Client> {
    if ("url" in this.#options) return await this.#connect("auto");
    // To detect the version, the SDK starts the program twice, so that comes second.
    try {
      return await this.#connect("legacy");
    } catch (error) {
      if (!(error instanceof this.#sdk.ProtocolError)) throw error;
      return await this.#connect("auto");
    }
  }

  async #connect(mode: "legacy" | "auto"): Promise<Mcp.Client> {
    const transport = await transportTo(this.#sdk, this.#options);
    if (this.broken) throw failure("UNAVAILABLE", "It was closed.");
    this.#transport = transport;
    const client = new this.#sdk.Client(
      { name: "cognikit", version: "1" },
      { versionNegotiation: { mode } },
    );
    await client.connect(transport, { timeout: this.#timeout });
    client.onclose = () => this.broken = true;
    return client;
  }

  /** The SDK's own timeout is for one request, and covers no notification. */
  #inTime<T>(work: Promise<T>): Promise<T> {
    return inTime(
      work,
      this.#timeout,
      () => failure("UNAVAILABLE", `no answer in ${this.#timeout} ms`),
    );
  }
}
