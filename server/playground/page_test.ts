import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { createHandler } from "../../core/http/mod.ts";
import { Cogitator } from "../../mod.ts";
import { quietKoa, withServers } from "../../tests/server/harness.ts";
import { cogitatorApp } from "../koa/mod.ts";

Deno.test(
  "the playground is off by default",
  withServers(async (start) => {
    assert.equal((await (await start()).get("/playground")).status, 404);
  }),
);

Deno.test(
  "the playground's page needs no auth, and holds nothing of the server",
  withServers(async (start) => {
    const closed = await start({
      playground: true,
      anonymous: "deny",
      mount: (options) =>
        quietKoa().use(cogitatorApp(options).prefix("/api").routes())
          .callback(),
    });
    const empty = await start({ playground: true, agents: {} });
    const { text } = await empty.get("/playground");
    for (const path of ["playground", "playground/", "Playground?x=1"]) {
      const page = await closed.get(`/api/${path}`);
      assert.equal(page.status, 200);
      assert.ok(page.text === text, path);
    }
    assert.equal((await closed.get("/api/agents")).status, 401);
  }),
);

Deno.test(
  "the playground's policy allows its own script, and no other",
  withServers(async (start) => {
    const api = await start({ playground: true });
    const { text, headers } = await api.get("/playground");
    const [, script] = /<script type="module">([^]*?)<\/script>/.exec(text);
    const hash = createHash("sha256").update(script).digest("base64");
    const policy = headers.get("content-security-policy").split("; ");
    for (
      const rule of [
        "default-src 'none'",
        `script-src 'sha256-${hash}'`,
        "connect-src 'self'",
        "frame-ancestors 'none'",
        "require-trusted-types-for 'script'",
      ]
    ) assert.ok(policy.includes(rule), rule);
    assert.match(text, /<!--[^]*\nmarkdown-it\n\nCopyright[^]*-->\n<\/html>/);
  }),
);

Deno.test("the playground option is refused where it would do nothing", () => {
  const cogitator = new Cogitator();
  assert.throws(
    () => createHandler({ cogitator, playground: true }),
    /Use cogitatorApp/,
  );
  assert.throws(
    () => cogitatorApp({ cogitator, playground: "false" }),
    /playground must be true or false/,
  );
});
