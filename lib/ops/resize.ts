import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import type { Node } from '../ir/node.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { minus } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { widened } from '../support/dtype.js';
import { inStoredOrder } from './channels.js';
import { composite, opaque } from './composite.js';
import { takeAlong } from './padding.js';

/** How many times an antialiased axis may shrink, which keeps its filter within native/prebuilt/resize.cc's limit. */
export const maxShrink = 16_000;

export interface FilterAttrs {
  readonly cubic: boolean;
  readonly alignCorners: boolean;
  readonly antialias: boolean;
}

/** Along `dim` of a float32, float64 or uint8 tensor. Operands: it, the scale factor or 0. Sizes: the new length. */
export const resize = opaque<FilterAttrs & { readonly dim: number }>(
  'resize',
  ([{ shape, dtype }], { dim }, [length]) => ({ shape: shape.with(dim, length), dtype }),
);

function resizedType([{ shape, dtype }]: readonly TensorType[], _: unknown, sizes: Shape): TensorType {
  return { shape: [...shape.slice(0, 2), ...sizes], dtype };
}

/**
 * The last axis first, as in PyTorch, where the order shows in how bytes round. Operands: the input, then each axis's
 * scale factor or 0. Sizes: each axis's length.
 */
export const filteredResize = composite<FilterAttrs>(
  'interpolate.filtered',
  resizedType,
  ([input, ...factors], { attrs, sizes, dtype }) =>
    inStoredOrder(input, (stored, first) => {
      const resized = sizes.reduceRight(
        (source, length, axis) =>
          typeof length === 'number' && length === source.shape[first + axis] && isUnscaled(factors[axis])
            ? source
            : makeNode(resize, [source, factors[axis]], { ...attrs, dim: first + axis }, [length]),
        build.cast(stored, widened(dtype)),
      );
      return build.cast(resized, dtype);
    }),
);

function isUnscaled(factor: Node): boolean {
  return factor.kind === 'scalar' && factor.attrs.value === 0;
}

/** PyTorch finds them in float32, whose rounding decides the ties. */
function nearestPositions(length: Size, outputs: Size, factor: Node, exact: boolean): Node {
  const ratio = build.div(build.count(length, 'float32'), build.count(outputs, 'float32'));
  const step = build.where(build.lt(0, factor), build.cast(build.div(1, factor), 'float32'), ratio);
  const indices = build.cast(build.iota(outputs), 'float32');
  const positions = build.cast(build.mul(exact ? build.add(indices, 0.5) : indices, step), 'int64');
  const last = build.count(minus(length, 1), 'int64');
  return build.where(build.lt(last, positions), last, positions);
}

/** Takes what `filteredResize` does. As gathers, it fuses with the sum or the cat that usually follows. */
export const nearestResize = composite<{ exact: boolean }>(
  'interpolate.nearest',
  resizedType,
  ([input, ...factors], { attrs, sizes }) =>
    inStoredOrder(input, (stored, first) =>
      sizes.reduceRight((source, outputs, axis) => {
        const dim = first + axis;
        return takeAlong(source, dim, nearestPositions(source.shape[dim], outputs, factors[axis], attrs.exact));
      }, stored),
    ),
);
