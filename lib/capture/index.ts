import '../tensor/index.js';

export type { KernelReport } from '../backend/backend.js';
export type { BackendNode, BackendNodes, BackendNumber } from './backend-nodes.js';
export { disable, graphBreak } from './breaks.js';
/** @internal */
export { reproduce } from './check/report.js';
export { compile } from './compile.js';
export type { Compiled } from './compile.js';
export type { CompileStats } from './context.js';
export type { BackendGraph, CustomBackend } from './custom-backend.js';
export { customOp } from './custom-op.js';
export type { CustomOp, TensorMeta } from './custom-op.js';
export { markDynamic } from './mark-dynamic.js';
export type { CompileOptions } from './options.js';
export { GraphBreakError } from './reasons.js';
export type { GraphBreak } from './reasons.js';
