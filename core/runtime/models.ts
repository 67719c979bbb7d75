/**
 * From a model's name to the options of a call.
 * @module
 */

import type {
  ModelAccess,
  ModelEndpoint,
  ModelPrice,
  ModelRef,
  ProviderConfig,
} from "../agents/host.ts";
import type { ChatOptions } from "../chat/options.ts";
import { type CogitatorError, failure } from "../protocol/error.ts";
import { isObject } from "../protocol/json.ts";
import { detectFormat } from "../providers/encode_request.ts";
import { checkKeys } from "../runs/check.ts";
import { readEnv } from "./env.ts";
import { PATHS, type ProviderRow, PROVIDERS } from "./providers.ts";

/** Which models there are, and how every call to one is made. */
export interface LlmConfig extends
  Pick<
    ChatOptions,
    "retry" | "timeout" | "middleware" | "fetch" | "transport"
  > {
  /** Settings for providers that we know, and compatible servers under names of your own. */
  providers?: Record<string, ProviderConfig>;
  /** For an agent that names no model. */
  defaultModel?: string;
  /** For a model whose name starts with no known provider. */
  defaultProvider?: string;
  /** By `provider/model`. Gives runs a `cost`. */
  prices?: Record<string, ModelPrice>;
}

const CALL_OPTIONS = [
  "retry",
  "timeout",
  "middleware",
  "fetch",
  "transport",
] as const;
const PROVIDER_OPTIONS = [
  "baseUrl",
  "apiKey",
  "headers",
  "format",
  "dialect",
  "fetch",
  "transport",
];

/** Resolves the models of one runtime. */
export class Models {
  readonly #config: LlmConfig;
  readonly #providers = new Map<string, ProviderConfig>();
  readonly #shared: Partial<ModelEndpoint["options"]> = {};

