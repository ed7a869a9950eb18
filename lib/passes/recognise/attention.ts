// softmax(mask(scale(query @ key))) @ value becomes one kernel that never holds the scores. It keeps the meaning of what
// was written, where that differs from scaledDotProductAttention's: a query that sees no key gets NaN, and a mask that
// fills replaces a score even if that is NaN.
import * as build from '../../ir/build.js';
import { useCounts } from '../../ir/graph.js';
import { isOp, makeNode } from '../../ir/node.js';
import type { Node } from '../../ir/node.js';
import { product } from '../../ir/size.js';
import { hintOf } from '../../ir/symbols.js';
import { attention } from '../../ops/attention.js';
import type { AttentionAttrs } from '../../ops/attention.js';
import { matmul } from '../../ops/linear.js';
import { softmax } from '../../ops/norms.js';
import { eitherWay, literalOf, operandsOf, recogniser, sameShape } from './match.js';

interface Scores {
  readonly query: Node;
  /** As it is multiplied: [features, positions]. */
  readonly keyColumns: Node;
  readonly scale: Node;
  readonly masking?: readonly Node[];
  readonly written: NonNullable<AttentionAttrs['written']>;
}

/** Whether nothing else needs the node. Otherwise the scores have to be stored anyway. */
type IsPrivate = (node: Node) => boolean;

const asScalar = (value: number): Node => build.scalar(value, 'float64');

function productOf(node: Node | undefined, isPrivate: IsPrivate): Scores | undefined {
  if (node?.op !== matmul || !isPrivate(node) || node.inputs.some(({ shape }) => shape.length < 2)) return undefined;
  return { query: node.inputs[0], keyColumns: node.inputs[1], scale: asScalar(1), written: 'add' };
}

function scaledOf(node: Node, isPrivate: IsPrivate): Scores | undefined {
  if (!isPrivate(node)) return undefined;
  const multiplied = eitherWay(node, 'mul', (products, factor) => {
    const scores = factor.shape.length === 0 ? productOf(products, isPrivate) : undefined;
    if (scores === undefined) return undefined;
    return factor.kind === 'scalar'
      ? { ...scores, scale: build.scalar(factor.attrs.value, 'float64') }
      : { ...scores, query: build.mul(scores.query, factor) };
  });
  const [products, divisor] = operandsOf(node, 'div');
  const scores = productOf(products, isPrivate);
  if (scores === undefined || divisor?.shape.length !== 0) return multiplied ?? productOf(node, isPrivate);
  const literal = literalOf(divisor) ?? 0;
  // The inverse of an extreme divisor would overflow or vanish.
  return Math.abs(Math.log2(Math.abs(literal))) < 64
    ? { ...scores, scale: asScalar(1 / literal) }
    : { ...scores, query: build.div(scores.query, divisor) };
}

function maskedOf(node: Node, isPrivate: IsPrivate): Scores | undefined {
  if (!isPrivate(node)) return undefined;
  const masked = (scaled: Node | undefined, written: Scores['written'], masking: Node[]): Scores | undefined => {
    const scores = scaled && sameShape(scaled, node) ? scaledOf(scaled, isPrivate) : undefined;
    return scores && { ...scores, written, masking };
  };
  const filled = (scaled: Node, written: Scores['written'], mask: Node, fill: Node): Scores | undefined =>
    fill.kind === 'scalar' ? masked(scaled, written, [mask, build.scalar(fill.attrs.value, 'float64')]) : undefined;

  const [a, b, c] = node.inputs;
  if (node.op.name === 'maskedFill') return filled(a, 'fillWhereTrue', b, c);
  if (node.op.name === 'where') return filled(a, 'fillWhereFalse', c, b) ?? filled(b, 'fillWhereTrue', c, a);
  const added = eitherWay(node, 'add', (scaled, mask) =>
    mask.kind === 'scalar' ? undefined : masked(scaled, 'add', [mask]),
  );
  return added ?? scaledOf(node, isPrivate);
}

export const recogniseAttention = recogniser('recognise-attention', ['softmax'], (graph) => {
  const uses = useCounts(graph);
  const originals = new Map<Node, Node>();
  const isPrivate: IsPrivate = (node) => uses.get(originals.get(node) ?? node) === 1;
  return (node, original) => {
    originals.set(node, original);
    if (node.op !== matmul || node.dtype !== 'float32') return undefined;
    const [weights, value] = node.inputs;
    if (!isOp(weights, softmax) || weights.attrs.dims[0] !== weights.shape.length - 1 || !isPrivate(weights as Node)) {
      return undefined;
    }
    const scores = value.shape.length >= 2 ? maskedOf(weights.inputs[0], isPrivate) : undefined;
    if (scores === undefined) return undefined;
    const { query, keyColumns, scale, masking = [], written } = scores;
    if ([query, keyColumns, value].some(({ shape }) => hintOf(product(shape)) === 0)) return undefined;
    const operands = [query, build.transpose(keyColumns), value, scale, ...masking];
    return makeNode(attention, operands, { causal: 'none', keyGroup: 1, valueGroup: 1, written });
  };
});
