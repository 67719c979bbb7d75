/**
 * Background runs on BullMQ, with PostgreSQL or Redis behind it.
 * @module
 */

export type { JobQueue } from "../../core/api/job_record.ts";
export { type BullQueue, bullQueue, type BullQueueOptions } from "./queue.ts";
export { type QueueWorker, startWorker, type WorkerOptions } from "./worker.ts";
