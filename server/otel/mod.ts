/**
 * Spans and metrics by OpenTelemetry's GenAI conventions. Needs the package
 * `@opentelemetry/api`.
 * @module
 */

export type { Tracer } from "../../core/runs/tracer.ts";
export { openTelemetry, type OpenTelemetryOptions } from "./tracer.ts";
