export { metrics } from './metrics.js';
export type { Metrics } from './metrics.js';
