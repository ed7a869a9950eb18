import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import { pointwise } from '../ir/pointwise.js';
import { checkKey, random } from '../ir/primitives.js';
import { is, sizeRule, storable } from '../ir/signature.js';
import { minus, product } from '../ir/size.js';
import { range } from '../support/collections.js';
import { isDType, isFloat } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import { composite } from './composite.js';
import { identityMask } from './indexing.js';

interface Typed {
  readonly dtype: DType;
}

/** Sizes: the shape. */
export const full = composite<Typed>(
  'full',
  (_, { dtype }, shape) => ({ shape, dtype }),
  ([value], { dtype, shape }) => build.copy(build.expand(build.cast(value, dtype), shape)),
);

/** Operands: start, step. Sizes: the length. */
export const arange = composite<Typed>(
  'arange',
  (_, { dtype }, shape) => ({ shape, dtype }),
  ([start, step], { dtype, shape }) => {
    const exact = isFloat(dtype) ? 'float64' : 'int64';
    const steps = build.mul(build.cast(build.iota(shape[0]), exact), build.cast(step, exact));
    return build.cast(build.add(steps, build.cast(start, exact)), dtype);
  },
);

/** Operands: start, end. Sizes: the length. Each half counts from its own end, so both ends are exact. */
export const linspace = composite<Typed>(
  'linspace',
  (_, { dtype }, shape) => ({ shape, dtype }),
  (bounds, { dtype, shape }) => {
    const [start, end] = bounds.map((bound) => build.cast(bound, 'float64'));
    const [forward, last] = [build.cast(build.iota(shape[0]), 'float64'), build.count(minus(shape[0], 1), 'float64')];
    const [back, step] = [build.sub(last, forward), build.div(build.sub(end, start), build.maximum(last, 1))];
    const isEarly = build.or(build.lt(forward, back), build.eq(forward, 0));
    const values = build.where(
      isEarly,
      build.add(start, build.mul(step, forward)),
      build.sub(end, build.mul(step, back)),
    );
    return build.cast(values, dtype);
  },
);

/** Sizes: the rows, the columns. */
export const eye = composite<Typed>(
  'eye',
  (_, { dtype }, shape) => ({ shape, dtype }),
  (_, { dtype, shape }) => build.cast(identityMask(shape[0], shape[1]), dtype),
);

/** Operands: the draw's key, the lowest value, and the one past the highest. Sizes: the shape. */
export const randint = composite<Typed>(
  'randint',
  (_, { dtype }, shape) => ({ shape, dtype }),
  ([key, ...bounds], { dtype, shape }) => {
    const [low, high] = bounds.map((bound) => build.cast(bound, 'int64'));
    // Three draws give 21 bits each, so a remainder of the 63 is as good as even.
    const draws = makeNode(random, [key], { normal: false }, [3, product(shape)]);
    const bits = range(3)
      .map((at) => build.cast(build.mul(build.slice(draws, 0, at, 1), 2 ** 21), 'int64'))
      .reduce((upper, lower) => build.add(build.mul(upper, 2 ** 21), lower));
    const above = makeNode(pointwise.fmod, [bits, build.sub(high, low)], undefined);
    return build.reshape(build.cast(build.add(above, low), dtype), shape);
  },
);

/** Operands: the tensor whose shape it has, the value. */
export const fullLikeRule = sizeRule<Typed>(
  'fullLike',
  { operands: 'tn', attrs: { dtype: is.dtype } },
  ([, value], [{ shape }], attrs) => ({ op: full, operands: [value], attrs, sizes: shape }),
);

storable(full, {
  operands: '[tn]',
  attrs: { dtype: is.dtype },
  sizes: is.size,
  check([value], _, __, op) {
    if (value.shape.length > 0) throw new RangeError(`${op}: the value has dimensions`);
  },
});
storable([arange, linspace], {
  operands: 'nn',
  attrs: { dtype: (dtype) => isDType(dtype) && dtype !== 'bool' },
  sizes: [is.size],
});
storable(eye, { operands: '', attrs: { dtype: is.dtype }, sizes: [is.size, is.size] });
storable(randint, {
  operands: 'tnn',
  attrs: { dtype: is.dtype },
  sizes: is.size,
  check: ([key], _, __, op) => checkKey(op, key),
});
