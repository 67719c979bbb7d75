/**
 * How request bytes leave and response bytes arrive. It pushes, so that a
 * transport over sockets needs no promise per read.
 * @module
 */

/** A POST, ready to send. */
export interface TransportRequest {
  /** Where it goes. */
  url: string;
  /** Header names are in lower case. */
  headers: Record<string, string>;
  /** The JSON text. */
  body: string;
}

/** Receives one response: `head`, any number of `data`, then `end` or `error`. */
export interface ResponseHandler {
  /** The status line and headers arrived. `header` takes a lower-case name. */
  head(status: number, header: (name: string) => string | null): void;
  /** One network read. The bytes may be reused once this returns. */
  data(bytes: Uint8Array): void;
  /** The body ended cleanly. */
  end(): void;
  /** The connection failed, at any point. */
  error(cause: unknown): void;
}

/** Controls one request in flight. */
export interface Exchange {
  /** Stops reading, so that back-pressure reaches the server. */
  pause(): void;
  /** Reads on. */
  resume(): void;
  /**
   * Ends the exchange; the handler hears nothing more.
   * @param complete The reply is whole, so the connection is worth keeping.
   */
  close(complete: boolean): void;
}

/** Sends a request. The handler is never called before this returns. */
export type Transport = (
  request: TransportRequest,
  handler: ResponseHandler,
) => Exchange;
