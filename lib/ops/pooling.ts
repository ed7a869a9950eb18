import * as build from '../ir/build.js';
import { ceilDiv, floorDiv, minOf } from '../ir/derived.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import { formatShape, hintsOf } from '../ir/shape.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { is, sizeRule } from '../ir/signature.js';
import type { OpCall } from '../ir/signature.js';
import { plus } from '../ir/size.js';
import { range } from '../support/collections.js';
import { isFloat, widened } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import { inStoredOrder } from './channels.js';
import { checkFloat, composite, floatComposite, opaque } from './composite.js';
import { meanAlong } from './reductions.js';
import { checkHasPixels, checkIsImage, checkLengths, reachOf, slidLengths, windowAttrs } from './window.js';
import type { Window } from './window.js';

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

export const poolRule = sizeRule<PoolAttrs & { readonly ceilMode: boolean }>(
  'pool2d',
  {
    operands: 't',
    attrs: { ...windowAttrs, kind: is.oneOf(poolKinds.filter((kind) => kind !== 'adaptive')), ceilMode: is.flag },
    check([input], { kind, dilation }, _, op) {
      checkIsImage(op, input);
      if (kind !== 'max' && dilation.some((gap) => gap !== 1))
        throw new RangeError(`${op}: an average has no dilation`);
    },
  },
  (operands, inputs, { kind, taps, stride, padding, dilation, ceilMode }, _, op) => {
    const { shape, dtype } = inputs[0];
    const attrs = { kind, taps, stride, padding, dilation };
    if (padding.some((amount, axis) => 2 * amount > taps[axis]))
      throw new RangeError(
        `${op}: a padding of ${formatShape(padding)} is over half of the kernel, ${formatShape(taps)}`,
      );
    if (dtype === 'bool') throw new TypeError(`${op}: does not take bool tensors`);
    checkHasPixels(op, hintsOf(shape));
    const sizes = stride.map((step, axis) => {
      const end = plus(shape[2 + axis], padding[axis]);
      const room = plus(end, padding[axis] - reachOf(attrs, axis));
      // No window starts in the padding after the input.
      return ceilMode ? minOf(plus(ceilDiv(room, step), 1), ceilDiv(end, step)) : plus(floorDiv(room, step), 1);
    });
    checkLengths(op, hintsOf(shape), hintsOf(sizes));
    return { op: pool2d, operands, attrs, sizes };
  },
);

/** The adaptive average pool, over all axes after the channels. */
export function averageAreas<T>(
  op: string,
  operands: OpCall<T>['operands'],
  input: TensorType,
  lengths: Shape,
): OpCall<T> {
  checkFloat(op, input);
  if (lengths.every((length) => length === 1)) return { op: globalAvgPool, operands, attrs: undefined, sizes: [] };
  const shape = hintsOf(input.shape);
  if (shape.includes(0, 2)) throw new RangeError(`${op}: an input of ${formatShape(shape)} has no pixels`);
  checkLengths(op, shape, hintsOf(lengths), 0);
  return { op: adaptiveAvgPool, operands, attrs: undefined, sizes: lengths };
}

/** Arguments: the height and the width, with -1 for one that stays. */
export const adaptivePoolRule = sizeRule(
  'adaptiveAvgPool2d',
  { operands: 't', sizes: [is.between(-1), is.between(-1)], check: ([input], _, __, op) => checkIsImage(op, input) },
  (operands, [input], _, asked, op) =>
    averageAreas(
      op,
      operands,
      input,
      asked.map((length, axis) => (length === -1 ? input.shape[2 + axis] : length)),
    ),
);
