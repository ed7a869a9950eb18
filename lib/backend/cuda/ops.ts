import type { Op } from '../../ir/node.js';
import { updateOps } from '../update-ops.js';
import type { CudaOp } from './planner.js';

const lists: readonly (readonly CudaOp[])[] = [updateOps];

export const cudaOps: ReadonlyMap<Op, CudaOp> = new Map(lists.flat().map((entry) => [entry.op, entry]));
