/**
 * Which MCP server to use, and on what terms.
 * @module
 */

import { POLICY_OPTIONS, type ToolConfig } from "../../core/agents/tool.ts";
import { failure } from "../../core/protocol/error.ts";
import { isObject } from "../../core/protocol/json.ts";
import { checkKeys, checkPositive } from "../../core/runs/check.ts";
import type { Logger } from "../../core/runs/logger.ts";

/** The options of `tool()` that are yours to set. By default every call waits for approval. */
export type McpToolPolicy = Pick<
  ToolConfig,
  | "requiresApproval"
  | "approver"
  | "sideEffects"
  | "idempotent"
  | "timeout"
  | "maxResultLength"
>;

/** A server that runs as a child process. */
export interface McpStdioTarget {
  /** The program. No shell reads it. */
  command: string;
  /** Its arguments. */
  args?: string[];
  /** Its environment, beside the few variables such as `PATH` that any program needs. */
  env?: Record<string, string | undefined>;
  /** Its working directory. */
  cwd?: string;
}

/** A server that speaks Streamable HTTP. */
export interface McpHttpTarget {
  /** Its endpoint. */
  url: string | URL;
  /** Sent with every request. */
  headers?: Record<string, string>;
  /** In place of the global `fetch`, such as one that adds a fresh token. */
  fetch?: (url: string | URL, init?: RequestInit) => Promise<Response>;
}

/** What applies to either kind of server. Its policy is that of all its tools. */
export interface McpSettings extends McpToolPolicy {
  /** Names the server in errors and logs. */
  name: string;
  /**
   * Goes before each tool's name.
   * @default name + "_"
   */
  prefix?: string;
  /** The tools to take, by the server's names for them. By default all. */
  include?: readonly string[];
  /** Policies of single tools, by the server's names for them. */
  tools?: Record<string, McpToolPolicy>;
  /** Believes the server when it calls a tool read-only, so that the tool needs no approval. */
  trustHints?: boolean;
  /**
   * Milliseconds for connecting, and for listing the tools.
   * @default 30000
   */
  connectTimeout?: number;
  /**
   * Hears why a call did not get through.
   * @default console
   */
  logger?: Logger;
}

/** What `connectMcp` takes. */
export type McpOptions = McpSettings & (McpStdioTarget | McpHttpTarget);

const SETTINGS: (keyof McpSettings)[] = [
  "name",
  "prefix",
  "include",
  "tools",
  "trustHints",
  "connectTimeout",
  "logger",
  ...POLICY_OPTIONS,
];

/** Names a server in a message. Its URL and arguments may hold keys. */
export function subjectOf({ name }: McpSettings): string {
  return `MCP server ${JSON.stringify(name)}`;
}

/** @throws {CogitatorError} `CONFIGURATION_ERROR`, naming what is wrong. */
export function checkOptions(options: McpOptions): void {
  const subject = subjectOf(options);
  const refuse = (fault: string): never => {
    throw failure("CONFIGURATION_ERROR", `${subject} ${fault}.`);
  };
  const { name, include = [], tools = {}, trustHints = false } = options;
  if (typeof name !== "string" || !name) refuse("needs a name");
  if ("url" in options) {
    checkKeys(options, ["url", "headers", "fetch", ...SETTINGS], subject);
    const url = URL.canParse(`${options.url}`) && new URL(options.url);
    if (!url || !/^https?:$/.test(url.protocol)) {
      refuse("needs a url that starts with http:// or https://");
    } else if (url.username || url.password) {
      refuse("has credentials in its url. Put them in headers");
    }
  } else {
    checkKeys(options, ["command", "args", "env", "cwd", ...SETTINGS], subject);
    const { command, args = [] } = options;
    if (typeof command !== "string" || !command) {
      refuse("needs a command or a url");
    }
    if (!Array.isArray(args)) refuse("needs args to be a list");
  }
  if (!Array.isArray(include)) refuse("needs include to be a list of names");
  if (typeof trustHints !== "boolean") {
    refuse("needs trustHints to be true or false");
  }
  if (!isObject(tools) || !Object.values(tools).every(isObject)) {
    refuse("needs tools to map names to policies. To pick tools, use include");
  }
  for (const [tool, policy] of Object.entries(tools)) {
    checkKeys(policy, POLICY_OPTIONS, `${subject}: tools.${tool}`);
  }
  checkPositive(options.connectTimeout, `${subject}: connectTimeout`);
}

/** Settles a tool's policy: its own, then the server's, then the default. */
export function policyOf(
  options: McpSettings,
  name: string,
  claimsReadOnly: boolean,
): McpToolPolicy {
  const policy: McpToolPolicy = options.trustHints && claimsReadOnly
    ? {}
    : { requiresApproval: true, sideEffects: ["external"] };
  for (const layer of [options, options.tools?.[name] ?? {}]) {
    if (layer.approver) policy.requiresApproval = true;
    for (const key of POLICY_OPTIONS) {
      if (layer[key] != null) Object.assign(policy, { [key]: layer[key] });
    }
  }
  return policy;
}
