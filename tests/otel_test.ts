import assert from "node:assert/strict";
import { context, metrics, SpanKind, SpanStatusCode } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import {
  AggregationTemporality,
  InMemoryMetricExporter,
  MeterProvider,
  PeriodicExportingMetricReader,
} from "@opentelemetry/sdk-metrics";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import {
  Agent,
  agentNode,
  Swarm,
  WorkflowBuilder,
  WorkflowExecutor,
} from "@cognikit/core";
import { openTelemetry } from "@cognikit/core/otel";
import { faults, scriptedModel } from "@cognikit/core/testing";
import { call, setUp, simpleTool } from "./agents/support.ts";

const manageContext = () =>
  context.setGlobalContextManager(new AsyncLocalStorageContextManager());
manageContext();

const named = (name, script) => ({ ...scriptedModel(script), name });

/** An agent whose runtime reports to in-memory exporters. */
async function observe(script, { otel, runtime, ...config } = {}) {
  const exporter = new InMemorySpanExporter();
  const tracerProvider = new BasicTracerProvider({
    spanProcessors: [new SimpleSpanProcessor(exporter)],
  });
  const points = new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE);
  const meterProvider = new MeterProvider({
    readers: [new PeriodicExportingMetricReader({ exporter: points })],
  });
  const providers = { tracerProvider, meterProvider };
  const tracer = await openTelemetry({ ...providers, ...otel });
  const spans = () => exporter.getFinishedSpans();
  const under = (id, indent) =>
    spans().filter((span) => span.parentSpanContext?.spanId === id).flatMap((
      span,
    ) => [
      indent + span.name,
      ...under(span.spanContext().spanId, indent + "  "),
    ]);
  return {
    ...setUp(script, { runtime: { tracer, ...runtime }, ...config }),
    ...providers,
    spans,
    tree: () => under(undefined, ""),
    span: (name) => spans().find((span) => span.name === name),
    endings: () =>
      spans().map(({ name, attributes, status }) =>
        `${name}: ${
          status.code === SpanStatusCode.ERROR
            ? attributes["error.type"]
            : attributes["cognikit.outcome"]
        }`
      ),
    async measured() {
      await meterProvider.shutdown();
      const [{ scopeMetrics: [scope] }] = points.getMetrics();
      return Object.fromEntries(
        scope.metrics.map((each) => [each.descriptor.name, each.dataPoints]),
      );
    },
    [Symbol.asyncDispose]: () => meterProvider.shutdown(),
  };
}

Deno.test("a run is a tree of its model calls, tools and agents, under the app's span", async () => {
  const expert = new Agent({ name: "expert", model: named("small", ["Yes"]) });
  const lookup = simpleTool("lookup", async () => {
    await Promise.resolve();
    app.startSpan("SELECT").end();
  });
  await using seen = await observe(
    [call("lookup"), call("expert", { input: "Well?" }), "Done"],
    { tools: [lookup, expert.asTool()] },
  );
  const app = seen.tracerProvider.getTracer("app");
  const { traceId } = await app.startActiveSpan(
    "POST",
    (span) => seen.run("Go").finally(() => span.end()),
  );
  assert.deepEqual(seen.tree(), [
    "POST",
    "  invoke_agent helper",
    "    chat scripted",
    "    execute_tool lookup",
    "      SELECT",
    "    chat scripted",
    "    execute_tool expert",
    "      invoke_agent expert",
    "        chat small",
    "    chat scripted",
  ]);
  const { attributes } = seen.span("chat small");
  assert.equal(attributes["gen_ai.provider.name"], "openai");
  assert.equal(traceId, seen.span("POST").spanContext().traceId);
});

Deno.test("workflows and swarms are trees too, whichever node ends first", async () => {
  await using seen = await observe(() => "Done");
  const second = Promise.withResolvers();
  const workflow = new WorkflowBuilder("flow")
    .addNode("start", () => {})
    .addNode("slow", () => second.promise, { after: ["start"] })
    .addNode("quick", () => second.resolve(), { after: ["start"] })
    .addNode("write", agentNode(seen.agent), { after: ["slow", "quick"] })
    .build();
  await new WorkflowExecutor(seen.cogitator).execute(workflow, {});
  const team = { name: "team", strategy: "round-robin", agents: [seen.agent] };
  await new Swarm(seen.cogitator, team).run({ input: "Go" });
  assert.deepEqual(seen.tree(), [
    "invoke_workflow flow",
    "  execute_node start",
    "  execute_node quick",
    "  execute_node slow",
    "  execute_node write",
    "    invoke_agent helper",
    "      chat scripted",
    "invoke_workflow team",
    "  invoke_agent helper",
    "    chat scripted",
  ]);
});

