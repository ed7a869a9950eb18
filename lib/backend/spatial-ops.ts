import type { PrebuiltOp } from './prebuilt-op.js';

export const spatialOps: readonly PrebuiltOp[] = [];
