import type { PrebuiltOp } from './prebuilt-op.js';

export const updateOps: readonly PrebuiltOp[] = [];
