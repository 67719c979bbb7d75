/**
 * The page that shows the OpenAPI document in Swagger UI.
 * @module
 */

import { randomUUID } from "../protocol/id.ts";

/** The script and the style sheet that Swagger UI consists of. */
export const SWAGGER_FILES = {
  script: "swagger-ui-bundle.js",
  style: "swagger-ui.css",
} as const;

/** Where a server with no files of its own finds them. A browser refuses any other bytes. */
export const SWAGGER_CDN = {
  url: "https://cdn.jsdelivr.net/npm/swagger-ui-dist@5.36.0",
  script:
    "sha384-fUpRgC19yPykTqzdrUbdAg8NTiu16NEKf9U12J+IJWCg8/1mEI8f2+PEIz60Wyd+",
  style:
    "sha384-z/AtSaOHGn5MJ5auAHXUypohywlIWLBZo1jeGmhdpVIbCnFhxAH92cwdV41oyINc",
} as const;

/** What {@link docsPage} is made from. */
export interface DocsPageOptions {
  /** The page's title. */
  title: string;
  /** The URL of the folder with {@link SWAGGER_FILES}. By default the CDN's. */
  assetsUrl?: string;
}

/**
 * Gives the page's HTML, and the headers to serve it with. Its URLs are
 * relative, so that it works behind a proxy that rewrites paths.
 */
export function docsPage(
  { title, assetsUrl }: DocsPageOptions,
): { headers: Record<string, string>; body: string } {
  const nonce = randomUUID();
  const folder = escapeHtml((assetsUrl ?? SWAGGER_CDN.url).replace(/\/$/, ""));
  const source = (file: keyof typeof SWAGGER_FILES): string =>
    `"${folder}/${SWAGGER_FILES[file]}" nonce="${nonce}"` +
    (assetsUrl ? "" : ` integrity="${SWAGGER_CDN[file]}" crossorigin`);
  return {
    headers: {
      "content-type": "text/html; charset=utf-8",
      "content-security-policy": `default-src 'none'; base-uri 'none'; ` +
        `script-src 'nonce-${nonce}'; style-src 'nonce-${nonce}'; ` +
        `style-src-attr 'unsafe-inline'; img-src data:; connect-src *`,
    },
    // Left on, the validator would send the document's URL to swagger.io.
    body: `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${escapeHtml(title)}</title>
<script nonce="${nonce}">
const { pathname, search, hash } = location;
if (pathname.endsWith("/")) location.replace(location.origin + pathname.slice(0, -1) + search + hash);
</script>
<link rel="icon" href="data:,">
<link rel="stylesheet" href=${source("style")}>
<div id="docs"></div>
<script src=${source("script")}></script>
<script nonce="${nonce}">
SwaggerUIBundle({ dom_id: "#docs", url: "openapi.json", validatorUrl: null });
</script>
</html>
`,
  };
}

function escapeHtml(text: string): string {
  return text.replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}
