// A classifier reads one token of its last layer. Where a slice is all that anything needs of a result, and the ops
// before it treat each row alone, they are done on those rows only.
import * as build from '../ir/build.js';
import type { Graph } from '../ir/graph.js';
import { isOp, makeNode } from '../ir/node.js';
import type { Node, NodeWith } from '../ir/node.js';
import { product } from '../ir/size.js';
import { hintOf, knownEqual } from '../ir/symbols.js';
import { attention } from '../ops/attention.js';
import { blockLinear } from '../ops/block-layers.js';
import { linear } from '../ops/linear.js';
import { layerNorm, rmsNorm } from '../ops/norms.js';
import type { Pass } from './pass.js';

interface Rows {
  readonly dim: number;
  readonly start: number;
  readonly length: number;
}

/** For each operand, the dimension that runs along the result's rows. None where it is needed whole. */
type OperandDims = readonly (number | undefined)[];

function rowsCutBy(node: Node): Rows | undefined {
  if (node.kind !== 'slice') return undefined;
  const [start, length, step] = node.sizes;
  const { dim } = node.attrs;
  const fixed = typeof start === 'number' && typeof length === 'number' && step === 1;
  return fixed && length > 0 && length < hintOf(node.inputs[0].shape[dim]) ? { dim, start, length } : undefined;
}

function broadcastDim({ shape }: Node, result: NodeWith<unknown>, dim: number): number | undefined {
  const along = dim - result.shape.length + shape.length;
  return along < 0 || knownEqual(shape[along], 1) ? undefined : along;
}

function reshapedDim({ shape, inputs: [input] }: Node, dim: number): OperandDims | undefined {
  const before = product(shape.slice(0, dim));
  const found = input.shape.findIndex(
    (size, at) => knownEqual(size, shape[dim]) && knownEqual(product(input.shape.slice(0, at)), before),
  );
  return found < 0 ? undefined : [found];
}

function compositeDims(node: NodeWith<unknown>, dim: number): OperandDims | undefined {
  const fromEnd = node.shape.length - dim;
  const only = (...positions: number[]): OperandDims =>
    node.inputs.map((input, at) => (positions.includes(at) ? broadcastDim(input, node, dim) : undefined));
  if (isOp(node, layerNorm) || isOp(node, rmsNorm)) return fromEnd > node.attrs.rank ? only(0) : undefined;
  // The query, the mask and the bias. A causal query's position counts.
  if (isOp(node, attention)) return fromEnd === 2 && node.attrs.causal === 'none' ? only(0, 4, 6) : undefined;
  if (isOp(node, blockLinear)) return fromEnd > 1 ? only(0) : undefined;
  return node.op === linear && fromEnd > 1 && node.inputs[1].shape.length === 2 ? only(0, 2) : undefined;
}

/** None where a row of the result depends on other rows. */
function operandDims(node: Node, dim: number): OperandDims | undefined {
  if (node.kind === 'composite') return compositeDims(node, dim);
  if (node.kind === 'permute') return [node.attrs.dims[dim]];
  if (node.kind === 'reshape') return reshapedDim(node, dim);
  if (node.kind !== 'pointwise' && node.kind !== 'cast') return undefined;
  return node.inputs.map((input) => broadcastDim(input, node, dim));
}

interface Narrowing extends Rows {
  readonly operands: OperandDims;
}

/** The nodes whose users all need the same rows, and which can be computed for those alone. */
function findNarrowings(graph: Graph): Map<Node, Narrowing> {
  const needed = new Map<Node, Rows | undefined>(graph.outputs.map((output) => [output, undefined]));
  const need = (node: Node, rows: Rows | undefined): void => {
    const other = needed.has(node) ? needed.get(node) : rows;
    const same = rows?.dim === other?.dim && rows?.start === other?.start && rows?.length === other?.length;
    needed.set(node, same ? rows : undefined);
  };
  const narrowings = new Map<Node, Narrowing>();
  for (const node of graph.nodes.toReversed()) {
    const rows = needed.get(node);
    const operands = rows && operandDims(node, rows.dim);
    if (rows && operands) narrowings.set(node, { ...rows, operands });
    node.inputs.forEach((input, at) => {
      const dim = operands?.[at];
      need(input, rows && dim !== undefined ? { ...rows, dim } : rowsCutBy(node));
    });
  }
  return narrowings;
}

export const narrowRows: Pass = {
  name: 'narrow-rows',
  rewriterFor(graph) {
    if (!graph.nodes.some(rowsCutBy)) return undefined;
    const narrowings = findNarrowings(graph);
    /** By the graph's own nodes. */
    const narrowed = new Map<Node, Node>();
    return (node, original, rewritten) => {
      if (original.kind === 'slice') return narrowed.get(original.inputs[0]);
      const narrowing = narrowings.get(original);
      // A fused loop computes only the rows that are read anyway, so narrowing starts at an op with a kernel of its own.
      const gains = original.kind === 'composite' || original.inputs.some((input) => narrowed.has(input));
      if (narrowing === undefined || !gains) return undefined;
      const { dim, start, length, operands } = narrowing;
      const inputs = node.inputs.map((input, at) => {
        const along = operands[at];
        if (along === undefined) return input;
        return narrowed.get(original.inputs[at]) ?? build.slice(input, along, start, length);
      });
      const sizes = node.kind === 'reshape' ? node.shape.with(dim, length) : node.sizes;
      // Settled at once, or a long chain would be walked by recursion.
      narrowed.set(original, rewritten(makeNode(node.op, inputs, node.attrs, sizes)));
      return undefined;
    };
  },
};
