export { CogitatorError } from "./core/protocol/error.ts";
export {
  decodeAnthropicChunk,
  decodeCogniKitChunk,
  decodeGeminiChunk,
  decodeOpenAIChunk,
} from "./core/providers/decode_event.ts";
export {
  collectStreamChunks,
  readStreamChunks,
} from "./core/providers/read_chunks.ts";
export type { ReplyDecoderOptions } from "./core/providers/reply_decoder.ts";
export { parseSSEStream } from "./core/sse/parse_stream.ts";
export type { SSEEvent, SSEOptions } from "./core/sse/parser.ts";
