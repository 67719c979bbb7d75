/**
 * What one model call asks for and gives back, independent of any provider.
 * @module
 */

import type { FinishReason } from "./chunk.ts";
import type { JsonObject, JsonSchema } from "./json.ts";
import type { InvalidToolCall, MediaPart, Message } from "./message.ts";
import type { Usage } from "./usage.ts";

/** A function that the model may ask for. */
export interface ToolDefinition {
  /** Letters, digits, `_` and `-`; at most 64. */
  name: string;
  /** Tells the model what the tool is for. */
  description?: string;
  /** The JSON Schema of its arguments, whose root is an object. */
  parameters?: JsonSchema;
  /** Has OpenAI or Anthropic enforce the schema, which must then fit their subset. */
  strict?: boolean;
}

/** Whether the model may, must or must not call a tool, or which one it must call. */
export type ToolChoice =
  | "auto"
  | "none"
  | "required"
  | { type: "function"; name: string };

/** The form of the reply's text. */
export type ResponseFormat =
  | { type: "text" | "json_object" }
  | {
    type: "json_schema";
    schema: JsonSchema;
    name?: string;
    strict?: boolean;
  };

/** How much a reasoning model thinks, and whether it shows that. */
export interface ReasoningOptions {
  /** Each model takes a subset of these. */
  effort?: "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";
  /** A budget in tokens, for models that take one in place of an effort. */
  budgetTokens?: number;
  /** Ask for the reasoning, or its summary, to be sent. */
  summary?: boolean;
}

/** Settings of generation. None is sent unless it is set. */
export interface GenerationOptions {
  /** The most tokens to generate, reasoning included. */
  maxTokens?: number;
  /** Sampling temperature. */
  temperature?: number;
  /** Nucleus sampling. */
  topP?: number;
  /** Text that ends the reply. */
  stop?: string | string[];
  /** Penalty on tokens that have appeared. */
  presencePenalty?: number;
  /** Penalty on tokens by how often they have appeared. */
  frequencyPenalty?: number;
  /** Asks for repeatable sampling. */
  seed?: number;
  /** Effort and visibility of reasoning. */
  reasoning?: ReasoningOptions;
  /** Whether a tool must be called. */
  toolChoice?: ToolChoice;
  /** Merged into the request body last, objects key by key. */
  providerOptions?: JsonObject;
}

/** Everything that goes into a request's body. */
export interface ChatRequest extends GenerationOptions {
  /** The conversation so far. */
  messages: readonly Message[];
  /** The provider's name for the model. */
  model?: string;
  /** Instructions that precede the conversation. */
  system?: string;
  /** Functions that the model may ask for. */
  tools?: readonly ToolDefinition[];
  /** Plain text, any JSON, or JSON that fits a schema. */
  responseFormat?: ResponseFormat;
  /** How many choices to generate. */
  n?: number;
  /** Marks the prompt for caching where that must be asked for (Anthropic). */
  promptCache?: boolean;
  /**
   * `false` asks for one JSON reply, which is decoded into the same chunks.
   * @default true
   */
  stream?: boolean;
}

/** One alternative reply. */
export interface ChatChoice {
  /** The assistant's turn, ready to append to the conversation. */
  message: Message & { role: "assistant"; content: string };
  /** Why it ended. */
  finishReason: FinishReason;
  /** The provider's own word for it. */
  rawFinishReason?: string;
  /** Calls that were cut short or malformed. They are not in `message`. */
  invalidToolCalls?: InvalidToolCall[];
  /** Pictures and sound that the model made. Streamed sound comes in pieces, in order. */
  media?: MediaPart[];
}

/** A whole reply. Its own fields describe the first choice. */
export interface ChatResponse extends ChatChoice {
  /** Tokens used, when the provider reported them. */
  usage?: Usage;
  /** Every choice, in order. */
  choices: ChatChoice[];
}
