/**
 * The table of operations as an OpenAPI 3.0 document.
 * @module
 */

import type { JsonObject, JsonSchema } from "../protocol/json.ts";
import type { RouteContext } from "./context.ts";
import { MAX_KEY_LENGTH } from "./idempotency.ts";
import { addWorkflowInput, inputSchema, toDialect } from "./openapi_schema.ts";
import type { Operation } from "./operation.ts";
import { ERROR, OBJECT, STRING } from "./schemas.ts";

/** What the OpenAPI document says of itself. */
export interface SwaggerConfig {
  /**
   * Also the title of `/docs`.
   * @default "CogniKit API"
   */
  title?: string;
  /** Markdown. */
  description?: string;
  /**
   * The version of your API.
   * @default "1.0.0"
   */
  version?: string;
  /** Who to ask about it. */
  contact?: { name?: string; url?: string; email?: string };
  /** Its license. */
  license?: { name: string; url?: string };
  /** Where it is served. By default, the path that it is mounted under. */
  servers?: { url: string; description?: string }[];
  /** Whether to offer a bearer token. By default, when the server has `auth`. */
  auth?: boolean;
  /** The URL of a folder with `swagger-ui-bundle.js` and `swagger-ui.css`, for `/docs` to load. */
  assetsUrl?: string;
}

/** The title of a document that is given none. */
export const DEFAULT_TITLE = "CogniKit API";

const NAMED = /^\/(agents|workflows|swarms)\/:name\b/;
const PARAMETER = /:(\w+)/g;

const IDEMPOTENCY_KEY = {
  name: "Idempotency-Key",
  in: "header",
  description: "Makes the request safe to send again for a day. " +
    "An anonymous caller's must be a UUID.",
  schema: { type: "string", maxLength: MAX_KEY_LENGTH },
};

const LAST_EVENT_ID = {
  name: "Last-Event-ID",
  in: "header",
  description: "The `id` of the last event that was had of a resumable " +
    "stream. The answer is the events after it, and nothing is started.",
  schema: STRING,
};

/**
 * Describes `operations` as one server has them, with a path of its own for
 * each agent, workflow and swarm.
 * @param basePath The path that the API is mounted under.
 */
export function createOpenApiDocument(
  api: RouteContext,
  operations: readonly Operation[],
  basePath: string = "",
): JsonObject {
  const {
    title = DEFAULT_TITLE,
    version = "1.0.0",
    description,
    contact,
    license,
    servers = [{ url: basePath || "/" }],
    auth = api.auth !== undefined,
  } = api.swagger ?? {};
  const paths: Record<string, JsonObject> = {};
  const schemas: Record<string, JsonSchema> = {};

  for (const operation of operations) {
    const served = instancesOf(operation, api);
    if (served.length === 0) continue;
    const shared = describe(operation, api, schemas);
    const startsWorkflow = operation.path.startsWith("/workflows/") &&
      Object(operation.input?.properties).input;
    for (const { path, operationId, name } of served) {
      (paths[path] ??= {})[operation.method.toLowerCase()] = {
        operationId,
        ...shared,
        ...startsWorkflow &&
          {
            requestBody: workflowBody(
              operation,
              api,
              name!,
              schemas,
            ),
          },
        ...auth && operation.open && { security: [] },
      };
    }
  }

  return {
    openapi: "3.0.3",
    info: { title, version, description, contact, license },
    servers,
    ...auth && {
      security: [{ bearerAuth: [] }, ...api.anonymous === "deny" ? [] : [{}]],
    },
    paths,
    components: {
      schemas,
      parameters: {
        IdempotencyKey: IDEMPOTENCY_KEY,
        LastEventId: LAST_EVENT_ID,
      },
      ...auth && {
        securitySchemes: { bearerAuth: { type: "http", scheme: "bearer" } },
      },
    },
  };
}

