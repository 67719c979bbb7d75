export * from "../../server/cli/serve_model.ts";