Deno.test("with no context manager, each run is still one trace", async () => {
  context.disable();
  try {
    await using seen = await observe(() => "Done");
    await Promise.all(["a", "b"].map((id) => seen.run("Go", { threadId: id })));
    const one = ["invoke_agent helper", "  chat scripted"];
    assert.deepEqual(seen.tree(), [...one, ...one]);
  } finally {
    manageContext();
  }
});

Deno.test("a model call has the conventions' attributes and metrics", async () => {
  const usage = { inputTokens: 100, outputTokens: 20, cachedInputTokens: 60 };
  const { provider } = scriptedModel(
    [faults.status(503), { text: "Hi", usage }],
    { format: "gemini" },
  );
  await using seen = await observe([], {
    model: "google/flash",
    temperature: 0,
    runtime: {
      llm: {
        retry: { initialDelay: 1 },
        providers: { google: { ...provider, baseUrl: "http://127.0.0.1:81" } },
        prices: { "google/flash": { input: 1e4, output: 1e5 } },
      },
    },
  });
  await seen.run("Go");
  const { kind, attributes } = seen.span("generate_content flash");
  const { "gen_ai.response.time_to_first_chunk": wait, ...rest } = attributes;
  assert.equal(kind, SpanKind.CLIENT);
  assert.ok(wait > 0);
  const labels = {
    "gen_ai.operation.name": "generate_content",
    "gen_ai.provider.name": "gcp.gemini",
    "gen_ai.request.model": "flash",
    "server.address": "127.0.0.1",
    "server.port": 81,
  };
  assert.deepEqual(rest, {
    ...labels,
    "gen_ai.conversation.id": "t",
    "gen_ai.request.stream": true,
    "gen_ai.request.temperature": 0,
    "gen_ai.response.finish_reasons": ["stop"],
    "gen_ai.usage.input_tokens": 100,
    "gen_ai.usage.output_tokens": 20,
    "gen_ai.usage.cache_read.input_tokens": 60,
    "cognikit.requests": 2,
    "cognikit.cost": 3,
    "cognikit.outcome": "completed",
  });

  const measured = await seen.measured();
  const point = (name) => measured[`gen_ai.client.inference.${name}`][0];
  assert.equal(point("usage.input_tokens").value, 100);
  assert.equal(point("usage.cache_read.input_tokens").value, 60);
  assert.equal(point("operation.output_tokens").value.sum, 20);
  assert.equal(point("duration").value.count, 1);
  assert.deepEqual(point("time_to_first_chunk").attributes, labels);
  assert.equal(measured["gen_ai.invoke_agent.duration"][0].value.count, 1);
  assert.equal(measured["cognikit.cost"][0].value, 3);
});

Deno.test("the global meter provider is found even if it is set later", async () => {
  await using seen = await observe(() => "Hi", {
    otel: { meterProvider: undefined },
  });
  await seen.run("Unheard");
  metrics.setGlobalMeterProvider(seen.meterProvider);
  await seen.run("Heard").finally(() => metrics.disable());
  const measured = await seen.measured();
  assert.equal(measured["gen_ai.invoke_agent.duration"][0].value.count, 1);
});

for (const recordContent of [undefined, true]) {
  Deno.test(`content is ${recordContent ? "recorded when" : "left out unless"} asked for, and keys and bytes always are`, async () => {
    const script = [
      call("echo", { word: "PRIVATE argument" }),
      "PRIVATE reply",
      faults.status(401, { message: "SECRET key is wrong" }),
    ];
    await using seen = await observe(script, {
      otel: { recordContent },
      apiKey: "SECRET",
      instructions: "PRIVATE instructions",
      tools: [simpleTool("echo", () => "PRIVATE result")],
    });
    await seen.run([
      { type: "text", text: "PRIVATE input" },
      { type: "image", data: "SECRETAA", mediaType: "image/png" },
    ]);
    await assert.rejects(seen.run("Again"));
    const all = JSON.stringify(
      seen.spans().map((span) => [span.attributes, span.status, span.events]),
    );
    assert.doesNotMatch(all, /SECRET/);
    assert.equal(
      new Set(all.match(/PRIVATE \w+/g)).size,
      recordContent ? 5 : 0,
    );
    if (!recordContent) return;
    const [{ attributes }, tool] = seen.spans();
    assert.deepEqual(JSON.parse(attributes["gen_ai.output.messages"]), [{
      role: "assistant",
      parts: [{
        type: "tool_call",
        id: tool.attributes["gen_ai.tool.call.id"],
        name: "echo",
        arguments: { word: "PRIVATE argument" },
      }],
      finish_reason: "tool_call",
    }]);
  });
}

