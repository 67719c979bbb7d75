/**
 * What each library's side of the client rows provides.
 * @module
 */

import type { Format } from "../model/replies.ts";

/** Streaming calls to one endpoint. */
export interface Client {
  /** Reads a reply delta by delta, and gives its text. */
  text(): Promise<string>;
  /** Reads a reply that calls {@link SAVE}, and gives the parsed arguments. */
  toolArguments?(): Promise<unknown>;
}

/** Makes a client. `baseUrl` ends in `/v1`. */
export type Connect = (format: Format, baseUrl: string) => Client;

/** What is asked. */
export const MESSAGES = [{ role: "user" as const, content: "Hello" }];

/** The model that is named in each format. */
export const MODELS: Record<Format, string> = {
  "openai-chat": "gpt-5",
  "openai-responses": "gpt-5",
  anthropic: "claude-sonnet-4-6",
  gemini: "gemini-2.5-flash",
};

/** A tool with large arguments. */
export const SAVE = {
  name: "save",
  description: "Saves a file.",
  parameters: {
    type: "object" as const,
    properties: { content: { type: "string" as const } },
    required: ["content"],
  },
};
