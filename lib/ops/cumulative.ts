import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node, Op } from '../ir/node.js';
import { checkAccumulates } from '../ir/primitives.js';
import { is, storable } from '../ir/signature.js';
import { isFloat, widened } from '../support/dtype.js';
import type { Combination } from './combinations.js';
import { checkFloat, composite, opaque, sameAsInput } from './composite.js';
import { alongDim } from './indexing.js';

interface RunningAttrs {
  readonly dim: number;
  readonly combination: Exclude<Combination, 'replace'>;
}

/** In float32, float64 or int64. */
export const runningTotals = opaque<RunningAttrs>('runningTotals', sameAsInput);

function running(input: Node, dim: number, combination: RunningAttrs['combination']): Node {
  const wide = build.cast(input, isFloat(input.dtype) ? widened(input.dtype) : 'int64');
  return makeNode(runningTotals, [wide], { dim, combination });
}

/** Narrow dtypes come out wide. */
export function runningSum(input: Node, dim: number): Node {
  return running(input, dim, 'sum');
}

function cumulative(name: string, combination: RunningAttrs['combination']): Op<{ dim: number }> {
  return composite(name, sameAsInput, ([input], { attrs, dtype }) =>
    build.cast(running(input, attrs.dim, combination), dtype),
  );
}

export const cumsum = cumulative('cumsum', 'sum');
export const cumprod = cumulative('cumprod', 'prod');
export const logcumsumexp = cumulative('logcumsumexp', 'logsumexp');

/** Gives the indices: of the latest element that equals the extreme so far, or is NaN. */
function runningExtreme(name: string, extreme: 'max' | 'min'): Op<{ dim: number }> {
  return composite(
    name,
    ([{ shape }]) => ({ shape, dtype: 'int64' }),
    ([input], { attrs: { dim }, shape }) => {
      const extremes = running(input, dim, extreme);
      const leads = build.or(build.eq(build.cast(input, extremes.dtype), extremes), build.ne(input, input));
      return running(build.where(leads, alongDim(build.iota(shape[dim]), dim, shape), 0), dim, 'max');
    },
  );
}

export const cummax = runningExtreme('cummax', 'max');
export const cummin = runningExtreme('cummin', 'min');

const along = { operands: 't', attrs: { dim: is.dim } };

storable([cumsum, cumprod], { ...along, check: ([input], _, __, op) => checkAccumulates(op, input) });
storable(logcumsumexp, { ...along, check: ([input], _, __, op) => checkFloat(op, input) });
storable([cummax, cummin], along);