Deno.test("a pause is no error, and its resume is a span of its own", async () => {
  const pay = simpleTool("pay", () => "Paid", { requiresApproval: true });
  const clerk = new Agent({
    name: "clerk",
    model: named("small", [call("pay"), "Paid"]),
    tools: [pay],
  });
  await using seen = await observe([call("clerk", { input: "Pay" }), "Done"], {
    tools: [clerk.asTool()],
  });
  const { pauseId } = await seen.run("Go");
  assert.deepEqual(seen.endings().slice(2), [
    "invoke_agent clerk: paused",
    "execute_tool clerk: paused",
    "invoke_agent helper: paused",
  ]);
  const defaultDecision = { approved: true };
  await seen.cogitator.resume(seen.agent, "t", { pauseId, defaultDecision });
  assert.equal(seen.endings().at(-1), "invoke_agent helper: completed");
  assert.ok(seen.span("execute_tool pay").attributes["cognikit.tool.approved"]);

  const workflow = new WorkflowBuilder("flow")
    .addNode("ask", (node) => node.interrupt({ reason: "r", message: "?" }))
    .build();
  await new WorkflowExecutor(seen.cogitator).execute(workflow, {});
  assert.deepEqual(seen.endings().slice(-2), [
    "execute_node ask: paused",
    "invoke_workflow flow: paused",
  ]);
});

Deno.test("a failure marks only the spans that failed, and a cancellation none", async () => {
  const stop = new AbortController();
  await using seen = await observe([], {
    model: [
      named("first", () => faults.status(400)),
      named("second", [call("broken"), call("stop")]),
    ],
    tools: [
      simpleTool("broken", () => null.length),
      simpleTool("stop", (_, { signal }) => {
        stop.abort();
        signal.throwIfAborted();
      }),
    ],
  });
  await assert.rejects(seen.run("Go", { signal: stop.signal }));
  assert.deepEqual(seen.endings(), [
    "chat first: LLM_BAD_REQUEST",
    "chat second: completed",
    "execute_tool broken: TOOL_EXECUTION_FAILED",
    "chat first: LLM_BAD_REQUEST",
    "chat second: completed",
    "execute_tool stop: cancelled",
    "invoke_agent helper: cancelled",
  ]);
  const [failed] = (await seen.measured())["gen_ai.execute_tool.duration"];
  assert.equal(failed.attributes["error.type"], "TOOL_EXECUTION_FAILED");
});

const broken = () => {
  throw new Error("Broken");
};
const idle = { onStart() {}, onEnd() {} };
const spansTo = (processor) => ({
  tracerProvider: new BasicTracerProvider({ spanProcessors: [processor] }),
});

for (
  const [part, otel, logs] of [
    ["exporter", spansTo(new SimpleSpanProcessor({ export: broken })), 0],
    ["processor's start", spansTo({ ...idle, onStart: broken }), 1],
    ["processor's end", spansTo({ ...idle, onEnd: broken }), 1],
    ["meter", { meterProvider: { getMeter: broken } }, 1],
  ]
) {
  Deno.test(`a broken ${part} fails no run`, async () => {
    let ran = 0;
    await using seen = await observe([call("count"), "Done"], {
      otel,
      tools: [simpleTool("count", () => ++ran)],
    });
    assert.equal((await seen.run("Go")).output, "Done");
    assert.deepEqual([ran, seen.logged.length], [1, logs]);
    if (part === "meter") assert.equal(seen.spans().length, 4);
  });
}

Deno.test("with no SDK set up, a run keeps its own id as its traceId", async () => {
  const runtime = { tracer: await openTelemetry() };
  const { traceId, runId } = await setUp(["Hi"], { runtime }).run("Go");
  assert.equal(traceId, runId);
});

Deno.test("openTelemetry() refuses an option that it would misread", async () => {
  for (const options of [{ recordContent: "false" }, { recordPrompts: true }]) {
    const code = "CONFIGURATION_ERROR";
    await assert.rejects(openTelemetry(options), { code, message: /record/ });
  }
});
