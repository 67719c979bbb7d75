/**
 * Runs agents, workflows and swarms over WebSocket connections.
 * @module
 */

import type { Server } from "node:http";
import type { WebSocketServer } from "ws";
import { MAX_BACKLOG } from "../../core/api/backlog.ts";
import {
  authenticate,
  type Caller,
  callerOf,
  checkAnonymous,
} from "../../core/api/caller.ts";
import type { RouteContext } from "../../core/api/context.ts";
import { refusalOf } from "../../core/api/errors.ts";
import { failure } from "../../core/protocol/error.ts";
import { untilAborted } from "../../core/runs/stopper.ts";
import { nodeTransport } from "../transport/node_transport.ts";
import {
  checkConfig,
  isOriginAllowed,
  socketContext,
  type WebSocketConfig,
} from "./config.ts";
import { Connection, type ConnectionHost } from "./connection.ts";
import { CLOSE_TIMEOUT_MS } from "./outbox.ts";
import { performFrame } from "./requests.ts";
import { onUpgrade, refuseUpgrade } from "./upgrades.ts";

/** How many reads a frame may come in, at the least. */
const MIN_READS = 16_384;

/**
 * Serves runs on `server`, at `/ws` unless `config.path` says otherwise.
 *
 * Closing the returned server, or the Cogitator, closes each connection with
 * 1001 once its run has ended.
 *
 * @param context What to expose. Its `auth`, `deps` and `scope` are for HTTP; pass the socket's in `config`.
 * @throws {CogitatorError} `CONFIGURATION_ERROR` if the socket would be open to callers that the runtime's router refuses.
 */
export async function setupWebSocket(
  server: Server,
  context: RouteContext,
  config: WebSocketConfig = {},
): Promise<WebSocketServer> {
  checkConfig(context, config);
  socketContext(context, config);
  const {
    path = "/ws",
    pingInterval = 30_000,
    pingTimeout = pingInterval,
    maxPayloadSize = 1_048_576,
    maxMessagesPerSecond = 100,
    maxBufferedBytes = MAX_BACKLOG,
  } = config;
  const limits = {
    pingInterval,
    pingTimeout,
    maxMessagesPerSecond,
    maxBufferedBytes,
  };
  const { logger, runner } = context.runtime;
  const transport = nodeTransport();
  const explain: ConnectionHost["explain"] = (error) => {
    const { message, code, fields, headers } = refusalOf(error, logger);
    const seconds = headers["retry-after"];
    return { message, code, ...fields, retryAfter: seconds && Number(seconds) };
  };

  // Loaded here, so that an app with no sockets does not pay for it at start-up.
  const { WebSocketServer } = await import("ws");
  const options = {
    noServer: true,
    maxPayload: maxPayloadSize,
    // Each read of an unfinished frame costs some 200 bytes, however short it is.
    maxBufferedChunks: Math.max(MIN_READS, maxPayloadSize / 64),
    closeTimeout: CLOSE_TIMEOUT_MS,
    // Automatic pongs would pile up without limit for a client that never reads.
    autoPong: false,
  };
  const sockets = new WebSocketServer(options);
  const connections = new Set<Connection>();

  const stopRouting = onUpgrade(server, path, async (request, stream, head) => {
    // Node leaves an upgraded connection with no error listener.
    stream.on("error", () => stream.destroy());
    if (!isOriginAllowed(request, config.allowedOrigins)) {
      return refuseUpgrade(
        stream,
        403,
        "This origin is not in allowedOrigins.",
      );
    }
    try {
      // Asked anew each time, in case a router was made after this server.
      const api = socketContext(context, config);
      const identify = async (): Promise<Caller> => {
        const auth = await authenticate(api.auth, request);
        checkAnonymous(api.anonymous, auth);
        return callerOf(api, request, auth, transport);
      };
      const { userId } = await identify();
      sockets.handleUpgrade(request, stream, head, (socket) => {
        const connection = new Connection(socket, stream, {
          async perform(verb, payload, run) {
            // A connection can outlive the session that opened it.
            const caller = await untilAborted(identify(), run.signal);
            if (caller.userId !== userId) {
              throw failure("UNAUTHORIZED", "Unauthorized");
            }
            return performFrame(verb, payload, { api, caller, ...run });
          },
          explain,
          limits,
        });
        connections.add(connection);
        socket.on("close", () => connections.delete(connection));
        sockets.emit("connection", socket, request);
      });
    } catch (error) {
      refuseUpgrade(stream, refusalOf(error, logger).status);
    }
  });

  // By itself, `ws` stops taking connections and then waits for ever on the open ones.
  const close = sockets.close.bind(sockets);
  const leave = (): void => sockets.close();
  sockets.close = (callback) => {
    runner.onDrain.delete(leave);
    for (const connection of connections) connection.leave();
    close(callback);
  };
  sockets.once("close", stopRouting);
  runner.onDrain.add(leave);
  return sockets;
}
