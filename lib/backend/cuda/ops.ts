import type { Op } from '../../ir/node.js';
import { updateOps } from '../update-ops.js';
import { attentionOps } from './attention.js';
import { blasOp } from './blas.js';
import { convolutionOps } from './convolution.js';
import { dataOps } from './data-ops.js';
import type { CudaOp } from './planner.js';
import { spatialOps } from './spatial-ops.js';

const lists: readonly (readonly CudaOp[])[] = [attentionOps, [blasOp], convolutionOps, updateOps, dataOps, spatialOps];

export const cudaOps: ReadonlyMap<Op, CudaOp> = new Map(lists.flat().map((entry) => [entry.op, entry]));
