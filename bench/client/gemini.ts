/**
 * Google's SDK.
 * @module
 */

import { GoogleGenAI } from "@google/genai";
import { type Connect, MESSAGES, MODELS } from "./client.ts";

/** Makes a client. */
export const connect: Connect = (format, baseUrl) => {
  const { models } = new GoogleGenAI({
    apiKey: "bench-key",
    httpOptions: { baseUrl },
  });
  return {
    async text() {
      const stream = await models.generateContentStream({
        model: MODELS[format],
        contents: MESSAGES[0].content,
      });
      let text = "";
      for await (const chunk of stream) text += chunk.text ?? "";
      return text;
    },
  };
};
