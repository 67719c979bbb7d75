/**
 * How servers that share a wire format differ, and what is known of each host.
 * @module
 */

/**
 * How a compatible server differs from its format's plainest form. Well-known
 * hosts need none; whatever is given overrides what is known of the host.
 */
export interface Dialect {
  /** Takes the settings of this host, for a proxy in front of it: `"api.mistral.ai"`. */
  like?: string;
  /**
   * Chat Completions: the name of the token limit.
   * @default "max_tokens", or "max_completion_tokens" for OpenAI's reasoning models
   */
  maxTokensField?: string;
  /**
   * Chat Completions: the name of the seed.
   * @default "seed"
   */
  seedField?: string;
  /** Chat Completions: `false` if the server refuses `stream_options`. */
  streamUsage?: boolean;
  /** Chat Completions: the field in which every assistant message returns its reasoning text. */
  reasoningField?: string;
  /** Chat Completions: `reasoning` is an object and caching must be asked for, as on OpenRouter. */
  router?: boolean;
  /**
   * Chat Completions: the one replayed field that the server takes, or `none`.
   * By default, whatever came with a message goes back.
   */
  replay?: "reasoning_details" | "extra_content" | "none";
  /**
   * Chat Completions: `tool_choice` can name a tool. Otherwise that tool is sent
   * alone and `required`, since llama.cpp ignores a name. On for well-known hosts.
   */
  namedToolChoice?: boolean;
  /** Call ids are exactly nine letters or digits. */
  shortCallIds?: boolean;
  /**
   * System text comes only first, the user speaks first and last, and only the
   * assistant follows a tool result.
   */
  strictRoles?: boolean;
  /** A final assistant message is sent last, for the model to go on from. */
  prefill?: boolean;
  /** Options that the server would ignore, so they are refused. */
  unsupported?: readonly ("n" | "seed" | "stop")[];
  /**
   * Anthropic: has the server drop thinking that was signed for another prompt
   * or an untrimmed history, where Claude 5.1 and later would refuse the request.
   */
  dropStaleThinking?: boolean;
  /** The header that holds the bare key, in place of the format's own. */
  keyHeader?: string;
}

const OPENAI: Dialect = {
  maxTokensField: "max_completion_tokens",
  replay: "none",
};

const MISTRAL_MODEL: Dialect = { shortCallIds: true, strictRoles: true };

const HOSTS: [host: RegExp, dialect: Dialect][] = [
  [/\.(openai\.com|groq\.com|x\.ai|cerebras\.ai)$/, OPENAI],
  [/\.(openai|cognitiveservices|ai)\.azure\.(com|us|cn)$/, {
    ...OPENAI,
    keyHeader: "api-key",
  }],
  [/\.anthropic\.com$/, { dropStaleThinking: true, replay: "none" }],
  [/\.(deepseek\.com|moonshot\.(ai|cn))$/, {
    reasoningField: "reasoning_content",
    replay: "none",
  }],
  [/\.mistral\.ai$/, {
    seedField: "random_seed",
    streamUsage: false,
    replay: "none",
    ...MISTRAL_MODEL,
  }],
  [/\.(together\.(xyz|ai)|fireworks\.ai)$/, { replay: "none" }],
  [/\.openrouter\.ai$/, {
    router: true,
    replay: "reasoning_details",
    unsupported: ["n"],
  }],
  [/\.googleapis\.com$/, { replay: "extra_content" }],
  [/\.ollama\.com$|:11434$/, { unsupported: ["n"] }],
];

/** Gives the host with a dot in front, so that a pattern matches whole labels. */
function dottedHost(url: string): string {
  return `.${/^\s*\w+:\/\/([^/?#]*)/.exec(url)?.[1] ?? url}`.toLowerCase()
    .replace(/:443$/, "");
}

/** Gives what is known of the URL's host and of the model, overridden by `given`. */
export function dialectFor(
  url: string,
  given?: Dialect,
  model: string = "",
): Dialect {
  const host = dottedHost(given?.like ?? url);
  const known = HOSTS.find(([pattern]) => pattern.test(host))?.[1];
  return {
    namedToolChoice: !!known,
    // These rules are in Mistral's tokenizer, so they hold wherever it is served.
    .../[sx]tral\b/i.test(model) && MISTRAL_MODEL,
    ...known,
    ...given,
  };
}
