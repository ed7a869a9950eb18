import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import type { Shape } from '../ir/shape.js';
import { range } from '../support/collections.js';
import { isFloat, widened } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import { inStoredOrder } from './channels.js';
import { composite, floatComposite, opaque } from './composite.js';
import { meanAlong } from './reductions.js';
import { slidLengths } from './window.js';
import type { Window } from './window.js';

/** In the order of `Pooling` in native/prebuilt/pooling.cc. */
export const poolKinds = ['max', 'average', 'averageWithPadding', 'adaptive'] as const;

export interface PoolAttrs extends Window {
  readonly kind: (typeof poolKinds)[number];
}

/** Pools `dim` and the next of a float32, float64 or int64 tensor. Sizes: their lengths in the result. */
export const pool = opaque<PoolAttrs & { readonly dim: number }>('pool', ([{ shape, dtype }], { dim }, sizes) => ({
  shape: shape.toSpliced(dim, 2, ...sizes),
  dtype,
}));

/** What the maximum of a window that lies wholly in the padding is. */
const lowest: Partial<Record<DType, number>> = { int32: -(2 ** 31), int8: -128, uint8: 0 };

/** Sizes: the result's height and width. */
export const pool2d = composite<PoolAttrs>(
  'pool2d',
  ([{ shape, dtype }], attrs, sizes) => ({
    shape: [...shape.slice(0, 2), ...slidLengths(attrs, shape.slice(2), sizes)],
    dtype,
  }),
  ([input], { attrs, shape, dtype }) =>
    inStoredOrder(input, (stored, dim) => {
      const wide = build.cast(stored, isFloat(dtype) ? widened(dtype) : 'int64');
      const pooled = makeNode(pool, [wide], { ...attrs, dim }, shape.slice(2));
      const floor = lowest[dtype];
      return build.cast(floor === undefined ? pooled : build.maximum(pooled, floor), dtype);
    }),
);

const adaptive: PoolAttrs = { kind: 'adaptive', taps: [1, 1], stride: [1, 1], padding: [0, 0], dilation: [1, 1] };

/** Two axes at a time. An odd one is paired with an axis of one element. */
function adapt(input: Node, dim: number, lengths: Shape): Node {
  if (lengths.length === 0) return input;
  if (lengths.length > 1) {
    return adapt(makeNode(pool, [input], { ...adaptive, dim }, lengths.slice(0, 2)), dim + 2, lengths.slice(2));
  }
  const paired = build.reshape(input, input.shape.toSpliced(dim, 0, 1));
  return build.reshape(adapt(paired, dim, [1, ...lengths]), input.shape.with(dim, lengths[0]));
}

/** Sizes: the length of each axis after the channels. */
export const adaptiveAvgPool = composite(
  'adaptiveAvgPool',
  ([{ shape, dtype }], _, sizes) => ({ shape: [...shape.slice(0, 2), ...sizes], dtype }),
  ([input], { sizes, dtype }) =>
    inStoredOrder(input, (stored, dim) => build.cast(adapt(build.cast(stored, widened(dtype)), dim, sizes), dtype)),
);

/** The adaptive pool to one pixel. As a reduction it is accurate for any size, and fuses with its neighbours. */
export const globalAvgPool = floatComposite(
  'globalAvgPool',
  ([{ shape, dtype }]) => ({ shape: shape.map((size, dim) => (dim < 2 ? size : 1)), dtype }),
  ([input]) => inStoredOrder(input, (stored, dim) => meanAlong(stored, range(input.shape.length - 2, dim))),
);
