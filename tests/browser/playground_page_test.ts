import assert from "node:assert/strict";
import { join } from "node:path";
import * as fc from "fast-check";
import { scriptedModel } from "../../core/testing/mod.ts";
import { Agent, WorkflowBuilder } from "../../mod.ts";
import { cogitatorApp } from "../../server/koa/mod.ts";
import { aborted, callOf, held, quietKoa, spyTool } from "../server/harness.ts";
import { bundle, withPage } from "../support/browser.ts";
import { ROOT } from "../support/repository.ts";
import { playgroundTest } from "./playground_support.ts";

playgroundTest(
  "goes through the API's auth, and shows one user nothing of another",
  async ({ page, open, say, sees, press, status, looksRight }) => {
    function auth(ctx) {
      if (ctx.get("authorization") === "Bearer one") return { userId: "one" };
      if (ctx.get("x-api-key") === "two") return { userId: "two" };
      throw new Error("Who is this?");
    }
    await open({ auth });
    await sees("needs to know who you are");
    assert.equal(await page.getByRole("link").count(), 0);
    const token = page.getByLabel("Token or value");
    await press("Enter credentials");
    await token.fill("wrong");
    await looksRight("auth");
    await press("Save");
    await sees("refused these credentials");
    await press("Enter credentials");
    await token.fill("é…");
    await press("Save");
    await page.getByText("HTTP forbids").waitFor();
    await token.fill("  one ");
    await press("Save");
    await say("A secret");
    await status("Finished");
    await page.reload();
    await sees("A secret");
    const kept = await page.evaluate(() =>
      location.href + JSON.stringify(localStorage)
    );
    assert.doesNotMatch(kept, /Bearer/);

    await press("Credentials");
    await page.getByLabel("Header").fill("X-API-Key:");
    await token.fill("two");
    await press("Save");
    await page.getByText("None yet.").waitFor();
    await page.getByRole("alert").waitFor();
    assert.doesNotMatch(await page.locator("body").innerText(), /secret/);
  },
);

playgroundTest(
  "gives a message back when it is refused",
  async ({ open, main, message, say, sees }) => {
    await open({ bodyLimit: 100 });
    await say("x".repeat(200));
    await sees("PAYLOAD_TOO_LARGE");
    assert.equal(await message.inputValue(), "x".repeat(200));
    assert.equal(await main.locator(".said").count(), 0);
  },
);

playgroundTest(
  "works under a prefix, with a trailing slash and a broken fragment",
  async ({ page, open, say, sees }) => {
    const mount = (options) =>
      quietKoa().use(cogitatorApp(options).prefix("/a/v1").routes()).callback();
    const api = await open({ mount }, "/a/v1/playground/#/agents/%E0");
    await say("Hi");
    await sees("Hello!");
    await page.goto(`${api.url}/a/v1/playground/#/workflows/gone`);
    await sees('no "gone"');
  },
);

playgroundTest(
  "works by keyboard alone",
  async ({ page, open, main, message, sees, status }) => {
    const { keyboard } = page;
    const refund = spyTool("refund", { requiresApproval: true });
    const slow = held();
    const ping = new WorkflowBuilder("ping").initialState({})
      .addNode("pong", () => {}).build();
    await open({
      agent: { tools: [refund.tool] },
      workflows: { ping },
      script: [callOf("refund"), "Paid.", slow.reply],
    });
    const focused = (target) => target.and(page.locator(":focus"));
    async function tabTo(role, name, key = "Tab") {
      const target = focused(page.getByRole(role, { name, exact: true }));
      for (let left = 30; !await target.count(); left--) {
        assert.ok(left, `${name} cannot be reached`);
        await keyboard.press(key);
      }
    }
    await focused(message).waitFor();
    await keyboard.type("One");
    await keyboard.press("Shift+Enter");
    await keyboard.type("Two");
    await keyboard.press("Enter");
    await focused(page.getByRole("region", { name: "Approval" })).waitFor();
    assert.equal(await main.locator(".said p").innerText(), "One\nTwo");
    await keyboard.press("Enter");
    await tabTo("button", "Approve");
    assert.deepEqual(refund.calls, []);
    await keyboard.press("Enter");
    await status("Finished");

    await keyboard.type("More");
    await keyboard.press("Enter");
    await sees("Half");
    await keyboard.press("Escape");
    await aborted((await slow.asked).signal);
    await status("Stopped");

    await tabTo("link", "ping", "Shift+Tab");
    await keyboard.press("Enter");
    await sees("Store each step");
    await tabTo("button", "Run");
    await keyboard.press("Enter");
    await sees("Final state");
    await main.locator(":focus").waitFor();
  },
);

playgroundTest(
  "follows the system's theme until one is chosen",
  async ({ page, open, say, press, status, looksRight }) => {
    const refund = spyTool("refund", { requiresApproval: true });
    const call = { text: "One moment.", ...callOf("refund", { amount: 39 }) };
    await page.emulateMedia({ colorScheme: "dark" });
    await open({ agent: { tools: [refund.tool] }, script: [call] });
    const background = () =>
      page.evaluate(() =>
        getComputedStyle(document.documentElement).backgroundColor
      );
    await say("Refund me");
    await status("Waiting for you");
    assert.equal(await background(), "rgb(21, 22, 27)");
    await looksRight("dark");
    await press("Light theme");
    await page.reload();
    await status("Waiting for you");
    assert.equal(await background(), "rgb(255, 255, 255)");
  },
);

