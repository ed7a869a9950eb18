import * as build from '../ir/build.js';
import type { Node } from '../ir/node.js';
import { pointwise } from '../ir/pointwise.js';
import { reductions } from '../ir/primitives.js';
import { product } from '../ir/size.js';
import { bytesPerElement } from '../support/dtype.js';
import { rule } from './pass.js';

const isSmall = ({ op, dtype }: Node): boolean => op === pointwise.popcount || bytesPerElement[dtype] === 1;

/** Of so many terms below 256. */
const maxTerms = 2 ** 23;

/** Integers add up in int64, which takes two registers for each vector. A short sum of small ones is the same in int32. */
export const narrowSums = rule('narrow-sums', (node) => {
  if (node.kind !== 'reduce' || node.op !== reductions.sum || node.dtype !== 'int64') return undefined;
  const [wide] = node.inputs;
  const { dims, keepdim } = node.attrs;
  const terms = wide.kind === 'cast' ? wide.inputs[0] : wide;
  const count = product(dims.map((dim) => terms.shape[dim]));
  if (terms === wide || !isSmall(terms) || typeof count !== 'number' || count > maxTerms) return undefined;
  return build.cast(build.reduce('sum', build.cast(terms, 'int32'), dims, keepdim), 'int64');
});
