/**
 * Turns what an MCP tool answers into what one of ours returns.
 * @module
 */

import type * as Mcp from "@modelcontextprotocol/client";
import { isDeepStrictEqual } from "node:util";
import { type CogitatorError, failure } from "../../core/protocol/error.ts";
import type { MediaPart } from "../../core/protocol/message.ts";
import { compact } from "../../core/sse/pieces.ts";

const MAX_ERROR_LENGTH = 4_000;

/** An error whose words the server meant for the model. */
export function toolError(text: string): CogitatorError {
  const message = compact(text.slice(0, MAX_ERROR_LENGTH)) || "Tool failed";
  return failure("TOOL_EXECUTION_FAILED", message);
}

/**
 * Gives the result as text or JSON, and hands its pictures and files to `attach`.
 * @param typed Whether the tool has an output schema, which makes its JSON the whole result.
 */
export function readResult(
  { content = [], structuredContent: data, isError }: Mcp.CallToolResult,
  typed: boolean,
  attach: (part: MediaPart) => void,
): unknown {
  const parts = content.map(readBlock);
  const text = parts.filter((part) => typeof part === "string").join("\n");
  if (isError) throw toolError(text || (JSON.stringify(data) ?? ""));
  for (const part of parts) if (typeof part !== "string") attach(part);
  if (data === undefined) return text;
  return typed || !text || repeats(text, data)
    ? data
    : `${text}\n${JSON.stringify(data)}`;
}

function readBlock(block: Mcp.ContentBlock): string | MediaPart {
  switch (block.type) {
    case "text":
      return block.text;
    case "image":
    case "audio":
      return toMedia(block.data, block.mimeType);
    case "resource_link": {
      const { uri, name, description } = block;
      return JSON.stringify({ link: uri, name, description });
    }
    case "resource": {
      const { resource } = block;
      return "text" in resource
        ? resource.text
        : toMedia(resource.blob, resource.mimeType);
    }
  }
}

function toMedia(
  data: string,
  mediaType: string = "application/octet-stream",
): MediaPart {
  const type = /^image\//i.test(mediaType) ? "image" : "file";
  return { type, data, mediaType };
}

/** Servers also send their JSON as text, for older clients. */
function repeats(text: string, data: unknown): boolean {
  try {
    return isDeepStrictEqual(JSON.parse(text), data);
  } catch {
    return false;
  }
}
