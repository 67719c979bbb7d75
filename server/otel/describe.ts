/**
 * What each piece of a run is called in the conventions.
 * @module
 */

import type { Attributes } from "@opentelemetry/api";
import type { ChatOptions } from "../../core/chat/options.ts";
import type { Run } from "../../core/runs/run.ts";
import type { Activity } from "../../core/runs/tracer.ts";

/** A span's start. */
export interface Description {
  /** The span's name. */
  name: string;
  /** The histogram of its duration. */
  metric: string;
  /** Attributes with few values, which go on its metrics too. */
  labels: Attributes;
  /** Attributes for the span alone. */
  details?: Attributes;
}

/** Prefixes and formats that the conventions spell in another way. */
const PROVIDERS = new Map([
  ["google", "gcp.gemini"],
  ["azure", "azure.ai.openai"],
  ["mistral", "mistral_ai"],
  ["xai", "x_ai"],
  ["gemini", "gcp.gemini"],
  ["openai-chat", "openai"],
  ["openai-responses", "openai"],
]);

/** Describes an activity with nothing that a user or a model wrote. */
export function describe(run: Run, activity: Activity): Description {
  switch (activity.type) {
    case "run": {
      const { type, name } = run.plan.target;
      const operation = type === "agent" ? "invoke_agent" : "invoke_workflow";
      const details = { "cognikit.run.id": run.id, "cognikit.run.type": type };
      return { ...invocation(operation, name), details };
    }
    case "agent":
      return invocation("invoke_agent", activity.name);
    case "model":
      return modelCall(activity.id, activity.request);
    case "node":
      return {
        name: `execute_node ${activity.name}`,
        metric: "cognikit.node.duration",
        labels: {
          "gen_ai.agent.name": run.plan.target.name,
          "cognikit.node.name": activity.name,
        },
        details: {
          "cognikit.node.visit": activity.visit,
          "cognikit.node.index": activity.index,
        },
      };
    case "tool": {
      const { call, verdict } = activity.state;
      return {
        name: `execute_tool ${call.name}`,
        metric: "gen_ai.execute_tool.duration",
        labels: {
          "gen_ai.operation.name": "execute_tool",
          "gen_ai.tool.name": call.name,
          "gen_ai.tool.type": "function",
        },
        details: {
          "gen_ai.tool.call.id": call.id,
          "cognikit.tool.approved": verdict?.approved,
        },
      };
    }
  }
}

function invocation(operation: string, name: string): Description {
  return {
    name: `${operation} ${name}`,
    metric: "gen_ai.invoke_agent.duration",
    labels: { "gen_ai.operation.name": operation, "gen_ai.agent.name": name },
  };
}

function modelCall(id: string, request: ChatOptions): Description {
  const { api, format, model = id, responseFormat } = request;
  // A model that brings its own provider has no prefix, so its format stands in.
  const provider = id === model ? `${format}` : id.split("/")[0];
  const operation = format === "gemini" ? "generate_content" : "chat";
  const url = URL.canParse(api) ? new URL(api) : undefined;
  return {
    name: `${operation} ${model}`,
    metric: "gen_ai.client.inference.duration",
    labels: {
      "gen_ai.operation.name": operation,
      "gen_ai.provider.name": PROVIDERS.get(provider) ?? provider,
      "gen_ai.request.model": model,
      ...url && {
        "server.address": url.hostname,
        "server.port": Number(
          url.port || (url.protocol === "http:" ? 80 : 443),
        ),
      },
    },
    details: {
      "gen_ai.request.stream": request.stream ?? true,
      "gen_ai.request.max_tokens": request.maxTokens,
      "gen_ai.request.temperature": request.temperature,
      "gen_ai.request.top_p": request.topP,
      "gen_ai.request.seed": request.seed,
      "gen_ai.request.presence_penalty": request.presencePenalty,
      "gen_ai.request.frequency_penalty": request.frequencyPenalty,
      "gen_ai.request.stop_sequences": request.stop && [request.stop].flat(),
      "gen_ai.request.reasoning.level": request.reasoning?.effort,
      "gen_ai.output.type": responseFormat && "json",
    },
  };
}
