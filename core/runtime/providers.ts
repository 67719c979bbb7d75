/**
 * The providers that a model's name can start with.
 * @module
 */

import type { WireFormat } from "../protocol/message.ts";

/** What is known of a provider. */
export interface ProviderRow {
  /** Where its API is. A configured URL with no path takes this one's path. */
  baseUrl: string;
  /** What it speaks. By default Chat Completions. */
  format?: WireFormat;
  /** Environment variables that hold its key. None means that it needs no key. */
  keys?: readonly string[];
  /** For one that each customer has at an address of their own: the variable that holds it. */
  address?: string;
}

/** By prefix. */
export const PROVIDERS: Readonly<Record<string, ProviderRow>> = {
  openai: {
    baseUrl: "https://api.openai.com/v1",
    format: "openai-responses",
    keys: ["OPENAI_API_KEY"],
  },
  anthropic: {
    baseUrl: "https://api.anthropic.com/v1",
    format: "anthropic",
    keys: ["ANTHROPIC_API_KEY"],
  },
  google: {
    baseUrl: "https://generativelanguage.googleapis.com/v1beta",
    format: "gemini",
    keys: ["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_API_KEY"],
  },
  azure: {
    baseUrl: "https://resource.openai.azure.com/openai/v1",
    keys: ["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"],
    address: "AZURE_OPENAI_ENDPOINT",
  },
  ollama: { baseUrl: "http://localhost:11434/v1" },
  openrouter: {
    baseUrl: "https://openrouter.ai/api/v1",
    keys: ["OPENROUTER_API_KEY"],
  },
  groq: { baseUrl: "https://api.groq.com/openai/v1", keys: ["GROQ_API_KEY"] },
  mistral: { baseUrl: "https://api.mistral.ai/v1", keys: ["MISTRAL_API_KEY"] },
  deepseek: { baseUrl: "https://api.deepseek.com", keys: ["DEEPSEEK_API_KEY"] },
  xai: { baseUrl: "https://api.x.ai/v1", keys: ["XAI_API_KEY"] },
  together: {
    baseUrl: "https://api.together.xyz/v1",
    keys: ["TOGETHER_API_KEY"],
  },
};

/** What each format adds to a base URL. The encoder puts Gemini's model and method in. */
export const PATHS: Readonly<Record<WireFormat, string>> = {
  "cognikit": "",
  "openai-chat": "/chat/completions",
  "openai-responses": "/responses",
  "anthropic": "/messages",
  "gemini": "/models/model:generateContent",
};
