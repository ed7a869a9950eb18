import * as build from '../ir/build.js';
import type { Node } from '../ir/node.js';
import { checkIndexable, checkIndexType } from '../ir/primitives.js';
import { formatShape, tryBroadcast } from '../ir/shape.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { is, storable } from '../ir/signature.js';
import { product } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import type { IndexingOp } from '../support/fault.js';
import { composite } from './composite.js';

/** A vector that lies along `dim` of a shape, repeated along the others. */
export function alongDim(vector: Node, dim: number, shape: Shape): Node {
  const spaced = shape.map((size, other) => (other === dim ? size : 1));
  return build.expand(build.reshape(vector, spaced), shape);
}

export function selectAlong(source: Node, dim: number, index: Node, origin: IndexingOp): Node {
  return build.gather(source, dim, alongDim(index, dim, source.shape.with(dim, product(index.shape))), origin);
}

/** The indices in int64, counted from the start. A bad one is reported, and becomes 0. */
export function checkedPositions(index: Node, limit: Size, origin: IndexingOp): Node {
  return build.reshape(selectAlong(build.iota(limit), 0, index, origin), index.shape);
}

export const indexSelect = composite<{ dim: number }>(
  'indexSelect',
  ([{ shape, dtype }, index], { dim }) => {
    checkIndexType('indexSelect', index);
    if (index.shape.length > 1)
      throw new RangeError(`indexSelect: the index is ${formatShape(index.shape)}, not a vector`);
    return { shape: shape.with(dim, product(index.shape)), dtype };
  },
  ([source, index], { attrs }) => selectAlong(source, attrs.dim, index, 'indexSelect'),
);

/** A gather whose operands broadcast along the other dimensions. */
export const takeAlongDim = composite<{ dim: number }>(
  'takeAlongDim',
  ([{ shape, dtype }, index], { dim }, _, op) => {
    checkIndexType(op, index);
    const result = index.shape.length === shape.length ? tryBroadcast(shape.with(dim, 1), index.shape) : undefined;
    if (result === undefined)
      throw new RangeError(
        `${op}: indices of ${formatShape(index.shape)} do not fit an input of ${formatShape(shape)}`,
      );
    return { shape: result, dtype };
  },
  ([source, index], { attrs: { dim }, shape }) =>
    build.gather(
      build.expand(source, shape.with(dim, source.shape[dim])),
      dim,
      build.expand(index, shape),
      'takeAlongDim',
    ),
);

export const embedding = composite(
  'embedding',
  ([index, { shape, dtype }]) => {
    checkIndexType('embedding', index);
    if (shape.length !== 2) throw new RangeError(`embedding: the weight is ${formatShape(shape)}, not a matrix`);
    return { shape: [...index.shape, shape[1]], dtype };
  },
  ([index, weight], { shape }) => build.reshape(selectAlong(weight, 0, index, 'embedding'), shape),
);

export function checkClasses({ dtype }: TensorType): void {
  if (dtype !== 'int64') throw new TypeError(`oneHot: classes must be int64, not ${dtype}`);
}

/** Sizes: the number of classes. */
export const oneHot = composite(
  'oneHot',
  ([{ shape }], _, [classes]) => ({ shape: [...shape, classes], dtype: 'int64' }),
  ([input], { sizes: [classes] }) => {
    const checked = build.reshape(checkedPositions(input, classes, 'oneHot'), [...input.shape, 1]);
    return build.cast(build.eq(checked, build.iota(classes)), 'int64');
  },
);

/** True on the main diagonal. */
export function identityMask(rows: Size, columns: Size): Node {
  return build.eq(build.iota(columns), build.reshape(build.iota(rows), [rows, 1]));
}

/** True on and below a diagonal, counted from the main one towards the upper right. */
export function lowerTriangle(rows: Size, columns: Size, diagonal: Node): Node {
  return build.le(build.iota(columns), build.add(build.reshape(build.iota(rows), [rows, 1]), diagonal));
}

/** Operands: the input, the diagonal. */
export const triangle = composite<{ upper: boolean }>(
  'triangle',
  ([input], { upper }) => {
    if (input.shape.length < 2)
      throw new RangeError(`${upper ? 'triu' : 'tril'}: ${formatShape(input.shape)} is no matrix`);
    return input;
  },
  ([input, offset], { attrs }) => {
    const [rows, columns] = input.shape.slice(-2);
    const diagonal = build.cast(offset, 'int64');
    if (!attrs.upper) return build.where(lowerTriangle(rows, columns, diagonal), input, 0);
    return build.where(lowerTriangle(rows, columns, build.sub(diagonal, 1)), build.scalar(0, input.dtype), input);
  },
);

storable([indexSelect, takeAlongDim], {
  operands: 'tt',
  attrs: { dim: is.dim },
  check: ([{ shape }, index], { dim }, _, op) => checkIndexable(op, index.shape, shape[dim]),
});
storable(embedding, {
  operands: 'tt',
  check: ([index, { shape }], _, __, op) => checkIndexable(op, index.shape, shape[0]),
});
storable(oneHot, {
  operands: 't',
  sizes: [is.positive],
  check: ([input]) => checkClasses(input),
});
storable(triangle, { operands: 'tn', attrs: { upper: is.flag } });
