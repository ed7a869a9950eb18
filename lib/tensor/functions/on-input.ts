// The functions that are methods of their first operand too, but for the few that methods.ts leaves out.
export * from './bags.js';
export * from './binary.js';
export * from './fourier.js';
export * from './indexing.js';
export * from './layers.js';
export * from './masks.js';
export * from './multinomial.js';
export * from './quantized.js';
export * from './rearrange.js';
export * from './reduce.js';
export * from './scatter.js';
export * from './shape.js';
export * from './sorting.js';
export * from './spatial.js';
export * from './split.js';
export * from './unary.js';
export * from './update.js';
