export * from './spatial/convolution.js';
export * from './spatial/grid-sample.js';
export * from './spatial/interpolate.js';
export * from './spatial/norms.js';
export * from './spatial/pad.js';
export * from './spatial/pooling.js';
export type { PerAxis } from './spatial/axes.js';
