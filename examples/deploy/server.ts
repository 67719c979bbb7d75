/**
 * One replica, on HOST and PORT. Callers send API_TOKEN as a bearer token.
 * @module
 */

import { createHash, timingSafeEqual } from "node:crypto";
import type { AddressInfo } from "node:net";
import process from "node:process";
import { cogitatorApp } from "@cognikit/core/koa";
import Koa from "koa";
import { drainOnSignal, required, shared } from "./app.ts";

const { HOST = "127.0.0.1", PORT = "3000" } = process.env;
const hash = (text: string) => createHash("sha256").update(text).digest();
const expected = hash(`Bearer ${required("API_TOKEN")}`);

const router = cogitatorApp({
  ...shared,
  auth(ctx) {
    if (timingSafeEqual(hash(ctx.get("authorization")), expected)) {
      return { userId: "demo" };
    }
    throw new Error("Unknown token");
  },
});

const server = new Koa().use(router.routes()).listen(+PORT, HOST, () => {
  const { port } = server.address() as AddressInfo;
  console.log(`Listening on http://${HOST}:${port}`);
});

// It goes on listening while it drains, so /ready can say 503 and streams can end.
drainOnSignal(() => {
  server.close();
  setTimeout(() => server.closeAllConnections(), 2_000).unref();
});
