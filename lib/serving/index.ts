export { batched } from './batched.js';
export type { Batched, BatchedOptions } from './batched.js';
export { QueueFullError } from './scheduler.js';
export type { QueueStats } from './scheduler.js';
