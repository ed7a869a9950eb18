// The vocabulary that decompositions and passes are written in. A view or cast that changes nothing makes no node.
import { range } from '../support/collections.js';
import type { DType } from '../support/dtype.js';
import type { IndexingOp } from '../support/fault.js';
import { makeNode } from './node.js';
import type { InputAttrs, Node, Scalar } from './node.js';
import { pointwise } from './pointwise.js';
import type { PointwiseName } from './pointwise.js';
import * as primitives from './primitives.js';
import { matrixShape } from './shape.js';
import type { Shape } from './shape.js';
import { identical } from './size.js';
import type { Size } from './size.js';

/** A number takes the dtype of the first node beside it. */
type Operand = Node | number;

function hasShape(node: Node, shape: Shape): boolean {
  return node.shape.length === shape.length && node.shape.every((size, dim) => identical(size, shape[dim]));
}

export function input(attrs: InputAttrs): Node {
  return makeNode(primitives.input, [], attrs);
}

export function scalar(value: Scalar, dtype: DType): Node {
  return makeNode(primitives.scalar, [], { value, dtype });
}

export function iota(length: Size, first: Size = 0): Node {
  return makeNode(primitives.iota, [], undefined, [length, first]);
}

/** A size as a value. */
export function count(size: Size, dtype: DType): Node {
  return typeof size === 'number' ? scalar(size, dtype) : cast(reshape(iota(1, size), []), dtype);
}

export function cast(node: Node, dtype: DType): Node {
  if (node.dtype === dtype) return node;
  if (node.kind === 'scalar' && node.dtype === 'float64') return scalar(node.attrs.value, dtype);
  return makeNode(primitives.cast, [node], { dtype });
}

function pointwiseBuilder(name: PointwiseName): (...operands: Operand[]) => Node {
  return (...operands) => {
    const dtype = operands.find((operand) => typeof operand !== 'number')?.dtype ?? 'float32';
    const inputs = operands.map((operand) => (typeof operand === 'number' ? scalar(operand, dtype) : operand));
    return makeNode(pointwise[name], inputs, undefined);
  };
}

export const copy = pointwiseBuilder('copy');
export const neg = pointwiseBuilder('neg');
export const abs = pointwiseBuilder('abs');
export const exp = pointwiseBuilder('exp');
export const log = pointwiseBuilder('log');
export const sqrt = pointwiseBuilder('sqrt');
export const erf = pointwiseBuilder('erf');
export const cos = pointwiseBuilder('cos');
export const tanh = pointwiseBuilder('tanh');
export const add = pointwiseBuilder('add');
export const sub = pointwiseBuilder('sub');
export const mul = pointwiseBuilder('mul');
export const div = pointwiseBuilder('div');
export const log1p = pointwiseBuilder('log1p');
export const floor = pointwiseBuilder('floor');
export const pow = pointwiseBuilder('pow');
export const copysign = pointwiseBuilder('copysign');
export const minimum = pointwiseBuilder('minimum');
export const maximum = pointwiseBuilder('maximum');
export const eq = pointwiseBuilder('eq');
export const ne = pointwiseBuilder('ne');
export const lt = pointwiseBuilder('lt');
export const le = pointwiseBuilder('le');
export const and = pointwiseBuilder('bitwiseAnd');
export const or = pointwiseBuilder('bitwiseOr');
const select = pointwiseBuilder('where');

export function where(condition: Node, ifTrue: Node, ifFalse: Operand): Node {
  return select(ifTrue, ifFalse, condition);
}

export function reduce(name: primitives.ReductionName, node: Node, dims: readonly number[], keepdim = true): Node {
  return makeNode(primitives.reductions[name], [node], { dims, keepdim });
}

export function reshape(node: Node, shape: Shape): Node {
  return hasShape(node, shape) ? node : makeNode(primitives.reshape, [node], undefined, shape);
}

export function asMatrix(node: Node): Node {
  return reshape(node, matrixShape(node.shape));
}

export function permute(node: Node, dims: readonly number[]): Node {
  return dims.every((dim, position) => dim === position) ? node : makeNode(primitives.permute, [node], { dims });
}

/** Swaps the last two dimensions. */
export function transpose(node: Node): Node {
  const rank = node.shape.length;
  return permute(node, [...range(rank - 2), rank - 1, rank - 2]);
}

export function expand(node: Node, shape: Shape): Node {
  return hasShape(node, shape) ? node : makeNode(primitives.expand, [node], undefined, shape);
}

export function slice(node: Node, dim: number, start: Size, length: Size, step: Size = 1): Node {
  return makeNode(primitives.slice, [node], { dim }, [start, length, step]);
}

/** One value everywhere, as a view. */
export function filled(value: number, dtype: DType, shape: Shape): Node {
  return expand(scalar(value, dtype), shape);
}

export function cat(nodes: readonly Node[], dim: number): Node {
  return nodes.length === 1 ? nodes[0] : makeNode(primitives.cat, nodes, { dim });
}

/** Along a new first dimension. */
export function stack(nodes: readonly Node[]): Node {
  return cat(
    nodes.map((node) => reshape(node, [1, ...node.shape])),
    0,
  );
}

/** With leading dimensions of size 1. */
export function withRank(node: Node, rank: number): Node {
  return reshape(node, [...range(rank - node.shape.length).fill(1), ...node.shape]);
}

export function gather(source: Node, dim: number, index: Node, origin: IndexingOp): Node {
  return makeNode(primitives.gather, [source, index], { dim, origin });
}

export function matmul(left: Node, ...rights: Node[]): Node {
  return makeNode(primitives.matmul, [left, ...rights], undefined);
}
