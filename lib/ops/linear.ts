import * as build from '../ir/build.js';
import type { Node } from '../ir/node.js';
import { expandsTo, formatShape, formatType, tryBroadcast, withSize } from '../ir/shape.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { storable } from '../ir/signature.js';
import { assumeEqual } from '../ir/symbols.js';
import { isFloat, isHalf, widened } from '../support/dtype.js';
import { composite } from './composite.js';

/** Matrices with the same batch dimensions. The result of 16-bit floats is float32. */
export function multiply(left: Node, right: Node): Node {
  if (isFloat(left.dtype)) return build.matmul(build.cast(left, widened(left.dtype)), right);
  const products = build.mul(
    build.reshape(left, [...left.shape, 1]),
    build.reshape(right, right.shape.toSpliced(-2, 0, 1)),
  );
  return build.reduce('sum', products, [left.shape.length - 1], false);
}

function checkOperandTypes(op: string, left: TensorType, right: TensorType, compatible: boolean): void {
  if (left.dtype === 'bool' || !compatible) {
    throw new TypeError(`${op}: cannot multiply ${formatType(left)} by ${formatType(right)}`);
  }
}

export function matmulShape(op: string, a: Shape, b: Shape): Shape {
  const batch = tryBroadcast(a.slice(0, -2), b.slice(0, -2));
  const fits = a.length > 0 && b.length > 0 && assumeEqual(a[a.length - 1], b[Math.max(b.length - 2, 0)]);
  if (batch === undefined || !fits)
    throw new RangeError(`${op}: cannot multiply ${formatShape(a)} by ${formatShape(b)}`);
  return [...batch, ...a.slice(-2, -1), ...(b.length > 1 ? b.slice(-1) : [])];
}

/** A matmul's operands as matrices with the same batch dimensions. */
export function asMatrices(a: Node, b: Node): [Node, Node] {
  const right = b.shape.length === 1 ? build.reshape(b, [...b.shape, 1]) : b;
  // One right matrix serves all batches, so they are just more rows.
  const left = right.shape.length === 2 || a.shape.length === 1 ? build.asMatrix(a) : a;
  const batch = tryBroadcast(left.shape.slice(0, -2), right.shape.slice(0, -2)) ?? [];
  const batched = (matrix: Node): Node => build.expand(matrix, [...batch, ...matrix.shape.slice(-2)]);
  return [batched(left), batched(right)];
}

export const matmul = composite(
  'matmul',
  ([left, right]) => {
    checkOperandTypes('matmul', left, right, left.dtype === right.dtype);
    return { shape: matmulShape('matmul', left.shape, right.shape), dtype: left.dtype };
  },
  ([a, b], { shape, dtype }) => build.cast(build.reshape(multiply(...asMatrices(a, b)), shape), dtype),
);

function fitsInput({ dtype }: TensorType, input: TensorType): boolean {
  return dtype === input.dtype || (isHalf(dtype) && input.dtype === 'float32');
}

export function linearShape(op: string, input: TensorType, weight: TensorType, bias: TensorType | undefined): Shape {
  const x = input.shape;
  const w = weight.shape;
  if (x.length === 0 || w.length === 0 || w.length > 2 || !assumeEqual(x[x.length - 1], w[w.length - 1])) {
    throw new RangeError(`${op}: an input of ${formatShape(x)} does not fit a weight of ${formatShape(w)}`);
  }
  const shape: Shape = w.length === 2 ? withSize(x, x.length - 1, w[0]) : x.slice(0, -1);
  if (bias !== undefined && !expandsTo(bias.shape, shape)) {
    throw new RangeError(`${op}: a bias of ${formatShape(bias.shape)} does not fit a result of ${formatShape(shape)}`);
  }
  return shape;
}

/** Operands: the input, the weight as [outputs, inputs], an optional bias. A quantized one has an int8 weight. */
export const linear = composite<{ readonly quantized: true } | undefined>(
  'linear',
  (operands, attrs) => {
    const input = operands[0];
    const weight = operands[1];
    const bias = operands.at(2);
    checkOperandTypes('linear', input, weight, attrs !== undefined || fitsInput(weight, input));
    if (bias !== undefined && !fitsInput(bias, input))
      throw new TypeError(`linear: the bias is ${bias.dtype}, and the input ${input.dtype}`);
    return { shape: linearShape('linear', input, weight, bias), dtype: input.dtype };
  },
  ([input, weight, bias], { shape, dtype }) => {
    const products = build.reshape(multiply(build.asMatrix(input), build.transpose(build.asMatrix(weight))), shape);
    return build.cast(bias === undefined ? products : build.add(products, build.cast(bias, products.dtype)), dtype);
  },
);

storable(matmul, { operands: 'tt' });
storable(linear, { operands: 'ttt?' });