  /** @throws {CogitatorError} `CONFIGURATION_ERROR`, naming what is wrong. */
  constructor(config: LlmConfig = {}) {
    const own = ["providers", "defaultModel", "defaultProvider", "prices"];
    checkKeys(config, [...own, ...CALL_OPTIONS], "llm");
    Object.entries(config.prices ?? {}).forEach(checkPrice);
    this.#config = config;
    for (const key of CALL_OPTIONS) {
      if (config[key] !== undefined) {
        Object.assign(this.#shared, { [key]: config[key] });
      }
    }
    for (const name in PROVIDERS) this.#providers.set(name, {});
    for (const [given, provider] of Object.entries(config.providers ?? {})) {
      const name = given.toLowerCase();
      checkKeys(provider, PROVIDER_OPTIONS, `llm.providers.${given}`);
      if (!provider.baseUrl && !Object.hasOwn(PROVIDERS, name)) {
        throw misconfigured(`llm.providers.${given} needs a baseUrl.`);
      }
      this.#providers.set(name, provider);
    }
  }

  /** See `AgentHost.resolveModels`. */
  resolve(
    refs: readonly (ModelRef | undefined)[],
    { provider, apiKey, keyFor }: ModelAccess,
  ): ModelEndpoint[] {
    // A tenant whose key is blank must not be served on the runtime's.
    if (apiKey !== undefined && !apiKey?.trim?.()) {
      throw misconfigured("apiKey is blank.");
    }
    const found = (refs.length ? refs : [undefined])
      .map((ref) => this.#find(ref ?? this.#config.defaultModel, provider));
    const [, , keyed] = apiKey && keyFor
      ? this.#find(keyFor, provider)
      : found[0];
    return found.map(([name, model, config]) => {
      const id = name ? `${name}/${model}` : model;
      const own = apiKey !== undefined && config === keyed
        ? { ...config, apiKey }
        : config;
      return {
        id,
        price: this.#config.prices?.[id],
        options: { ...this.#shared, ...endpoint(name, own), model },
      };
    });
  }

  #find(
    ref: ModelRef | undefined,
    provider: string | undefined,
  ): [provider: string | undefined, model: string, config: ProviderConfig] {
    if (ref !== undefined && typeof ref !== "string") {
      if (typeof ref?.name === "string" && isObject(ref.provider as unknown)) {
        return [undefined, ref.name, ref.provider];
      }
      throw misconfigured(
        'A model must be "provider/model", or { name, provider: { baseUrl } }.',
      );
    }
    const full = ref?.trim();
    if (!full) {
      throw misconfigured(
        "The agent has no model, and llm has no defaultModel.",
      );
    }
    const [, prefix, rest] = /^([^/]+)\/(.+)$/.exec(full) ?? [];
    const named = prefix?.toLowerCase();
    const prefixed = provider
      ? named === provider.toLowerCase()
      : this.#providers.has(named);
    const name = prefixed
      ? named
      : (provider ?? this.#config.defaultProvider)?.toLowerCase();
    const config = this.#providers.get(name!);
    if (config) return [name, prefixed ? rest : full, config];
    throw misconfigured(
      `The model "${full}" has no known provider. Name it as provider/model, where ` +
        `provider is one of: ${[...this.#providers.keys()].join(", ")}.`,
    );
  }
}

/** A missing rate would make the cost NaN, which no budget stops. */
function checkPrice([model, price]: [string, ModelPrice]): void {
  const subject = `llm.prices["${model}"]`;
  const rates = ["input", "output", "cachedInput", "cacheWrite"];
  checkKeys(Object(price), rates, subject);
  const { input, output, cachedInput = 0, cacheWrite = 0 } = Object(price);
  for (const [i, rate] of [input, output, cachedInput, cacheWrite].entries()) {
    if (Number.isFinite(rate) && rate >= 0) continue;
    throw misconfigured(`${subject}.${rates[i]} must be a number, 0 or more.`);
  }
}

function endpoint(
  name: string | undefined,
  { baseUrl: given, ...config }: ProviderConfig,
): ModelEndpoint["options"] {
  const row: ProviderRow | undefined = Object.hasOwn(PROVIDERS, name!)
    ? PROVIDERS[name!]
    : undefined;
  const own = given?.trim() || (row?.address && readEnv([row.address]));
  if (!own && (!row || row.address)) {
    throw misconfigured(
      `The provider ${name ?? "of this model"} needs a baseUrl` +
        (row ? `, or ${row.address} in the environment.` : "."),
    );
  }
  const apiKey = config.apiKey || readEnv(row?.keys);
  if (!apiKey && row?.keys && !own && !config.headers) {
    throw misconfigured(
      `There is no key for ${name}. Set ${
        row.keys[0]
      }, or llm.providers.${name}.apiKey.`,
    );
  }
  const [, origin, path, query] = /^(\w+:\/\/[^/?]+)?([^?]*?)\/*(\?.*)?$/.exec(
    own || row!.baseUrl,
  )!;
  const usual = own && row && new URL(row.baseUrl);
  const base = (origin ?? "") +
    (path || (usual ? usual.pathname.replace(/\/$/, "") : ""));
  // OpenAI's name with another URL usually means a compatible server, which lacks Responses.
  const elsewhere = name === "openai" && own;
  const spelt = detectFormat(base);
  const format = config.format ??
    (spelt !== "cognikit"
      ? spelt
      : (elsewhere ? undefined : row?.format) ?? "openai-chat");
  if (!Object.hasOwn(PATHS, format)) {
    throw misconfigured(
      `format must be one of ${Object.keys(PATHS).join(", ")}.`,
    );
  }
  return {
    ...config,
    apiKey,
    format,
    api: base + (spelt === format ? "" : PATHS[format]) + (query ?? ""),
    // Behind a proxy, a provider is still itself.
    dialect: usual && !elsewhere
      ? { like: usual.host, ...config.dialect }
      : config.dialect,
  };
}

function misconfigured(message: string): CogitatorError {
  return failure("CONFIGURATION_ERROR", message);
}