function instancesOf(
  operation: Operation,
  api: RouteContext,
): { path: string; operationId: string; name?: string }[] {
  const path = operation.path.replace(PARAMETER, "{$1}");
  const kind = NAMED.exec(operation.path)?.[1] as "agents" | undefined;
  if (!kind) return [{ path, operationId: operation.name }];
  return Object.keys(api[kind]).map((name) => ({
    path: path.replace("{name}", encodeURIComponent(name)),
    operationId: `${operation.name}_${name}`,
    name,
  }));
}

/** Gives the body that starts one workflow, and adds its schemas to `schemas`. */
function workflowBody(
  operation: Operation,
  api: RouteContext,
  name: string,
  schemas: Record<string, JsonSchema>,
): JsonObject {
  const workflow = api.workflows[name];
  // A workflow's name may hold characters that a component's may not.
  const title = `Workflow${Object.keys(api.workflows).indexOf(name) + 1}`;
  const schema = toDialect(inputSchema(operation, api)!);
  const input = addWorkflowInput(workflow, `${title}Input`, schemas);
  const required = Object(workflow.input?.json.required).length > 0;
  Object(schema.properties).input = input;
  if (required) schema.required = ["input"];
  schemas[`${title}Request`] = schema;
  const $ref = `#/components/schemas/${title}Request`;
  return { required, content: json({ $ref }) };
}

function json(schema: JsonSchema): JsonObject {
  return { "application/json": { schema } };
}

/** Gives what all of an operation's paths share, and adds its schemas to `schemas`. */
function describe(
  operation: Operation,
  api: RouteContext,
  schemas: Record<string, JsonSchema>,
): JsonObject {
  const { method, status = 200 } = operation;
  const title = operation.name[0].toUpperCase() + operation.name.slice(1);
  const refer = (name: string, schema: JsonSchema): JsonSchema => {
    schemas[name] = toDialect(schema);
    return { $ref: `#/components/schemas/${name}` };
  };
  const streams = operation.stream || operation.follows;
  const resumes = operation.follows ||
    (api.resumableStreams && operation.path.endsWith("/stream"));
  const input = inputSchema(operation, api);
  const answer = operation.answer && refer(`${title}Answer`, operation.answer);
  const error = operation.errorBody ? OBJECT : refer("ErrorResponse", ERROR);

  return {
    summary: operation.summary,
    tags: [operation.group],
    parameters: [
      ...[...operation.path.replace(NAMED, "").matchAll(PARAMETER)].map((
        [, name],
      ) => ({ name, in: "path", required: true, schema: STRING })),
      ...method === "POST" ? [] : queryOf(input),
      ...operation.startsWork
        ? [{ $ref: "#/components/parameters/IdempotencyKey" }]
        : [],
      ...resumes ? [{ $ref: "#/components/parameters/LastEventId" }] : [],
    ],
    requestBody: method === "POST" && input
      ? {
        required: "required" in input || "anyOf" in input,
        content: json(refer(`${title}Request`, input)),
      }
      : undefined,
    responses: {
      ...operation.follows === "if-any" &&
        { 204: { description: "There is no stream." } },
      [status]: {
        description: streams && !answer
          ? "Server-sent events, each with one JSON object as its data."
          : "Success.",
        content: answer || streams
          ? {
            ...answer && json(answer),
            // Tools disagree on whether a schema here is the body's or an event's.
            ...streams && { "text/event-stream": {} },
          }
          : undefined,
      },
      default: {
        description: "A refusal or a failure.",
        headers: {
          "Retry-After": {
            description: "Seconds to wait before another try.",
            schema: { type: "integer" },
          },
          "x-should-retry": {
            description: "`false` once a tool or a node has started.",
            schema: { type: "boolean" },
          },
        },
        // An operation that picks its own status may answer a failure with its answer.
        content: json(
          operation.reply && answer ? { anyOf: [error, answer] } : error,
        ),
      },
    },
  };
}

function queryOf(input: JsonSchema | undefined): JsonObject[] {
  const fields = (input?.properties ?? {}) as Record<string, JsonSchema>;
  return Object.entries(fields).map(([name, schema]) => ({
    name,
    in: "query",
    allowEmptyValue: true,
    required: (input!.required as string[] | undefined)?.includes(name),
    schema: toDialect(schema),
  }));
}
