/**
 * Connecting to a server, and choosing among its tools.
 * @module
 */

import type { Tool } from "../../core/agents/tool.ts";
import { failure } from "../../core/protocol/error.ts";
import { Connection } from "./connection.ts";
import { checkOptions, type McpOptions, subjectOf } from "./options.ts";
import { remoteTool } from "./remote_tool.ts";
import { loadSdk } from "./transport.ts";

/** An MCP server in use. */
export interface McpConnection {
  /** Its tools as they were on connecting. The server cannot change them later. */
  readonly tools: Tool[];
  /** Ends the child process or the session. Later calls give a tool error. */
  close(): Promise<void>;
}

/**
 * Connects to an MCP server over stdio or Streamable HTTP, and gives its tools.
 * If the server dies or hangs, the call gives a tool error and the next reconnects.
 *
 * @throws {CogitatorError} `CONFIGURATION_ERROR` for a bad option, `UNAVAILABLE`
 * if the server does not answer, or `UNIMPLEMENTED` if the SDK is not installed.
 */
export async function connectMcp(options: McpOptions): Promise<McpConnection> {
  checkOptions(options);
  const connection = new Connection(await loadSdk(), options);
  try {
    const all = await connection.listTools();
    const listed = new Map(all.map((each) => [each.name, each]));
    const { include = [...listed.keys()], tools: policies = {} } = options;
    for (const name of [...include, ...Object.keys(policies)]) {
      if (listed.has(name)) continue;
      throw failure(
        "CONFIGURATION_ERROR",
        `${subjectOf(options)} has no tool "${name}". Its tools are: ${
          [...listed.keys()].join(", ")
        }.`,
      );
    }
    const tools = await Promise.all(
      [...new Set(include)].map((name) =>
        remoteTool(connection, options, listed.get(name)!)
      ),
    );
    return { tools, close: () => connection.close() };
  } catch (error) {
    await connection.close();
    throw error;
  }
}
