/**
 * The client's rows: decoding, parsing events, and whole requests.
 * @module
 */

import { cpuRow, growthRow } from "../harness/cpu_row.ts";
import { OURS, type Row } from "../harness/row.ts";
import { startModel } from "../model/start.ts";

const worker = import.meta.resolve("./worker.ts");
const DELTAS = 5_000;
const OPENAI = { openai: "openai" };

const against = (sdk: Record<string, string>, ours = "cognikit") => ({
  worker,
  contenders: { [OURS]: ours, ...sdk, "AI SDK": "ai_sdk" },
});

const decoding = ([
  ["openai-chat", "OpenAI Chat", OPENAI, 3],
  ["openai-responses", "OpenAI Responses", OPENAI, 3],
  ["anthropic", "Anthropic", { "@anthropic-ai/sdk": "anthropic" }, 3],
  ["gemini", "Gemini", { "@google/genai": "gemini" }, 10],
] as const).flatMap(([format, vendor, sdk, times]) =>
  [undefined, 16_384].map((readSize) =>
    cpuRow({
      name: `decode/${format}/${readSize ? "16k" : "event"}`,
      title: `Decode ${vendor}, ${
        readSize ? "16 kB reads" : "an event a read"
      }`,
      unit: "µs a delta",
      target: { times },
    }, {
      ...against(sdk),
      job: { format, deltas: DELTAS, readSize },
      convert: (microseconds) => microseconds / DELTAS,
    })
  )
);

const parsing = [undefined, 65_536].map((readSize) =>
  cpuRow({
    name: `sse/${readSize ? "64k" : "event"}`,
    title: `Parse SSE, ${readSize ? "64 kB reads" : "an event a read"}`,
    unit: "MB/s",
    moreIsBetter: true,
    target: { times: readSize ? 2.5 : 4 },
  }, {
    worker: import.meta.resolve("./sse_worker.ts"),
    contenders: {
      [OURS]: "cognikit",
      "eventsource-parser": "eventsource_parser",
    },
    job: { readSize },
    convert: (microseconds) => 1e6 / microseconds,
  })
);

const requests = [
  ["fetch", "fetch", "cognikit"],
  ["node", "nodeTransport", "cognikit_node"],
].map(([name, transport, ours]) =>
  cpuRow({
    name: `request/${name}`,
    title: `A 30-delta request on ${transport}`,
    unit: "µs",
    target: { times: 1.7 },
  }, {
    ...against(OPENAI, ours),
    async job(stack: AsyncDisposableStack) {
      const model = await startModel(stack);
      await model.play({ deltas: 30 });
      return { format: "openai-chat", deltas: 30, baseUrl: model.baseUrl };
    },
    convert: (microseconds) => microseconds,
    // Code that runs once a request takes thousands of them to be optimized.
    warmUpMs: 3_000,
  })
);

const toolCall = (argumentBytes: number) => ({
  format: "openai-chat",
  argumentBytes,
  readSize: 16_384,
});

/** The rows. */
export const CLIENT_ROWS: Row[] = [
  ...decoding,
  ...parsing,
  ...requests,
  cpuRow({
    name: "arguments/1mb",
    title: "1 MB of tool arguments",
    unit: "ms",
    target: { times: 2.5 },
  }, {
    ...against(OPENAI),
    job: toolCall(1e6),
    convert: (microseconds) => microseconds / 1_000,
  }),
  growthRow(
    { name: "arguments/growth", title: "1 MB of arguments against 100 kB" },
    { worker, contenders: { [OURS]: "cognikit" } },
    [toolCall(1e5), toolCall(1e6)],
  ),
];
