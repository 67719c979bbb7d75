/**
 * `/openapi.json` and `/docs`.
 * @module
 */

import type { RouteContext } from "./context.ts";
import { createOpenApiDocument, DEFAULT_TITLE } from "./openapi.ts";
import { docsPage } from "./openapi_page.ts";
import type { Operation, Reply } from "./operation.ts";
import { findNamed } from "./policy.ts";

const DOCS = {
  group: "docs",
  method: "GET",
  open: true,
  enabled: (api: RouteContext): boolean => api.enableSwagger === true,
} as const;

const getDocs: Operation<unknown, Reply> = {
  ...DOCS,
  name: "getDocs",
  summary: "Browse the OpenAPI document in Swagger UI",
  path: "/docs",
  handle: ({ api: { swagger }, swaggerAssets }) => ({
    status: 200,
    ...docsPage({
      title: swagger?.title ?? DEFAULT_TITLE,
      assetsUrl: swagger?.assetsUrl ?? (swaggerAssets && "docs"),
    }),
  }),
  reply: (page) => page,
};

const getDocsFile: Operation<unknown, Reply> = {
  ...DOCS,
  name: "getDocsFile",
  summary: "Fetch one of Swagger UI's files, from a server that has them",
  path: "/docs/:file",
  async handle({ params: { file }, swaggerAssets }) {
    const body = findNamed(await swaggerAssets?.() ?? {}, file, "File");
    const type = file.endsWith(".css") ? "css" : "javascript";
    const headers = {
      "content-type": `text/${type}; charset=utf-8`,
      "cache-control": "public, max-age=86400",
    };
    return { status: 200, headers, body };
  },
  reply: (file) => file,
};

/** The rows that describe the others. `operationsOf` is passed in, since they are part of its table. */
export function docsOperations(
  operationsOf: (api: RouteContext) => Operation[],
): Operation[] {
  return [getDocs, getDocsFile, {
    ...DOCS,
    name: "getOpenApi",
    summary: "Describe this API",
    path: "/openapi.json",
    handle: ({ api, basePath }) =>
      createOpenApiDocument(
        api,
        operationsOf(api).filter(({ group }) =>
          group !== "docs" && (group !== "jobs" || api.queue)
        ),
        basePath,
      ),
  }];
}
