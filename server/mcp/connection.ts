/**
 * Calls a server's tools across its deaths, and never sends a call twice if the
 * first may have run.
 * @module
 */

import type * as Mcp from "@modelcontextprotocol/client";
import { outcomeUnknown } from "../../core/agents/call_state.ts";
import { MAX_TIMER_DELAY } from "../../core/chat/options.ts";
import { CogitatorError, failure } from "../../core/protocol/error.ts";
import type { JsonObject } from "../../core/protocol/json.ts";
import { untilAborted } from "../../core/runs/stopper.ts";
import { Link } from "./link.ts";
import { type McpOptions, subjectOf } from "./options.ts";
import { type Sdk, STREAM_ENDED } from "./transport.ts";

/** System errors that come before a byte is sent. */
const UNREACHED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|NO_CONNECTION)$/;

/** A server, through however many links it takes. */
export class Connection {
  readonly #sdk: Sdk;
  readonly #options: McpOptions;
  /** The current link, and broken ones that have not closed yet. */
  readonly #links = new Set<Link>();
  #current: Link | undefined;
  #closed = false;

  /** Connects on first use. */
  constructor(sdk: Sdk, options: McpOptions) {
    this.#sdk = sdk;
    this.#options = options;
  }

  /** @throws {CogitatorError} `UNAVAILABLE`, naming the cause. */
  async listTools(): Promise<Mcp.Tool[]> {
    try {
      return await this.#link().listTools();
    } catch (error) {
      const subject = subjectOf(this.#options);
      const why = this.#describe(error);
      throw failure("UNAVAILABLE", `Cannot connect to ${subject}: ${why}.`);
    }
  }

  /**
   * Sends one call.
   * @throws {CogitatorError} `UNAVAILABLE` if it cannot have run, and
   * `OUTCOME_UNKNOWN` if it may have. An error that the server answers with is
   * thrown as the SDK gives it.
   */
  async call(
    tool: Mcp.Tool,
    args: JsonObject,
    signal: AbortSignal,
    mayRenew: boolean = true,
  ): Promise<Mcp.CallToolResult> {
    const link = await this.#liveLink(signal);
    link.users++;
    try {
      return await (await link.ready).callTool(
        { name: tool.name, arguments: args },
        // Given the definition, the SDK never sends a call again by itself.
        { signal, timeout: MAX_TIMER_DELAY, toolDefinition: tool },
      );
    } catch (error) {
      const { ProtocolError, SdkHttpError } = this.#sdk;
      if (error instanceof ProtocolError && error.code !== STREAM_ENDED) {
        throw error;
      }
      link.doubt();
      signal.throwIfAborted();
      const status = error instanceof SdkHttpError ? error.status : 0;
      // The protocol says 404 for a forgotten session, but many servers say 400.
      const forgotten = link.hasSession && (status === 404 || status === 400);
      if (forgotten) link.broken = true;
      if (!forgotten || !mayRenew) {
        const refused = status >= 400 && status < 500 && status !== 408;
        throw this.#failed(error, refused || UNREACHED.test(codeOf(error)));
      }
    } finally {
      link.users--;
      this.#sweep();
    }
    return this.call(tool, args, signal, false);
  }

  /** Ends every link. Later calls fail. */
  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#links].map((link) => link.close()));
  }

  #link(): Link {
    if (this.#closed) throw failure("UNAVAILABLE", "it has been closed");
    if (!this.#current || this.#current.broken) {
      this.#current = new Link(this.#sdk, this.#options);
      this.#links.add(this.#current);
      this.#current.ready.catch(() => this.#sweep());
      this.#sweep();
    }
    return this.#current;
  }

  async #liveLink(signal: AbortSignal): Promise<Link> {
    signal.throwIfAborted();
    try {
      for (let tries = 2; tries > 0; tries--) {
        const link = this.#link();
        if (await untilAborted(link.isAlive(), signal)) return link;
      }
      throw failure("UNAVAILABLE", "it closes each new connection");
    } catch (error) {
      signal.throwIfAborted();
      throw this.#failed(error, true);
    }
  }

  /** A broken link may still answer the calls that it has, so it lasts until they end. */
  #sweep(): void {
    for (const link of this.#links) {
      if (!link.broken || link.users > 0) continue;
      link.close().then(() => this.#links.delete(link));
    }
  }

  #failed(error: unknown, notRun: boolean): CogitatorError {
    const { name: server, logger = console } = this.#options;
    logger.error("An MCP call failed", { server, why: this.#describe(error) });
    return notRun
      ? failure("UNAVAILABLE", "Not run: the tool's server is unavailable.", {
        retryable: true,
      })
      : failure("OUTCOME_UNKNOWN", outcomeUnknown("its server gave no answer"));
  }

  /** Uses no message of the SDK's or of `fetch`, since those quote URLs and bodies. */
  #describe(error: unknown): string {
    if (error instanceof CogitatorError) return error.message;
    if (error instanceof this.#sdk.SdkHttpError) return `HTTP ${error.status}`;
    const code = codeOf(error);
    if (code === `${STREAM_ENDED}`) return "the answer was cut off";
    if (code === "ENOENT") return "its command or cwd does not exist (ENOENT)";
    return code || (error as Error).name;
  }
}

/** The code of the innermost cause that has one. */
function codeOf(error: unknown): string {
  const { code = "", cause, message } = Object(error);
  // Deno's fetch gives no code.
  if (/: client error \(Connect\)/.test(message)) return "NO_CONNECTION";
  return cause && codeOf(cause) || `${code}`;
}
