/**
 * One worker. It runs what any replica has queued, and listens on no port.
 * @module
 */

import { startWorker } from "@cognikit/core/queue";
import { drainOnSignal, shared } from "./app.ts";

drainOnSignal();
await startWorker({ ...shared, concurrency: 50 });
console.log("Taking jobs");
