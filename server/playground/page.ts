/**
 * `GET /playground`: one page that holds its own script and style sheet.
 * @module
 */

import type { Operation, Reply } from "../../core/api/operation.ts";

const ICON = "data:image/svg+xml," + encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">' +
    '<circle cx="8" cy="8" r="5.5" fill="none" stroke="#5b54e6" stroke-width="4"/></svg>',
);

async function render(): Promise<Reply> {
  const { createHash } = await import("node:crypto");
  const { script, style, licenses } = (await import("./playground_assets.ts"))
    .playgroundAssets;
  const only = (text: string): string =>
    `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
  const policy = [
    "default-src 'none'",
    `script-src ${only(script)}`,
    `style-src ${only(style)}`,
    "img-src data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    // Another site could otherwise lay its own page over an Approve button.
    "frame-ancestors 'none'",
    // With no policy allowed, the browser refuses every string given as HTML.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ];
  return {
    status: 200,
    headers: {
      "content-type": "text/html; charset=utf-8",
      "content-security-policy": policy.join("; "),
      "cache-control": "no-cache",
      "referrer-policy": "same-origin",
      "x-content-type-options": "nosniff",
    },
    body: `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>CogniKit playground</title>
<link rel="icon" href="${ICON}">
<style>${style}</style>
<body>
<noscript>The playground needs JavaScript.</noscript>
<script type="module">${script}</script>
<!--
${licenses}
-->
</html>
`,
  };
}

let page: Promise<Reply> | undefined;

/**
 * The page is the same for every server and holds no data, so it needs no
 * `auth`: a browser could not send a token with it anyway.
 */
export const getPlayground: Operation<unknown, Reply> = {
  name: "getPlayground",
  summary: "Try the agents, workflows and swarms in a browser",
  group: "docs",
  method: "GET",
  path: "/playground",
  open: true,
  handle: () => page ??= render(),
  reply: (reply) => reply,
};
