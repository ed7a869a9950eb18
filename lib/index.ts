export * from './tensor/index.js';
export * as nn from './nn/index.js';
export * from './io/index.js';
export * from './capture/index.js';
export * from './explain/index.js';
export * from './export/index.js';
export * from './serving/index.js';
export * from './observe/index.js';