const HTML = '<img src=x onerror="window.hit=1"><script>window.hit=1</script>';
const LINKS = [
  "[a](javascript:window.hit=1)",
  "[b](JaVa&#83;cript:window.hit=1)",
  "<javascript:window.hit=1>",
  "[c](data:text/html,x)",
  "[d](/threads)",
  "![e](javascript:window.hit=1)",
  "![picture](https://example.com/a.png)",
  "[safe](https://example.com/)",
].join("\n");

/** Checks that no text has become an element or a link, and gives the page's text. */
async function inertText(page, links = []) {
  const found = await page.evaluate(() => ({
    hit: globalThis.hit,
    elements:
      document.querySelectorAll("img, [onerror], body script:not([type])")
        .length,
    links: [...document.querySelectorAll("main a")].map(({ href }) => href),
  }));
  assert.deepEqual(found, { hit: undefined, elements: 0, links });
  return page.getByRole("main").textContent();
}

playgroundTest(
  "keeps HTML and javascript: links from a user, a model or a tool as text",
  async ({ page, open, say, sees, press, status, looksRight }) => {
    const properties = { [HTML]: { enum: [HTML], description: HTML } };
    const echo = spyTool("echo", {
      description: HTML,
      parameters: { type: "object" },
      requiresApproval: true,
      async execute(_, { interrupt }) {
        const responseSchema = { type: "object", properties };
        await interrupt({ reason: "r", message: HTML, responseSchema });
        return HTML;
      },
    });
    await open({
      agent: { tools: [echo.tool], description: HTML },
      script: [
        { reasoning: HTML, ...callOf("echo", { to: `\u202e${HTML}` }) },
        `${HTML}\n\n${LINKS}\n\n${"W".repeat(300)}`,
      ],
    });
    await say(HTML);
    await status("Waiting for you");
    assert.match(await inertText(page), /\\u202e<img/);
    assert.doesNotMatch(await inertText(page), /\u202e/);
    await press("Approve");
    await page.getByRole("radio").check();
    await inertText(page);
    await press("Send answer");
    await status("Finished");
    for (const again of [false, true]) {
      if (again) await page.reload();
      await sees("safe");
      const text = await inertText(page, [
        "https://example.com/a.png",
        "https://example.com/",
      ]);
      // The description, the message, the reasoning, the result and the answer.
      assert.equal(text.split(HTML).length - 1, 5);
      assert.ok(text.includes("[a](javascript:window.hit=1)"));
    }
    await page.getByRole("link", { name: "<img" }).waitFor();
    await looksRight("hostile");
  },
);

playgroundTest(
  "keeps HTML in a workflow's and a swarm's names and outputs as text",
  async ({ page, open, press, status }) => {
    const workflow = new WorkflowBuilder("w", { description: HTML })
      .initialState({})
      .addNode(HTML, () => ({ output: HTML })).build();
    const model = scriptedModel([
      callOf("write_blackboard", { section: HTML, data: HTML }),
      HTML,
    ]);
    const swarm = {
      name: "s",
      strategy: "round-robin",
      agents: [new Agent({ name: "member", model })],
      blackboard: { enabled: true, sections: {} },
    };
    await open({
      agents: {},
      workflows: { [HTML]: workflow },
      swarms: { swarm },
    });
    await press("Run");
    await status("Finished");
    assert.ok((await inertText(page)).includes(HTML));
    await page.getByRole("link", { name: "swarm" }).click();
    await page.getByLabel("Task").fill(HTML);
    await press("Run");
    await status("Finished");
    // The turn, the result, and the section's name and value.
    assert.equal((await inertText(page)).split(HTML).length - 1, 4);
  },
);

playgroundTest(
  "shows text that is nested without end",
  async ({ open, say, sees, status }) => {
    const stars = "*".repeat(20_000);
    await open({ script: [`${stars}deep${stars}\n\n${">".repeat(20_000)}`] });
    await say("Hi");
    await status("Finished");
    await sees("deep");
  },
);

Deno.test("streamed Markdown looks like the whole text at every frame", async () => {
  const content = await bundle(
    join(ROOT, "server/playground/app/markdown.ts"),
    { format: "iife", globalName: "prose" },
  );
  const pieces = fc.constantFrom(
    ...["\n", "\n\n", "\r\n", "\r", "word", " ", "    ", "**", "`", "```"],
    ...["- ", "1", ". ", "> ", "# ", "---", "|a|b|\n", "|-|-|\n", "<b>", "😀"],
  );
  await withPage(async (page) => {
    await page.addScriptTag({ content });
    const firstDifference = (deltas) =>
      page.evaluate((deltas) => {
        let draw;
        globalThis.requestAnimationFrame = (callback) => (draw = callback, 1);
        const streamed = new prose.StreamedMarkdown();
        let text = "";
        for (const delta of deltas) {
          streamed.append(delta);
          draw();
          const whole = prose.markdown(text += delta);
          if (whole.innerHTML !== streamed.element.innerHTML) return text;
        }
      }, deltas);
    await fc.assert(
      fc.asyncProperty(
        fc.array(pieces, { maxLength: 80, size: "max" }),
        async (deltas) =>
          assert.equal(await firstDifference(deltas), undefined),
      ),
      { seed: 1, numRuns: 200 },
    );
  });
});
