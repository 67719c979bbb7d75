/**
 * Keeps other sites' pages from driving the server through a user's browser.
 * @module
 */

import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import { isOriginAllowed } from "../websocket/config.ts";
import { problem } from "./problems.ts";

/** Gives the reason to refuse a request, if there is one. */
export type Guard = (request: IncomingMessage) => string | undefined;

/** The name in a `Host` header or a URL, in lower case and without port or final dot. */
function hostnameOf(text: string): string | undefined {
  const url = text.includes("://") ? text : `http://${text}`;
  return URL.canParse(url)
    ? new URL(url).hostname.replace(/\.$/, "")
    : undefined;
}

/** Whether no one can point this name at us by changing their own DNS records. */
function isFixed(name: string): boolean {
  return /(^|\.)localhost$/.test(name) ||
    isIP(name.replace(/^\[|\]$/g, "")) > 0;
}

/** Makes the check for the names and origins that the user has allowed. */
export function createGuard(
  hosts: readonly string[],
  origins: readonly string[],
): Guard {
  const names = hosts.map((host) => {
    const name = host === "*"
      ? host
      : !host.includes("*") && hostnameOf(host.trim());
    if (name) return name;
    throw problem(
      `"${host}" is not a host's name. Give one such as api.example.com.`,
    );
  });
  for (const origin of origins) {
    const { host } = URL.canParse(origin) ? new URL(origin) : { host: "" };
    if (origin === "*" || (host && !host.includes("*"))) continue;
    throw problem(
      `"${origin}" is not an origin. Give one such as https://app.example.com.`,
    );
  }
  return (request) => {
    const { host = "localhost", origin } = request.headers;
    const name = hostnameOf(host) ?? "";
    // After DNS rebinding a page is of our origin, and only its name gives it away.
    if (!isFixed(name) && !names.includes(name) && !names.includes("*")) {
      return "This server does not answer to that name. Start it with --allow-host <name>.";
    }
    // Images, scripts and frames are asked for with no Origin. A link may still be followed.
    const embedded = origin === undefined &&
      /^(cross|same)-site$/.test(String(request.headers["sec-fetch-site"])) &&
      request.headers["sec-fetch-dest"] !== "document";
    if (embedded || !isOriginAllowed(request, origins)) {
      return "Pages of that origin may not call this server. Start it with --allow-origin <url>.";
    }
  };
}
