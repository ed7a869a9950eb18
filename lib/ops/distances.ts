import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { formatShape, tryBroadcast } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { product } from '../ir/size.js';
import { assumeEqual, assumeLess } from '../ir/symbols.js';
import { widened } from '../support/dtype.js';
import { checkFloat, composite } from './composite.js';

/** The powers that have a formula of their own, and any other. */
const norms = ['count', 'taxicab', 'euclidean', 'largest', 'other'] as const;

type Norm = (typeof norms)[number];

export function normOf(power: number): Norm {
  return power === Infinity ? 'largest' : power === 0 || power === 1 || power === 2 ? norms[power] : 'other';
}

function termOf(gap: Node, norm: Norm, power: Node): Node {
  if (norm === 'count') return build.cast(build.ne(gap, 0), gap.dtype);
  if (norm === 'euclidean') return build.mul(gap, gap);
  return norm === 'other' ? build.pow(build.abs(gap), build.cast(power, gap.dtype)) : build.abs(gap);
}

/** Distances with no root taken. Operands: [batch, rows, features], [batch, columns, features], the power. */
export const poweredDistances = composite<{ norm: Norm }>(
  'cdist.powered',
  ([{ shape, dtype }, right]) => ({ shape: shape.with(2, right.shape[1]), dtype }),
  ([left, right, power], { attrs: { norm } }) => {
    const gap = build.sub(
      build.reshape(left, left.shape.toSpliced(2, 0, 1)),
      build.reshape(right, right.shape.toSpliced(1, 0, 1)),
    );
    return build.reduce(norm === 'largest' ? 'max' : 'sum', termOf(gap, norm, power), [3], false);
  },
);

/** From these sizes on a matmul is several times faster. It cancels where points are close, so it is kept for them. */
const [productRows, productFeatures] = [26, 16];

function squaresByProduct(left: Node, right: Node): Node {
  const [a, b] = [left, right].map((rows) => build.reduce('sum', build.mul(rows, rows), [2]));
  const products = build.mul(build.matmul(left, build.transpose(right)), 2);
  return build.maximum(build.sub(build.add(a, build.transpose(b)), products), 0);
}

/** Operands: two batches of row vectors, the power. */
export const cdist = composite<{ norm: Norm }>(
  'cdist',
  ([{ shape: a, dtype }, other], _, __, op) => {
    const b = other.shape;
    checkFloat(op, other);
    if (other.dtype !== dtype) throw new TypeError(`${op}: operands are ${dtype} and ${other.dtype}`);
    const batch = tryBroadcast(a.slice(0, -2), b.slice(0, -2));
    if (batch === undefined || a.length < 2 || b.length < 2 || !assumeEqual(a[a.length - 1], b[b.length - 1]))
      throw new RangeError(`${op}: cannot compare the rows of ${formatShape(a)} and ${formatShape(b)}`);
    return { shape: [...batch, a[a.length - 2], b[b.length - 2]], dtype };
  },
  ([a, b, power], { attrs: { norm }, shape, dtype }) => {
    const batch = shape.slice(0, -2);
    const [left, right] = [a, b].map((operand) => {
      const matrix = operand.shape.slice(-2);
      return build.reshape(build.expand(build.cast(operand, widened(dtype)), [...batch, ...matrix]), [
        product(batch),
        ...matrix,
      ]);
    });
    if (!assumeLess(0, left.shape[2])) return build.copy(build.filled(0, dtype, shape));
    const isLarge = (rows: Node): boolean =>
      !assumeLess(rows.shape[2], productFeatures) && !assumeLess(rows.shape[1], productRows);
    const byProduct = norm === 'euclidean' && isLarge(right) && isLarge(left);
    const powered = build.reshape(
      byProduct ? squaresByProduct(left, right) : makeNode(poweredDistances, [left, right, power], { norm }),
      shape,
    );
    if (norm === 'euclidean') return build.cast(build.sqrt(powered), dtype);
    const root = norm === 'other' ? build.pow(powered, build.cast(build.div(1, power), powered.dtype)) : powered;
    return build.cast(root, dtype);
  },
);

storable(cdist, { operands: 'ttn', attrs: { norm: is.oneOf(norms) } });
