/**
 * The files of a new project.
 * @module
 */

import { STARTER_MODELS } from "./starter_models.ts";

const CONFIG = `import { defineConfig } from "@cognikit/core/config";
import { support } from "./agent.ts";

export default defineConfig({
  agents: { support },
});
`;

const AGENT = `import { Agent, tool } from "@cognikit/core";
import { model } from "./model.ts";

// \`parameters\` also takes a Zod, Valibot or ArkType schema.
export const refund = tool<{ order: string; dollars: number }>({
  name: "refund",
  description: "Pays money back to the customer.",
  parameters: {
    type: "object",
    properties: {
      order: { type: "string", description: "Such as A-1042." },
      dollars: { type: "number", minimum: 0 },
    },
    required: ["order", "dollars"],
  },
  // The run pauses here until a person approves, even across a restart.
  requiresApproval: true,
  sideEffects: ["external"],
  execute: ({ order, dollars }) => ({ order, refunded: dollars }),
});

export const support = new Agent({
  name: "support",
  description: "Helps a shop's customers, and refunds their orders.",
  instructions: "You work for a shop. Refund damaged orders. Be brief.",
  model,
  tools: [refund],
});
`;

const CHOICES = STARTER_MODELS.map(([model, keys]) =>
  `  if (${keys.map((key) => `env.${key}`).join(" || ")}) {\n` +
  `    return "${model}";\n  }\n`
).join("");

const MODEL = `import { env } from "node:process";
import { scriptedModel } from "@cognikit/core/testing";

// Once you have a key, this whole file can become one line:
// export const model = "${STARTER_MODELS[0][0]}";
export const model = env.COGNIKIT_MODEL || modelWithKey() || standIn();

function modelWithKey() {
${CHOICES}}

function standIn() {
  return scriptedModel(({ messages }) => {
    const { content, toolResults } = messages.at(-1)!;
    if (toolResults) {
      const [{ result, error }] = toolResults;
      return { text: \`The tool said: \${error ?? result}\`, delayMs: 20 };
    }
    if (/refund/i.test(JSON.stringify(content))) {
      const order = { order: "A-1042", dollars: 39 };
      return { toolCalls: [{ name: "refund", arguments: order }] };
    }
    const text = "I am a scripted model, since there is no API key. " +
      "Ask me for a refund to see an approval. For a real model, copy " +
      ".env.example to .env and put a key in it.";
    return { text, delayMs: 20 };
  });
}
`;

const TEST = `import assert from "node:assert/strict";
import { test } from "node:test";
import { Cogitator } from "@cognikit/core";
import { scriptedModel } from "@cognikit/core/testing";
import { support } from "./agent.ts";

test("a refund is paid only once it is approved", async () => {
  const model = scriptedModel([
    { toolCalls: [{ name: "refund", arguments: { order: "A-1", dollars: 39 } }] },
    "Refunded.",
  ]);
  const agent = support.clone({ model });
  const cogitator = new Cogitator();
  const results: unknown[] = [];

  const paused = await cogitator.run(agent, {
    input: "My teapot arrived cracked.",
    onToolResult: ({ result }) => results.push(result),
  });
  assert.equal(paused.status, "paused");
  assert.equal(results.length, 0);

  const done = await cogitator.resume(agent, paused.threadId, {
    pauseId: paused.pauseId,
    defaultDecision: { approved: true },
    onToolResult: ({ result }) => results.push(result),
  });
  assert.deepEqual(results, [{ order: "A-1", refunded: 39 }]);
  assert.equal(done.output, "Refunded.");
});
`;

const ENV = `# Copy this file to .env, and fill in one key.
${STARTER_MODELS.map(([, [key]]) => `${key}=\n`).join("")}
# Or name any model, and set its provider's key.
# COGNIKIT_MODEL=ollama/llama3.2

# Threads are kept in .cognikit/data.db unless you name another database.
# COGNIKIT_DATABASE=postgres://user:password@localhost/app
`;

const TSCONFIG = `{
  "compilerOptions": {
    "target": "ES2022",
    "module": "Preserve",
    "types": ["node"],
    "strict": true,
    "allowImportingTsExtensions": true,
    "skipLibCheck": true,
    "noEmit": true
  }
}
`;

/** The files that import each other, and so are written all or none. */
export const SOURCES: Record<string, string> = {
  "cognikit.config.ts": CONFIG,
  "agent.ts": AGENT,
  "model.ts": MODEL,
  "agent.test.ts": TEST,
};

/** The files that the project can do without. */
export const EXTRAS: Record<string, string> = {
  ".env.example": ENV,
  "tsconfig.json": TSCONFIG,
};

/** What git must not see: keys, conversations and packages. */
export const IGNORED: string[] = [".env", ".cognikit/", "node_modules/"];

/** The scripts of `package.json`. */
export const SCRIPTS: Record<string, string> = {
  dev: "cognikit dev",
  chat: "cognikit chat",
  start: "cognikit serve",
  test: "jiti agent.test.ts",
};
