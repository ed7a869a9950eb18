// How one op does the work of several siblings, with each operand and the result stacked along a new first dimension.
import * as build from '../../ir/build.js';
import { isOp, makeNode } from '../../ir/node.js';
import type { Node, NodeWith, Op } from '../../ir/node.js';
import * as primitives from '../../ir/primitives.js';
import { matrixShape } from '../../ir/shape.js';
import { attention } from '../../ops/attention.js';
import { blockLinear } from '../../ops/block-layers.js';
import { byteLinear } from '../../ops/byte-layers.js';
import { linear, matmul } from '../../ops/linear.js';
import { layerNorm, logSoftmax, rmsNorm, softmax } from '../../ops/norms.js';
import type { NormAttrs } from '../../ops/norms.js';
import { range } from '../../support/collections.js';
import { isFloat, widened } from '../../support/dtype.js';

/** The siblings' operands, by position. */
export interface Operands {
  readonly count: number;
  /** The operand, if all siblings have the same. */
  shared(position: number): Node | undefined;
  /** `each` is applied to every sibling's operand first. */
  stacked(position: number, each?: (operand: Node) => Node): Node;
}

export interface BatchRule {
  /** It takes a launch of its own, where a light op joins another's. */
  readonly heavy: boolean;
  /** Its kernel is a loop, and a few small ones share a launch even if they are not batched. */
  readonly sharesLaunch?: boolean;
  /** `node` is one of the siblings. */
  batch(node: Node, operands: Operands): Node;
}

/** For an operand that broadcasts against the result. */
function broadcasting(node: Node, operands: Operands, position: number): Node {
  const shared = operands.shared(position);
  if (shared !== undefined) return shared;
  const { shape } = node.inputs[position];
  const ones = range(node.shape.length - shape.length).fill(1);
  return build.reshape(operands.stacked(position), [operands.count, ...ones, ...shape]);
}

const elementwise: BatchRule = {
  heavy: false,
  batch(node, operands) {
    const inputs = node.inputs.map((_, position) => broadcasting(node, operands, position));
    return makeNode(node.op, inputs, node.attrs);
  },
};

const alongDims: BatchRule = {
  heavy: true,
  sharesLaunch: true,
  batch(node, operands) {
    const { attrs } = node as NodeWith<{ dims: readonly number[] }>;
    return makeNode(node.op, [operands.stacked(0)], { ...attrs, dims: attrs.dims.map((dim) => dim + 1) });
  },
};

const norms: BatchRule = {
  heavy: true,
  sharesLaunch: true,
  batch(node, operands) {
    const { attrs } = node as NodeWith<NormAttrs>;
    const wide = (operand: Node): Node => build.cast(operand, widened(node.dtype));
    const plain = { ...attrs, hasWeight: false, hasBias: false };
    let result = makeNode(node.op, [wide(operands.stacked(0)), node.inputs[1]], plain);
    if (attrs.hasWeight) result = build.mul(result, wide(broadcasting(node, operands, 2)));
    if (attrs.hasBias) result = build.add(result, wide(broadcasting(node, operands, node.inputs.length - 1)));
    return build.cast(result, node.dtype);
  },
};

const linears: BatchRule = {
  heavy: true,
  batch(node, operands) {
    const [input, , bias] = node.inputs;
    const weight = operands.shared(1);
    const rows = build.cast(operands.stacked(0), widened(node.dtype));
    const products =
      weight === undefined
        ? build.matmul(
            build.reshape(rows, [operands.count, ...matrixShape(input.shape)]),
            operands.stacked(1, build.transpose),
          )
        : build.matmul(build.asMatrix(rows), build.transpose(weight));
    const result = build.reshape(products, [operands.count, ...node.shape]);
    const biased = bias ? build.add(result, build.cast(broadcasting(node, operands, 2), result.dtype)) : result;
    return build.cast(biased, node.dtype);
  },
};

const matmuls: BatchRule = {
  heavy: true,
  batch: (_, operands) => makeNode(matmul, [operands.stacked(0), operands.shared(1) ?? operands.stacked(1)], undefined),
};

const attentions: BatchRule = {
  heavy: true,
  batch(node, operands) {
    const [query, ...rest] = node.inputs.map((_, position) => broadcasting(node, operands, position));
    // A mask does not broadcast the other operands, and it may be all that the siblings differ in.
    const queries = build.expand(query, [operands.count, ...node.shape.slice(0, -1), ...query.shape.slice(-1)]);
    return makeNode(attention, [queries, ...rest], node.attrs);
  },
};

const compositeRules = new Map<Op, BatchRule>([
  [softmax, alongDims],
  [logSoftmax, alongDims],
  [layerNorm, norms],
  [rmsNorm, norms],
  [linear, linears],
  [attention, attentions],
]);

/** The composites that stay one node until their siblings have been found. */
export function isBatchedWhole({ op }: Node): boolean {
  return compositeRules.has(op) || op === blockLinear || op === byteLinear;
}

export function batchRuleOf(node: Node): BatchRule | undefined {
  if (node.kind === 'pointwise' || node.kind === 'cast') return elementwise;
  if (node.kind === 'reduce') return alongDims;
  if (node.kind === 'matmul') {
    const plain = node.op === primitives.matmul && node.inputs.length === 2 && node.inputs[1].dtype === node.dtype;
    return plain ? matmuls : undefined;
  }
  if (isOp(node, linear) && !(isFloat(node.dtype) && node.inputs[1].shape.length === 2)) return undefined;
  return compositeRules.get((node as Node).op);
}
