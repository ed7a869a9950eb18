import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import { checkAccumulates } from '../ir/primitives.js';
import { is, storable } from '../ir/signature.js';
import { widened } from '../support/dtype.js';
import { composite, opaque, sameAsInput } from './composite.js';

/** In float32, float64 or int64. */
export const runningSum = opaque<{ dim: number }>('runningSum', sameAsInput);

export const cumsum = composite<{ dim: number }>('cumsum', sameAsInput, ([input], { attrs, dtype }) =>
  build.cast(makeNode(runningSum, [build.cast(input, widened(dtype))], attrs), dtype),
);

storable(cumsum, { operands: 't', attrs: { dim: is.dim }, check: ([input], _, __, op) => checkAccumulates(op, input) });
