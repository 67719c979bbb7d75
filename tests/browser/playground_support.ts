/**
 * Opens the playground of a real server in Chromium. With `PLAYGROUND_SHOTS` set
 * to a folder, the tests also save screenshots there, at desktop and phone width.
 * @module
 */

import assert from "node:assert/strict";
import { join } from "node:path";
import process from "node:process";
import { withServers } from "../server/harness.ts";
import { withPage } from "../support/browser.ts";

const DESKTOP = { width: 1280, height: 760 };
const PHONE = { width: 375, height: 720 };

/** One signed-in user, whatever the request. */
const ADA = () => ({ userId: "ada" });

/**
 * Declares a test that is given `open(options, hash)`, which starts a server
 * and goes to its playground. A request to anywhere else, or anything that the
 * page's policy has to block, fails the test.
 */
export function playgroundTest(name, run) {
  Deno.test(
    `the playground ${name}`,
    withServers((start) =>
      withPage(async (page) => {
        const problems = [];
        page.on("console", (message) => {
          if (/Content.Security|Trusted/i.test(message.text())) {
            problems.push(message.text());
          }
        });
        await page.setViewportSize(DESKTOP);
        async function open(options, path = "/playground") {
          const api = await start({ playground: true, auth: ADA, ...options });
          await page.route((url) => url.origin !== api.url, (route) => {
            problems.push(route.request().url());
            return route.abort();
          });
          await page.goto(api.url + path);
          return api;
        }
        await run({ page, open, ...helpersFor(page) });
        assert.deepEqual(problems, []);
      })
    ),
  );
}

function helpersFor(page) {
  const main = page.getByRole("main");
  const message = page.getByRole("textbox", { name: "Message" });
  return {
    main,
    message,
    timeline: page.getByRole("complementary", { name: "Timeline" }),
    press: (name, within = page) =>
      within.getByRole("button", { name, exact: true }).click(),
    sees: (text) => main.getByText(text).first().waitFor(),
    status: (text) => page.getByRole("status").getByText(text).waitFor(),
    async say(text) {
      await message.fill(text);
      await message.press("Enter");
    },
    /** Checks that nothing sticks out sideways, at either width. */
    async looksRight(name, onPhone) {
      const folder = process.env.PLAYGROUND_SHOTS;
      for (const [kind, size] of [["phone", PHONE], ["desktop", DESKTOP]]) {
        await page.setViewportSize(size);
        if (size === PHONE) await onPhone?.();
        const wide = await page.evaluate(() =>
          [...document.querySelectorAll("html, .scroller, nav, aside")]
            .filter((box) => box.scrollWidth > box.clientWidth)
            .map((box) => box.className || box.tagName)
        );
        assert.deepEqual(wide, [], `${name} overflows on a ${kind}`);
        if (!folder) continue;
        const path = join(folder, `${name}-${kind}.png`);
        await page.screenshot({ path, animations: "disabled" });
      }
    },
  };
}
