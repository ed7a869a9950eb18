import * as build from '../ir/build.js';
import type { Node, Op, ReduceAttrs } from '../ir/node.js';
import { checkNotEmpty, reduceAttrs, reducedShape } from '../ir/primitives.js';
import type { TensorType } from '../ir/shape.js';
import { storable } from '../ir/signature.js';
import { product } from '../ir/size.js';
import { assumeLess } from '../ir/symbols.js';
import { composite, floatComposite } from './composite.js';

function reduced([{ shape, dtype }]: readonly TensorType[], attrs: ReduceAttrs): TensorType {
  return { shape: reducedShape(shape, attrs), dtype };
}

function countAlong(input: Node, dims: readonly number[]): Node {
  return build.count(product(dims.map((dim) => input.shape[dim])), input.dtype);
}

/** Keeps the dimensions. */
export function meanAlong(input: Node, dims: readonly number[]): Node {
  return build.div(build.reduce('sum', input, dims), countAlong(input, dims));
}

export const mean = floatComposite<ReduceAttrs>('mean', reduced, ([input], { attrs, shape }) =>
  build.reshape(meanAlong(input, attrs.dims), shape),
);

// Two passes: the mean of squares less the square of the mean cancels badly when the mean is large.
function varianceOf(input: Node, correction: Node, dims: readonly number[]): Node {
  const deviation = build.sub(input, meanAlong(input, dims));
  const freedom = build.maximum(build.sub(countAlong(input, dims), correction), 0);
  return build.div(build.reduce('sum', build.mul(deviation, deviation), dims), freedom);
}

export const variance = floatComposite<ReduceAttrs>('var', reduced, ([input, correction], { attrs, shape }) =>
  build.reshape(varianceOf(input, correction, attrs.dims), shape),
);

export const std = floatComposite<ReduceAttrs>('std', reduced, ([input, correction], { attrs, shape }) =>
  build.reshape(build.sqrt(varianceOf(input, correction, attrs.dims)), shape),
);

export const logsumexp = floatComposite<ReduceAttrs>('logsumexp', reduced, ([input], { attrs, shape }) => {
  const peak = build.reduce('max', input, attrs.dims);
  const shift = build.where(build.ne(build.abs(peak), Infinity), peak, 0);
  const total = build.reduce('sum', build.exp(build.sub(input, shift)), attrs.dims);
  return build.reshape(build.add(build.log(total), shift), shape);
});

/** The first position of the extreme, or of a NaN. Over several dimensions, which are then adjacent, it is flat. */
function positionOf(name: string, extreme: 'max' | 'min'): Op<ReduceAttrs> {
  return composite<ReduceAttrs>(
    name,
    ([input], attrs) => ({ shape: reducedShape(input.shape, attrs), dtype: 'int64' }),
    ([input], { attrs: { dims }, shape }) => {
      const along = input.shape.map((size, dim) => (dims.includes(dim) ? size : 1));
      const length = product(along);
      const narrow = assumeLess(length, 2 ** 31 - 1);
      const positions = build.reshape(build.cast(build.iota(length), narrow ? 'int32' : 'int64'), along);
      const found = build.or(build.eq(input, build.reduce(extreme, input, dims)), build.ne(input, input));
      const first = build.reduce('min', build.where(found, positions, narrow ? 2 ** 31 - 1 : 2 ** 53), dims);
      return build.reshape(build.cast(first, 'int64'), shape);
    },
  );
}

export const argmax = positionOf('argmax', 'max');
export const argmin = positionOf('argmin', 'min');

// In int32, where the identities give the right answers for no elements.
export const any = composite<ReduceAttrs>('any', reduced, ([input], { attrs }) =>
  build.lt(0, build.reduce('max', build.cast(input, 'int32'), attrs.dims, attrs.keepdim)),
);

export const all = composite<ReduceAttrs>('all', reduced, ([input], { attrs }) =>
  build.lt(0, build.reduce('min', build.cast(input, 'int32'), attrs.dims, attrs.keepdim)),
);

storable([mean, logsumexp], { operands: 't', attrs: reduceAttrs });
storable([variance, std], { operands: 'tn', attrs: reduceAttrs });
storable([argmax, argmin], {
  operands: 't',
  attrs: reduceAttrs,
  check([{ shape }], { dims }, _, op) {
    if (dims.length !== 1 && dims.length !== shape.length)
      throw new RangeError(`${op}: takes one dimension, or all of them`);
    checkNotEmpty(op, shape, dims);
  },
});
storable([any, all], {
  operands: 't',
  attrs: reduceAttrs,
  check([{ dtype }], _, __, op) {
    if (dtype !== 'bool') throw new TypeError(`${op}: takes bool tensors, not ${dtype}`);
  },
});
