import * as build from '../ir/build.js';
import { is, sizeRule, storable } from '../ir/signature.js';
import { isDType, isFloat } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import { composite } from './composite.js';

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
storable(arange, { operands: 'nn', attrs: { dtype: (dtype) => isDType(dtype) && dtype !== 'bool' }, sizes: [is.size] });
