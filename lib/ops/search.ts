import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { assumeSameShape, formatShape } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { minus, product } from '../ir/size.js';
import { assumeLess } from '../ir/symbols.js';
import { bytesPerElement, isFloat, widened } from '../support/dtype.js';
import { checkSameDType, composite, opaque } from './composite.js';
import { selectAlong } from './indexing.js';
import { argsort, checkSorted } from './sorting.js';

/** Operands: matrices in 32 or 64 bits, of sorted rows and of the values to look for in each. */
export const searchRows = opaque<{ right: boolean }>('searchRows', ([, { shape }]) => ({ shape, dtype: 'int64' }));

function search(sorted: Node, values: Node, right: boolean): Node {
  const wide = bytesPerElement[sorted.dtype] === 1 ? 'int32' : widened(sorted.dtype);
  const rows = sorted.shape.length === 1 ? build.reshape(values, [1, product(values.shape)]) : build.asMatrix(values);
  const operands = [build.asMatrix(sorted), rows].map((matrix) => build.cast(matrix, wide));
  return build.reshape(makeNode(searchRows, operands, { right }), values.shape);
}

/** Operands: a sorted vector, or a sorted row for each row of values, and the values. They have one dtype. */
export const searchsorted = composite<{ right: boolean }>(
  'searchsorted',
  ([{ shape: sorted }, { shape }], _, __, op) => {
    if (sorted.length === 0 || (sorted.length > 1 && !assumeSameShape(sorted.slice(0, -1), shape.slice(0, -1))))
      throw new RangeError(`${op}: cannot look for values of ${formatShape(shape)} in ${formatShape(sorted)}`);
    return { shape, dtype: 'int64' };
  },
  ([sorted, values], { attrs }) => search(sorted, values, attrs.right),
);

/** Operands: the elements, and a vector of their dtype to look for them in. */
export const isin = composite(
  'isin',
  ([{ shape }]) => ({ shape, dtype: 'bool' }),
  ([input, tests], { shape }) => {
    const [count] = tests.shape;
    if (!assumeLess(0, count)) return build.copy(build.filled(0, 'bool', shape));
    const sorted = build.gather(tests, 0, makeNode(argsort, [tests], { dim: 0, descending: false }), 'gather');
    // A NaN would mislead the search. As an infinity it still comes after the real ones.
    const keys = isFloat(sorted.dtype) ? build.where(build.eq(sorted, sorted), sorted, Infinity) : sorted;
    const found = build.minimum(search(keys, input, false), build.count(minus(count, 1), 'int64'));
    return build.eq(build.reshape(selectAlong(sorted, 0, found, 'gather'), shape), input);
  },
);

storable(searchsorted, {
  operands: 'tt',
  attrs: { right: is.flag },
  check: ([sorted, values], _, __, op) => checkSameDType(op, sorted, values),
});
storable(isin, {
  operands: 'tt',
  check([input, tests], _, __, op) {
    const { shape } = tests;
    checkSameDType(op, input, tests);
    if (shape.length !== 1) throw new RangeError(`${op}: the test elements are ${formatShape(shape)}, not a vector`);
    checkSorted(op, shape[0]);
  },
});
