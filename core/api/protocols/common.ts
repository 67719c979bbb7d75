/**
 * What the rows of other vendors' protocols share.
 * @module
 */

import type { JsonSchema } from "../../protocol/json.ts";
import type { MediaPart } from "../../protocol/message.ts";
import type { Protocol, RouteContext } from "../context.ts";
import { object } from "../schemas.ts";
import { validate } from "../validate.ts";

/** The `group` and `enabled` of a protocol's rows. */
export function rowOf(
  protocol: Protocol,
): { group: "protocols"; enabled(api: RouteContext): boolean } {
  return {
    group: "protocols",
    enabled: ({ protocols }) => !!protocols?.includes(protocol),
  };
}

/** Where a picture or a file is, or its bytes as a `data:` URL. */
export function urlOf({ url, data = "", mediaType }: MediaPart): string {
  return url ?? `data:${mediaType};base64,${data}`;
}

/** A part's media type, which one that is only a URL may not name. */
export function mediaTypeOf({ type, url = "", mediaType }: MediaPart): string {
  return mediaType ?? /^data:([^;,]+)/i.exec(url)?.[1] ??
    (type === "image" ? "image/*" : "application/octet-stream");
}

/** `schema`, or `null`, which many clients send for a field that they leave out. */
export function orNull(schema: JsonSchema): JsonSchema {
  return { anyOf: [schema, { type: "null" }] };
}

/** An object whose `type` says which other fields it needs. Types that are not listed need none. */
export function byType(
  base: JsonSchema,
  variants: Record<string, JsonSchema>,
): JsonSchema {
  const allOf = Object.entries(variants).map(([type, then]) => ({
    if: object({ type: { const: type } }),
    then,
  }));
  return { ...base, allOf };
}

/**
 * Makes a check of one message, whose errors name its place. Histories hold
 * whatever their clients have added, so only the messages that are read are checked.
 */
export function messageCheck(
  schema: JsonSchema,
): (messages: readonly unknown[], index: number) => void {
  const located = object({
    messages: { type: "object", additionalProperties: schema },
  });
  return (messages, index) =>
    validate(located, { messages: { [index]: messages[index] } });
}
