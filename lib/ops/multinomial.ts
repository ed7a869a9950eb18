import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { checkKey, random } from '../ir/primitives.js';
import { formatShape } from '../ir/shape.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { minus } from '../ir/size.js';
import { checkFloat, composite, opaque } from './composite.js';
import { runningSum } from './cumulative.js';
import { searchRows } from './search.js';
import { sortedPositions } from './sorting.js';

/** The row sums of a float64 matrix, which it checks. Sizes: how many in each row must be above zero. */
export const probabilityTotals = opaque('probabilityTotals', ([{ shape, dtype }]) => ({ shape: [shape[0], 1], dtype }));

/** Above 0 and below 1, with 48 bits. The 24 of one draw are too coarse for the tail of a large vocabulary. */
function fineDraws(key: Node, shape: Shape): Node {
  const draws = makeNode(random, [key], { normal: false }, [2, ...shape]);
  const [coarse, fine] = [0, 1].map((at) => build.cast(build.reshape(build.slice(draws, 0, at, 1), shape), 'float64'));
  return build.add(coarse, build.mul(build.add(fine, 2 ** -25), 2 ** -24));
}

/** Operands: a vector or a matrix of probabilities, the draw's key. Sizes: how many to draw for each row. */
export const multinomial = composite<{ replacement: boolean }>(
  'multinomial',
  ([{ shape }], _, [count]) => ({ shape: shape.with(-1, count), dtype: 'int64' }),
  ([probabilities, key], { attrs: { replacement }, sizes: [count], shape }) => {
    const weights = build.asMatrix(build.cast(probabilities, 'float64'));
    const shares = build.div(weights, makeNode(probabilityTotals, [weights], undefined, [replacement ? 1 : count]));
    if (replacement) {
      // A draw picks the first category whose running total is above that share of the whole.
      const [totals, last] = [runningSum(shares, 1), minus(weights.shape[1], 1)];
      const targets = build.mul(fineDraws(key, [weights.shape[0], count]), build.slice(totals, 1, last, 1));
      const picked = makeNode(searchRows, [totals, targets], { right: true });
      return build.reshape(build.minimum(picked, build.count(last, 'int64')), shape);
    }
    // Each category waits an exponential time with its share as the rate, and they are drawn as they arrive.
    const speeds = build.div(shares, build.neg(build.log(fineDraws(key, weights.shape))));
    return build.reshape(makeNode(sortedPositions, [speeds], { descending: true }, [count]), shape);
  },
);

export function checkDraws(probabilities: TensorType<number>, count: number, replacement: boolean): void {
  const op = 'multinomial';
  const { shape } = probabilities;
  checkFloat(op, probabilities);
  if (shape.length !== 1 && shape.length !== 2)
    throw new RangeError(`${op}: the probabilities are ${formatShape(shape)}, not a vector or a matrix`);
  const categories = shape[shape.length - 1];
  if (count < 1 || (replacement ? 1 : count) > categories) {
    throw new RangeError(
      `${op}: cannot draw ${count} of ${categories} categories with${replacement ? '' : 'out'} replacement`,
    );
  }
}

storable(multinomial, {
  operands: 'tt',
  attrs: { replacement: is.flag },
  sizes: [is.positive],
  check([probabilities, key], { replacement }, [count], op) {
    checkKey(op, key);
    checkDraws(probabilities, count, replacement);
  },
});
