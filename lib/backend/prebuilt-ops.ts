import type { Op } from '../ir/node.js';
import { dataOps } from './data-ops.js';
import { packedAttentionOp } from './packed-attention.js';
import type { PrebuiltOp } from './prebuilt-op.js';
import { spatialOps } from './spatial-ops.js';
import { updateOps } from './update-ops.js';

export const prebuiltOps: ReadonlyMap<Op, PrebuiltOp> = new Map(
  [...dataOps, ...spatialOps, ...updateOps, packedAttentionOp].map((entry) => [entry.op, entry]),
);
