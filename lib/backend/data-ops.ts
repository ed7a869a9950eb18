import type { PrebuiltOp } from './prebuilt-op.js';

export const dataOps: readonly PrebuiltOp[] = [];
