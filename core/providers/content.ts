/**
 * Reads a message's content into the one form that the encoders take.
 * @module
 */

import type { ContentPart, Message } from "../protocol/message.ts";
import { refuse, wellFormed } from "./encoding.ts";

/** An image or a document. */
export interface Media {
  /** Whether it is a picture, whichever kind of part it came in. */
  image: boolean;
  /** A web URL, or else the bytes as a `data:` URL. */
  url: string;
  /** The bytes in base64, unless the provider is to fetch them. */
  data?: string;
  /** In lower case and without parameters. Always set beside `data`. */
  mediaType?: string;
  /** The file's name. */
  filename?: string;
}

/** Text, which is never empty, or media. */
export type Part = string | Media;

function textOf(base64: string, at: string): string {
  let binary: string;
  try {
    binary = atob(base64);
  } catch {
    refuse(at, "its data is not valid base64");
  }
  // `Uint8Array.from` would first make a list of all the characters.
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new TextDecoder().decode(bytes);
}

function readPart(part: ContentPart, at: string): Part {
  if (part.type === "text") return wellFormed(part.text);
  let { url, data, mediaType, filename } = part;
  if (!/^(image|file)$/.test(part.type) || !url === !data) {
    refuse(at, "a part is text, or an image or file with one of url and data");
  }
  const head = /^data:([^,]*),/i.exec(url ?? data!);
  if (head) {
    if (!/;base64$/i.test(head[1])) refuse(at, "a data: URL must be base64");
    data = head.input.slice(head[0].length);
    mediaType ||= head[1];
  }
  mediaType = mediaType?.split(";")[0].toLowerCase().replace("/jpg", "/jpeg");
  if (data !== undefined) {
    if (!mediaType) refuse(at, "data needs a mediaType");
    // The base64 command and MIME encoders wrap their lines.
    if (data.includes("\n")) data = data.replace(/\s/g, "");
    // Few APIs take a text file, and every one takes its text.
    if (/^text\/|^application\/(json|xml|yaml)$/.test(mediaType)) {
      const text = textOf(data, at);
      return `<file name=${JSON.stringify(filename ?? "")}>\n${text}\n</file>`;
    }
    url = `data:${mediaType};base64,${data}`;
  }
  const image = part.type === "image" || /^image\//.test(mediaType!);
  return { image, url: url!, data, mediaType, filename };
}

/** Gives the non-empty parts of `messages[index]`. */
export function readContent({ content }: Message, index: number): Part[] {
  if (!content) return [];
  if (typeof content === "string") return [wellFormed(content)];
  return content
    .map((part, i) => readPart(part, `messages[${index}].content[${i}]`))
    .filter(Boolean);
}

/** Refuses media other than PDFs and the pictures that OpenAI and Anthropic read. */
export function checkMediaType({ mediaType }: Media): void {
  if (mediaType && !/^image\/(jpeg|png|gif|webp)$|\/pdf$/.test(mediaType)) {
    refuse(
      `mediaType ${mediaType.slice(0, 100)}`,
      "this API takes JPEG, PNG, GIF, WebP, PDF and text",
    );
  }
}
