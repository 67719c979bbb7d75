/**
 * The tools of an MCP server, for agents and workflows. Needs the package
 * `@modelcontextprotocol/client`.
 * @module
 */

export { connectMcp, type McpConnection } from "./connect.ts";
export type {
  McpHttpTarget,
  McpOptions,
  McpSettings,
  McpStdioTarget,
  McpToolPolicy,
} from "./options.ts";
