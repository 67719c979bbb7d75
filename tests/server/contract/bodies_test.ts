import assert from "node:assert/strict";
import { once } from "node:events";
import { finished } from "node:stream/promises";
import { assertRefused, contract } from "../harness.ts";

const HI = JSON.stringify({ input: "Hi" });
const RUN = "/agents/chat/run";

contract(
  "an invalid body is refused, naming the field, before the model is called",
  async (start) => {
    const api = await start({ acceptContext: true });
    const cases = [
      [{}, /^input is required/],
      [undefined, /^input is required/],
      [{ input: "" }, /^input must not be empty/],
      [{ input: " \n\t" }, /^input must not be empty/],
      [{ input: [] }, /^input must not be empty/],
      [{ input: 7 }, /^input must be of type string or array/],
      [{ input: [{ type: "video" }] }, /^input\.0\.type must be one of/],
      [{ input: [{ type: "text", text: " " }] }, /^input /],
      [{ input: "Hi", context: [] }, /^context must be of type object/],
      [{ input: "Hi", context: null }, /^context /],
      [{ input: "Hi", threadId: "" }, /^threadId must not be empty/],
      [{ input: "Hi", threadId: 1 }, /^threadId must be of type string/],
      [
        { input: "Hi", threadId: "x".repeat(257) },
        /^threadId must be at most 256/,
      ],
      [
        { input: "Hi", multitaskStrategy: "wait" },
        /^multitaskStrategy .*enqueue/,
      ],
      [{ fromMessageId: "m" }, /^fromMessageId needs the threadId/],
      [[], /^The body must be of type object/],
      [null, /^The body must be of type object/],
    ];
    for (const [body, message] of cases) {
      assertRefused(await api.run(body), 400, "INVALID_INPUT", message);
      assertRefused(await api.stream(body), 400, "INVALID_INPUT", message);
    }
    assert.equal(api.model.requests.length, 0);
  },
);

contract(
  "a body that is not JSON in UTF-8 is refused, naming the cause",
  async (start) => {
    const api = await start();
    const post = (raw, headers) => api.request("POST", RUN, { raw, headers });
    for (
      const [headers, fix] of [
        [{ "content-type": "text/plain" }, /application\/json/],
        [
          { "content-type": "application/x-www-form-urlencoded" },
          /application\/json/,
        ],
        [
          { "content-type": "text/plain; x=application/json" },
          /application\/json/,
        ],
        [{ "content-type": "application/jsonp" }, /application\/json/],
        [{ "content-type": "application/json; charset=utf-16" }, /charset/],
        [{ "content-encoding": "gzip" }, /Content-Encoding/],
      ]
    ) {
      assertRefused(
        await post(HI, headers),
        415,
        "UNSUPPORTED_MEDIA_TYPE",
        fix,
      );
      const chunked = await post(new Response(HI).body, headers);
      assertRefused(chunked, 415, "UNSUPPORTED_MEDIA_TYPE", fix);
    }
    assertRefused(await post("{input"), 400, "INVALID_INPUT", /not valid JSON/);
    const latin1 = Uint8Array.from('{"input":"é"}', (c) => c.charCodeAt(0));
    assertRefused(await post(latin1), 400, "INVALID_INPUT", /UTF-8/);
    assert.equal(api.model.requests.length, 0);
  },
);

contract(
  "input as people really send it counts as clean input",
  async (start) => {
    const api = await start();
    for (
      const [path, raw, type] of [
        [RUN, `\uFEFF${HI}\r\n`, "application/json"],
        [RUN, HI, "Application/JSON; charset=UTF-8"],
        [RUN, HI, "application/vnd.api+json"],
        [`${RUN}/`, HI, "application/json"],
        ["/Agents/%63hat/Run?x=1", HI, "application/json"],
      ]
    ) {
      const headers = { "content-type": type };
      const { body } = await api.request("POST", path, { raw, headers });
      assert.equal(body.output, "Hello!", `${path} as ${type}`);
    }
    for (const threadId of ["a/b c?é%41😀", "__proto__", "constructor"]) {
      await api.run({ input: "Hi", threadId });
      const { body } = await api.get(
        `/threads/${encodeURIComponent(threadId)}/`,
      );
      assert.deepEqual([body.id, body.messages.length], [threadId, 2]);
    }
    const headers = { "content-type": "application/x-www-form-urlencoded" };
    const empty = await api.request("POST", "/threads/t/cancel", {
      raw: "",
      headers,
    });
    assert.deepEqual(empty.body, { cancelled: false });
  },
);

