import assert from "node:assert/strict";
import { join } from "node:path";
import { SWAGGER_CDN } from "../../core/api/openapi_page.ts";
import { setupWebSocket } from "../../server/koa/mod.ts";
import { swaggerAssets } from "../../server/koa/swagger_assets.ts";
import { contract, withServers } from "../server/harness.ts";
import { shop } from "../server/shop.ts";
import { bundle, withPage } from "../support/browser.ts";
import { ROOT } from "../support/repository.ts";

contract(
  "Swagger UI shows the document, and runs an agent from it",
  async (start) => {
    const title = "<b>Shop</b>";
    const api = await start({ enableSwagger: true, swagger: { title } });
    await withPage(async (page) => {
      const problems = [];
      page.on("console", (message) => {
        if (/Content Security|integrity/.test(message.text())) {
          problems.push(message.text());
        }
      });
      // No request leaves this machine: the CDN's files are answered from our own.
      await page.route((url) => url.origin !== api.url, (route) => {
        const name = route.request().url().replace(`${SWAGGER_CDN.url}/`, "");
        if (!swaggerAssets[name]) return problems.push(name), route.abort();
        return route.fulfill({
          body: swaggerAssets[name],
          contentType: name.endsWith("css") ? "text/css" : "text/javascript",
          headers: { "access-control-allow-origin": "*" },
        });
      });
      await page.goto(`${api.url}/docs/`, { waitUntil: "commit" });
      await page.locator('[data-path="/agents/chat/run"]').click();
      assert.equal(await page.title(), title);
      await page.getByText("Try it out").click();
      await page.getByText("Execute", { exact: true }).click();
      await page.getByText('"Hello!"').waitFor();
      assert.deepEqual(problems, []);
    });
  },
);

Deno.test(
  "a page streams, approves and resumes with createClient",
  withServers(async (start) => {
    const { exposed, refunds } = shop();
    const api = await start(exposed);
    const content = await bundle(join(ROOT, "core/http/client.ts"), {
      format: "iife",
      globalName: "cognikit",
    });
    const text = await withPage(async (page) => {
      await page.goto(`${api.url}/health`);
      await page.addScriptTag({ content });
      return page.evaluate(async () => {
        const { agents } = cognikit.createClient({ baseUrl: "/" });
        const paused = await agents.run("clerk", { input: "Hi" });
        const answers = { defaultDecision: { approved: true } };
        let text = "";
        for await (
          const event of agents.streamResume("clerk", paused, answers)
        ) {
          if (event.type === "text-delta") text += event.delta;
        }
        return text;
      });
    });
    assert.deepEqual([text, refunds.length], ["Refunded", 1]);
  }),
);

Deno.test(
  "a page can open a socket to its own origin, and not to another",
  withServers(async (start) => {
    const [own, other] = [
      await start({ auth: undefined }),
      await start({ auth: undefined }),
    ];
    for (const { server, cogitator } of [own, other]) {
      await setupWebSocket(server, { runtime: cogitator });
    }
    const opened = await withPage(async (page) => {
      await page.goto(`${own.url}/health`);
      return page.evaluate(
        (ports) =>
          Promise.all(ports.map((port) =>
            new Promise((resolve) => {
              const socket = new WebSocket(`ws://127.0.0.1:${port}/ws`);
              socket.onopen = socket.onerror = ({ type }) => resolve(type);
            })
          )),
        [own.port, other.port],
      );
    });
    assert.deepEqual(opened, ["open", "error"]);
  }),
);
