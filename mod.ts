export { CogitatorError } from "./core/protocol/error.ts";