contract(
  "a body may be 1 MiB by default, or bodyLimit bytes",
  async (start) => {
    for (const bodyLimit of [undefined, 100]) {
      const api = await start({ bodyLimit });
      const limit = bodyLimit ?? 1_048_576;
      const post = (raw) => api.request("POST", RUN, { raw });
      const over = HI.padEnd(limit + 1);
      const message = new RegExp(`${limit} bytes`);
      assertRefused(await post(over), 413, "PAYLOAD_TOO_LARGE", message);
      assertRefused(
        await post(new Response(over).body),
        413,
        "PAYLOAD_TOO_LARGE",
      );
      assert.equal((await post(HI.padEnd(limit))).status, 200);
      assert.equal(api.model.requests.length, 1);
    }
  },
);

contract(
  "a refused body is taken to its end, so that its connection can go on",
  async (start) => {
    const api = await start();
    const raw = HI.padEnd(2 ** 21);
    for (
      const [path, type, status] of [
        [RUN, "application/json", 413],
        [RUN, "text/plain", 415],
        ["/nowhere", "application/json", 404],
      ]
    ) {
      const ended = once(api.server, "request").then(([req]) => finished(req));
      const headers = { "content-type": type };
      const answer = await api.request("POST", path, { raw, headers });
      assert.equal(answer.status, status);
      await ended;
    }
  },
);

contract(
  "a body nested too deeply, or with a broken key, is refused",
  async (start) => {
    const api = await start({ acceptContext: true });
    const nested = (depth) =>
      `{"input":"Hi","context":{"a":${"[".repeat(depth)}${"]".repeat(depth)}}}`;
    const post = (depth) => api.request("POST", RUN, { raw: nested(depth) });
    assertRefused(await post(200_000), 400, "INVALID_INPUT", /64 levels/);
    assertRefused(await post(63), 400, "INVALID_INPUT", /64 levels/);
    assert.equal((await post(62)).status, 200);
    const decisions = { "\ud800": {} };
    assertRefused(
      await api.resume({ threadId: "t", decisions }),
      400,
      "INVALID_INPUT",
      /^decisions\..*approved is required/,
    );
  },
);

contract(
  "context is refused but for the keys that acceptContext admits",
  async (start) => {
    const send = (api, context) => api.run({ input: "Hi", context });
    const closed = await start();
    assertRefused(
      await send(closed, { plan: 1 }),
      400,
      "INVALID_INPUT",
      /"plan"/,
    );
    assert.equal((await send(closed, {})).status, 200);

    const listed = await start({ acceptContext: ["plan"] });
    assertRefused(
      await send(listed, { plan: 1, role: 1 }),
      400,
      "INVALID_INPUT",
      /"role"/,
    );
    assert.equal((await send(listed, { plan: "gold-tier" })).status, 200);
    const [{ system, messages }] = listed.model.requests;
    assert.match(
      JSON.stringify([system, messages]),
      /application.*gold-tier/is,
    );

    const any = await start({ acceptContext: true });
    assert.equal((await send(any, { anything: 1 })).status, 200);
  },
);

contract(
  "refusals come in the order: body, caller, name, fields, rule, owner",
  async (start) => {
    const api = await start({
      anonymous: "deny",
      authorizeThread: (auth) => auth.userId !== "banned",
    });
    await api.run({ input: "Hi", threadId: "t" }, { user: "ann" });
    const code = async (name, options) =>
      (await api.request("POST", `/agents/${name}/run`, options)).body.error
        .code;
    const body = { input: "Hi", threadId: "t" };
    assert.deepEqual([
      await code("nobody", { raw: "{" }),
      await code("nobody", { body: {} }),
      await code("nobody", { body: {}, user: "banned" }),
      await code("chat", { body: { threadId: "t" }, user: "banned" }),
      await code("chat", { body, user: "banned" }),
      await code("chat", { body, user: "bob" }),
    ], [
      "INVALID_INPUT",
      "UNAUTHORIZED",
      "NOT_FOUND",
      "INVALID_INPUT",
      "THREAD_FORBIDDEN",
      "THREAD_ACCESS_DENIED",
    ]);
  },
);
