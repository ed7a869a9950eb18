export { ModuleList, Sequential } from './containers.js';
export type { Layer } from './containers.js';
export { Dropout } from './dropout.js';
export { Embedding } from './embedding.js';
export { Linear } from './linear.js';
export { Module } from './module.js';
export { LayerNorm, RMSNorm } from './norms.js';
export type { LoadStateOptions, LoadStateResult } from './state.js';
