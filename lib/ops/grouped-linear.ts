// A linear layer with a weight for each expert, and an expert for each row.
import * as build from '../ir/build.js';
import { makeNode } from '../ir/node.js';
import { checkIndexable, checkIndexType } from '../ir/primitives.js';
import { formatShape, formatType, hintsOf, tryBroadcast } from '../ir/shape.js';
import type { TensorType } from '../ir/shape.js';
import { storable } from '../ir/signature.js';
import { assumeEqual } from '../ir/symbols.js';
import { widened } from '../support/dtype.js';
import { checkFloat, composite } from './composite.js';
import { selectAlong } from './indexing.js';

const op = 'groupedLinear';

function groupedType([input, weight, experts]: readonly TensorType[]): TensorType {
  checkFloat(op, input);
  checkIndexType(op, experts);
  if (weight.dtype !== input.dtype && widened(weight.dtype) !== input.dtype)
    throw new TypeError(`${op}: cannot multiply ${formatType(input)} by ${formatType(weight)}`);
  const format = ({ shape }: TensorType): string => formatShape(hintsOf(shape));
  const depth = input.shape.at(-1);
  if (depth === undefined || weight.shape.length !== 3 || !assumeEqual(depth, weight.shape[2])) {
    throw new RangeError(
      `${op}: an input of ${format(input)} does not fit a weight of ${format(weight)}, which is [experts, outputs, inputs]`,
    );
  }
  const rows = tryBroadcast(input.shape.slice(0, -1), experts.shape);
  if (rows === undefined)
    throw new RangeError(`${op}: the rows of ${format(input)} do not broadcast with experts of ${format(experts)}`);
  return { shape: [...rows, weight.shape[1]], dtype: input.dtype };
}

/** The input is float32 or float64, and has a row for each of the experts. Generated loops fuse the whole definition. */
export const groupedProduct = composite(`${op}.core`, groupedType, ([input, weight, experts], { shape }) => {
  const rows = build.asMatrix(input);
  const weights = build.cast(selectAlong(weight, 0, experts, op), input.dtype);
  const products = build.mul(build.reshape(rows, [rows.shape[0], 1, rows.shape[1]]), weights);
  return build.reshape(build.reduce('sum', products, [2]), shape);
});

/** Operands: the input, the weight as [experts, outputs, inputs], the experts. */
export const groupedLinear = composite(op, groupedType, ([input, weight, experts], { shape, dtype }) => {
  const rows = build.expand(build.cast(input, widened(dtype)), shape.with(-1, weight.shape[2]));
  return build.cast(
    makeNode(groupedProduct, [rows, weight, build.expand(experts, shape.slice(0, -1))], undefined),
    dtype,
  );
});

storable(groupedLinear, {
  operands: 'ttt',
  check: ([, { shape }, experts]) => checkIndexable(op, experts.shape, shape[0]),
});
