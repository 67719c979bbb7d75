/**
 * One of a server's tools as one of ours.
 * @module
 */

import type * as Mcp from "@modelcontextprotocol/client";
import { toolName } from "../../core/agents/agent.ts";
import { type Tool, tool } from "../../core/agents/tool.ts";
import { digest } from "../../core/protocol/digest.ts";
import type { JsonObject, JsonSchema } from "../../core/protocol/json.ts";
import {
  type CompiledSchema,
  compileSchema,
  type StandardResult,
  type StandardSchema,
} from "../../core/protocol/schema.ts";
import type { Connection } from "./connection.ts";
import { type McpSettings, policyOf } from "./options.ts";
import { readResult, toolError } from "./result.ts";

const INVALID_PARAMS = -32_602;

/** Wraps a tool that the server listed. */
export async function remoteTool(
  connection: Connection,
  settings: McpSettings,
  { outputSchema, ...listed }: Mcp.Tool,
): Promise<Tool> {
  const { name, title, description, annotations, inputSchema } = listed;
  const { prefix = `${toolName(settings.name)}_` } = settings;
  return tool({
    ...policyOf(settings, name, annotations?.readOnlyHint === true),
    name: await validName(prefix + name),
    title: title ?? annotations?.title,
    description: description ?? title ?? "",
    parameters: foreignSchema({ properties: {}, ...inputSchema } as JsonSchema),
    outputSchema: outputSchema && foreignSchema(outputSchema as JsonSchema),
    async execute(args, { signal, attach }) {
      const result = await connection.call(listed, args, signal)
        .catch((error) => {
          // Any other protocol error is the server's own, and is for the log.
          throw error?.code === INVALID_PARAMS
            ? toolError(error.message)
            : error;
        });
      return readResult(result, !!outputSchema, attach);
    },
  });
}

/** Approvals are stored by name, so a name must not depend on which other tools there are. */
async function validName(name: string): Promise<string> {
  const valid = toolName(name);
  if (valid === name) return name;
  return `${valid.slice(0, 55)}_${(await digest(name)).slice(0, 8)}`;
}

/**
 * Checks values here if that is safe, and otherwise leaves it to the server: its
 * patterns may be of another dialect or take forever, and its `$ref`s may lead nowhere.
 */
function foreignSchema(
  { $schema: _, ...json }: JsonSchema,
): StandardSchema<JsonObject> {
  const safe = !/"pattern":"|"patternProperties":/.test(JSON.stringify(json));
  let compiled: CompiledSchema | undefined;
  const validate = async (
    value: unknown,
  ): Promise<StandardResult<JsonObject>> => {
    try {
      compiled ??= compileSchema(safe ? json : {}, "An MCP tool's schema");
      const { problem } = await compiled.check(value);
      if (problem !== undefined) return { issues: [{ message: problem }] };
    } catch {
      // The schema is at fault, not the value.
    }
    return { value: value as JsonObject };
  };
  return {
    "~standard": { vendor: "mcp", validate, jsonSchema: { input: () => json } },
  };
}
