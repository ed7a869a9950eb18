export { metrics } from './metrics.js';
export type { Metrics } from './metrics.js';
export { profile } from './profile.js';
export type { Profile, ProfiledKernel, TimedLaunch } from './profile-report.js';
