/**
 * What a `cognikit.config.ts` exports.
 * @module
 */

import type { Cogitator } from "../../core/runtime/cogitator.ts";
import type { CogitatorConfig } from "../../core/runtime/config.ts";
import type { CogitatorAppOptions } from "../koa/types.ts";
import type { WebSocketConfig } from "../websocket/config.ts";

/** The options of `cogitatorApp`, and those of the command's own server. */
export interface Config extends Omit<CogitatorAppOptions, "cogitator"> {
  /** The runtime's options, to which the command adds a store; or a runtime that has one. */
  cogitator?: CogitatorConfig | Cogitator;
  /**
   * Also serves runs over WebSocket.
   * @default false
   */
  websocket?: boolean | WebSocketConfig;
  /** Names that the server is reached by, besides `localhost` and IP addresses, or `"*"` for any. */
  allowedHosts?: readonly string[];
  /** Origins besides the server's own whose pages may call it, or `"*"` for any. */
  allowedOrigins?: readonly string[];
}

/**
 * Gives a config its types.
 *
 * @example
 * ```ts
 * import { Agent } from "@cognikit/core";
 *
 * const chat = new Agent({ name: "chat", model: "openai/gpt-5.5" });
 * export default defineConfig({ agents: { chat } });
 * ```
 */
export function defineConfig(config: Config): Config {
  return config;
}
