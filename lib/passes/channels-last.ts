// A convolution gives a channels-last image, under a permute that shows it as channels-first. This moves such permutes
// past the ops that follow, until they cancel against the next convolution's. Those ops then run in the stored order,
// and can join the convolution's epilogue.
import * as build from '../ir/build.js';
import { isOp, makeNode } from '../ir/node.js';
import type { Node, NodeOf, NodeWith } from '../ir/node.js';
import { groupDims } from '../ir/shape.js';
import { product } from '../ir/size.js';
import { knownEqual } from '../ir/symbols.js';
import { pool } from '../ops/pooling.js';
import { resize } from '../ops/resize.js';
import { range } from '../support/collections.js';
import { isHalf } from '../support/dtype.js';
import type { Pass } from './pass.js';

type Dims = readonly number[];

/** A node's values in the stored order, and the permute that shows them as they were. */
type Moved = readonly [stored: Node, dims: Dims];

const ascending = (a: number, b: number): number => a - b;

function inverse(dims: Dims): number[] {
  return dims.map((_, dim) => dims.indexOf(dim));
}

/** Merges with a permute underneath. */
function permuted(node: Node, dims: Dims): Node {
  if (node.kind !== 'permute') return build.permute(node, dims);
  return build.permute(
    node.inputs[0],
    dims.map((dim) => node.attrs.dims[dim]),
  );
}

/** What `dims` would turn into the operand, which may have fewer dimensions. */
function unpermuted(operand: Node, dims: Dims): Node {
  if (operand.shape.length === 0) return operand;
  const missing = range(dims.length - operand.shape.length).map(() => 1);
  return permuted(build.reshape(operand, [...missing, ...operand.shape]), inverse(dims));
}

/** Possible where the dimensions that it merges are adjacent in the stored order too. */
function moveReshape(
  { shape }: Node,
  { inputs: [stored], attrs: { dims }, shape: shown }: NodeOf<'permute'>,
): Moved | undefined {
  const groups = groupDims(shown, shape).toSorted((a, b) => dims[a.from[0]] - dims[b.from[0]]);
  const read = groups.flatMap(({ from }) => from.map((dim) => dims[dim]));
  if (read.some((dim, at) => at > 0 && dim < read[at - 1])) return undefined;
  const order = groups.flatMap(({ to }) => to);
  // A dimension of size 1 may go anywhere. Before its successor, it keeps an image's axes together.
  for (let dim = shape.length - 1; dim >= 0; dim--) {
    if (order.includes(dim)) continue;
    order.splice(dim === 0 ? 0 : dim === shape.length - 1 ? order.length : order.indexOf(dim + 1), 0, dim);
  }
  const reordered = order.map((dim) => shape[dim]);
  return [build.reshape(stored, reordered), inverse(order)];
}

/** One run of adjacent dimensions at a time, so that each reduction reads whole vectors. */
function moveReduce(node: NodeOf<'reduce'>, stored: Node, dims: Dims): Moved {
  const reduced = node.attrs.dims.map((dim) => dims[dim]).toSorted(ascending);
  const runs: number[][] = [[]];
  reduced.forEach((dim, at) => {
    if (at > 0 && dim > reduced[at - 1] + 1 && !isHalf(node.dtype)) runs.push([]);
    runs[runs.length - 1].push(dim);
  });
  const kept = runs.reduce((input, run) => makeNode(node.op, [input], { dims: run, keepdim: true }), stored);
  if (node.attrs.keepdim) return [kept, dims];
  const left = dims.filter((dim) => !reduced.includes(dim));
  const order = left.toSorted(ascending);
  const shape = order.map((dim) => stored.shape[dim]);
  return [build.reshape(kept, shape), left.map((dim) => order.indexOf(dim))];
}

function move(node: Node, lead: NodeOf<'permute'>): Moved | undefined {
  const { dims } = lead.attrs;
  const remade = (attrs: unknown, sizes = node.sizes): Moved => {
    const inputs = node.inputs.map((input) => unpermuted(input, dims));
    return [makeNode(node.op, inputs, attrs, sizes), dims];
  };
  const along = ({ attrs }: NodeWith<{ dim: number }>): Moved => remade({ ...attrs, dim: dims[attrs.dim] });
  const sameRank = node.shape.length === dims.length;
  if (node.kind === 'pointwise' || node.kind === 'cast') return remade(node.attrs);
  if (node.kind === 'slice' || node.kind === 'cat' || node.kind === 'gather' || isOp(node, resize)) return along(node);
  if (node.kind === 'reshape') return moveReshape(node, lead);
  if (node.kind === 'reduce') return moveReduce(node, lead.inputs[0], dims);
  if (node.kind === 'expand' && sameRank)
    return remade(
      undefined,
      inverse(dims).map((dim) => node.shape[dim]),
    );
  return isOp(node, pool) && dims[node.attrs.dim + 1] === dims[node.attrs.dim] + 1 ? along(node) : undefined;
}

/** An operand that is broadcast has no say in the result's order. */
function decidesOrder(operand: Node, { kind, shape }: Node): boolean {
  if (kind !== 'pointwise') return true;
  return operand.shape.length === shape.length && knownEqual(product(operand.shape), product(shape));
}

/** In floats or in integers. No other product has sizes. */
function isConvolution({ kind, sizes }: Node): boolean {
  return kind === 'matmul' && sizes.length > 0;
}

function passesImagesOn({ kind, op }: Node): boolean {
  return (kind !== 'matmul' && kind !== 'composite') || op === pool || op === resize;
}

export const keepChannelsLast: Pass = {
  name: 'keep-channels-last',
  rewriterFor() {
    /** Made from a convolution's result. Any other permute is left where it is. */
    const images = new Set<Node>();
    /** A node moves once, or two operands in different orders would take turns for ever. */
    const settled = new Set<Node>();
    return (node, original) => {
      if (isConvolution(node) || (passesImagesOn(node) && node.inputs.some((input) => images.has(input))))
        images.add(node);
      if (!images.has(node) || settled.has(original) || node.shape.includes(0)) return undefined;
      if (node.kind === 'permute')
        return node.inputs[0].kind === 'permute' ? permuted(node.inputs[0], node.attrs.dims) : undefined;
      const lead = node.inputs.find(
        (input): input is NodeOf<'permute'> =>
          input.kind === 'permute' && images.has(input) && decidesOrder(input, node),
      );
      const moved = lead && move(node, lead);
      if (moved === undefined) return undefined;
      settled.add(moved[0]);
      return build.permute(...moved);
    };
  },
};
