/**
 * The main job, end to end: a served agent streams an answer, pauses for an
 * approval, has its server killed, and goes on in a new one.
 * @module
 */

import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import type { ModelRef } from "../../core/agents/host.ts";
import { createClient } from "../../core/http/client.ts";
import type { Client, ClientStream } from "../../core/http/client_types.ts";
import { readEnv } from "../../core/runtime/env.ts";
import { Models } from "../../core/runtime/models.ts";
import { scriptedModel } from "../../core/testing/mod.ts";
import { startDemoServer } from "./demo_server.ts";
import { loadEnv } from "./load.ts";
import { explain } from "./problems.ts";
import { serveModel } from "./serve_model.ts";
import { shutdownSignal } from "./signals.ts";
import { STARTER_MODELS } from "./starter_models.ts";
import { print, visibleJson } from "./terminal.ts";

const QUESTION = "My order A-1042 arrived cracked. Can I have my money back?";
const THREAD = "demo";
/** Set in the server's process, to its settings. */
const SERVER_VARIABLE = "COGNIKIT_DEMO_SERVER";

/** Runs the demo. It starts this same program again as its server. */
export async function demo(): Promise<number | void> {
  const settings = process.env[SERVER_VARIABLE];
  if (settings) {
    const dismissed = Promise.race(
      ["message", "disconnect"].map((event) => once(process, event)),
    );
    const tell = (message: string, { error }: { error?: unknown } = {}) =>
      void process.send!(explain(error ?? message));
    const logger = { warn: tell, error: tell };
    process.send!(await startDemoServer(JSON.parse(settings), logger));
    return void await dismissed;
  }
  await loadEnv(process.cwd());
  const { model, close } = await chooseModel();
  let interrupted: number | undefined;
  const stop = shutdownSignal().then((code) => {
    interrupted = code;
    throw new Error("Stopped.");
  });
  stop.catch(() => {});
  const folder = await mkdtemp(join(tmpdir(), "cognikit-demo-"));
  const env = {
    [SERVER_VARIABLE]: JSON.stringify({ path: join(folder, "demo.db"), model }),
  };
  try {
    await withServer(env, stop, (client) => {
      print(`Customer: ${QUESTION}\n`);
      return show(
        client.agents.stream("support", { input: QUESTION, threadId: THREAD }),
      );
    });
    print(
      "The server is killed with SIGKILL, and another starts on the same SQLite file.\n",
    );
    await withServer(env, stop, async (client) => {
      const thread = await client.threads.get(THREAD);
      print(`It has the thread's ${thread.messages.length} messages.\n`);
      if (!thread.pauseId) {
        return print("This model asked for no refund, so nothing waits.\n");
      }
      print("The refund is approved.\n");
      const approval = { defaultDecision: { approved: true } };
      await show(client.agents.streamResume("support", thread, approval));
    });
  } catch (error) {
    if (!interrupted) throw error;
    print("\n");
    return interrupted;
  } finally {
    await close?.();
    await rm(folder, { recursive: true, force: true });
  }
}

async function chooseModel(): Promise<
  { model: ModelRef; close?(): Promise<void> }
> {
  const real = readEnv(["COGNIKIT_MODEL"]) ??
    STARTER_MODELS.find(([, keys]) => readEnv(keys))?.[0];
  if (real) {
    // The server would tell its client no more than that it is misconfigured.
    new Models().resolve([real], {});
    print(`Model: ${real}\n`);
    return { model: real };
  }
  print(
    "Model: scripted, speaking OpenAI Chat Completions on loopback. For a real one,\n",
  );
  print("set OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY.\n");
  const order = "A-1042";
  const { baseUrl, close } = await serveModel(scriptedModel([
    {
      text: "Let me look that up.",
      toolCalls: [{ name: "find_order", arguments: { order } }],
    },
    {
      text: "I am sorry about the teapot. I will refund it in full.",
      toolCalls: [{ name: "refund", arguments: { order, dollars: 39 } }],
    },
    { text: "Done: $39 is on its way back to you." },
  ].map((reply) => ({ ...reply, delayMs: 30 }))));
  return { model: { name: "scripted", provider: { baseUrl } }, close };
}

async function withServer(
  env: Record<string, string>,
  stop: Promise<never>,
  use: (client: Client) => Promise<void>,
): Promise<void> {
  const server = fork(process.argv[1], process.argv.slice(2), {
    env: { ...process.env, ...env },
  });
  const exited = once(server, "exit");
  let cause: string | undefined;
  server.on("message", (message) => {
    if (typeof message === "string") cause = message;
  });
  try {
    const [port] = await Promise.race([
      stop,
      once(server, "message"),
      exited.then(() =>
        Promise.reject(new Error("The demo's server did not start."))
      ),
    ]);
    const baseUrl = `http://127.0.0.1:${port}`;
    print(`\nKoa listens on ${baseUrl} (process ${server.pid}).\n`);
    await Promise.race([stop, use(createClient({ baseUrl }))]);
  } catch (error) {
    // A client is not told a provider's own words, which say what to put right.
    // The server's last message has arrived once it has hung up.
    if (server.connected) {
      server.send("leave", () => {});
      await Promise.race([stop, once(server, "disconnect"), exited]);
    }
    throw cause ? new Error(cause) : error;
  } finally {
    server.kill("SIGKILL");
    await exited;
  }
}

async function show(stream: ClientStream): Promise<void> {
  for await (const event of stream) {
    if (event.type === "text-start") print("Agent: ");
    else if (event.type === "text-delta") print(event.delta);
    else if (event.type === "tool-call-start") {
      print(`  calls ${event.toolName} `);
    } else if (event.type === "tool-call-delta") print(event.argsTextDelta);
    else if (event.type === "text-end" || event.type === "tool-call-end") {
      print("\n");
    } else if (event.type === "tool-result") {
      print(`  gets ${visibleJson(event.result)}\n`);
    } else if (event.type === "approval-required") {
      print("The run pauses for an approval.\n");
    }
  }
}
