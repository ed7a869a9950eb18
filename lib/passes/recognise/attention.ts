// softmax(mask(scale(query @ key))) @ value becomes one kernel that never holds the scores. It keeps the meaning of what
// was written, where that differs from scaledDotProductAttention's: a query that sees no key gets NaN, and a mask that
// fills replaces a score even if that is NaN.
import * as build from '../../ir/build.js';
import { useCounts } from '../../ir/graph.js';
import { isOp, makeNode } from '../../ir/node.js';
import type { Node } from '../../ir/node.js';
import type { Shape } from '../../ir/shape.js';
import { product } from '../../ir/size.js';
import { hintOf, knownEqual } from '../../ir/symbols.js';
import { attention } from '../../ops/attention.js';
import type { AttentionAttrs } from '../../ops/attention.js';
import { full } from '../../ops/create.js';
import { matmul } from '../../ops/linear.js';
import { softmax } from '../../ops/norms.js';
import { range, sameItems } from '../../support/collections.js';
import { eitherWay, literalOf, operandsOf, recogniser, sameShape } from './match.js';

interface Scores {
  readonly query: Node;
  /** As it is multiplied: [features, positions]. */
  readonly keyColumns: Node;
  readonly scale: Node;
  /** A mask that is added; or one that fills, its value, and any bias that is added afterwards. */
  readonly masking?: readonly Node[];
  readonly written: NonNullable<AttentionAttrs['written']>;
}

/** Whether nothing else needs the node. Otherwise the scores have to be stored anyway. */
type IsPrivate = (node: Node) => boolean;

const asScalar = (value: number): Node => build.scalar(value, 'float64');

/** A number, also one that was made a tensor by `full`. */
function numberIn(node: Node): Node | undefined {
  const value = node.op === full && node.dtype === 'float32' ? node.inputs[0] : node;
  return value.kind === 'scalar' ? build.scalar(value.attrs.value, 'float64') : undefined;
}

/** The inverse of an extreme number, or its product with another, would overflow or vanish. */
function moderateLiteralOf(node: Node): number | undefined {
  const literal = literalOf(numberIn(node)) ?? 0;
  return Math.abs(Math.log2(Math.abs(literal))) < 32 ? literal : undefined;
}

/** What is under a reshape of the batch dimensions alone, as between [batch * heads] and [batch, heads]. */
function underRebatching(node: Node, isPrivate: IsPrivate): Node | undefined {
  if (node.kind !== 'reshape' || !isPrivate(node)) return undefined;
  const [inner] = node.inputs;
  const keepsMatrices = [-2, -1].every((dim) => knownEqual(inner.shape.at(dim) ?? -1, node.shape.at(dim) ?? -2));
  return keepsMatrices ? inner : undefined;
}

/** Matrices that broadcast against the batch of `from`, laid out as that of `to`. */
function rebatched(matrices: Node, from: Node, to: Node): Node {
  const withBatchOf = ({ shape }: Node): Shape => [...shape.slice(0, -2), ...matrices.shape.slice(-2)];
  return build.reshape(build.expand(matrices, withBatchOf(from)), withBatchOf(to));
}

/** A matrix, and the number that it is multiplied by. Exporters give the query and the key a root of the scale each. */
function unscaled(node: Node, isPrivate: IsPrivate): readonly [Node, number] {
  const scaled = eitherWay(isPrivate(node) ? node : undefined, 'mul', (matrix, operand) => {
    const factor = moderateLiteralOf(operand);
    return factor !== undefined && sameShape(matrix, node) ? ([matrix, factor] as const) : undefined;
  });
  return scaled ?? [node, 1];
}

/** A transpose that is done with the heads among the batch would take a copy. */
function transposedInPlace(node: Node): Node {
  const swapped = underRebatching(node, () => true);
  if (swapped?.kind !== 'permute' || !sameItems(swapped.attrs.dims, swappingLast(swapped.shape.length))) return node;
  const rows = underRebatching(swapped.inputs[0], () => true);
  return rows && sameBatch(rows, node) ? build.transpose(rows) : node;
}

function swappingLast(rank: number): number[] {
  return [...range(rank - 2), rank - 1, rank - 2];
}

function productOf(node: Node | undefined, isPrivate: IsPrivate): Scores | undefined {
  if (node?.op !== matmul || !isPrivate(node) || node.inputs.some(({ shape }) => shape.length < 2)) return undefined;
  const [[query, a], [keyColumns, b]] = node.inputs.map((operand) => unscaled(operand, isPrivate));
  return { query, keyColumns: transposedInPlace(keyColumns), scale: asScalar(a * b), written: 'add' };
}

/** `factor` is a float64 scalar, which may differ from call to call. */
function scaledBy(scores: Scores, factor: Node): Scores {
  const [before, literal] = [literalOf(scores.scale), moderateLiteralOf(factor)];
  if (before === 1) return { ...scores, scale: factor };
  if (before !== undefined && literal !== undefined) return { ...scores, scale: asScalar(before * literal) };
  return { ...scores, query: build.mul(scores.query, build.cast(factor, 'float32')) };
}

function scaledOf(node: Node, isPrivate: IsPrivate): Scores | undefined {
  if (!isPrivate(node)) return undefined;
  const inner = underRebatching(node, isPrivate);
  if (inner !== undefined) {
    const scores = scaledOf(inner, isPrivate);
    if (scores === undefined) return undefined;
    const [query, keyColumns] = [scores.query, scores.keyColumns].map((each) => rebatched(each, inner, node));
    return { ...scores, query, keyColumns };
  }
  const multiplied = eitherWay(node, 'mul', (products, factor) => {
    const scores = factor.shape.length === 0 ? productOf(products, isPrivate) : undefined;
    if (scores === undefined) return undefined;
    const scale = numberIn(factor);
    return scale ? scaledBy(scores, scale) : { ...scores, query: build.mul(scores.query, factor) };
  });
  const [products, divisor] = operandsOf(node, 'div');
  const scores = productOf(products, isPrivate);
  if (scores === undefined || divisor?.shape.length !== 0) return multiplied ?? productOf(node, isPrivate);
  const literal = moderateLiteralOf(divisor);
  return literal !== undefined
    ? scaledBy(scores, asScalar(1 / literal))
    : { ...scores, query: build.div(scores.query, divisor) };
}

function withBias(scores: Scores, bias: Node): Scores {
  const { masking = [], written } = scores;
  const at = written === 'add' ? 0 : 2;
  return { ...scores, masking: [...masking.slice(0, at), at < masking.length ? build.add(masking[at], bias) : bias] };
}

function withFill(scores: Scores, written: Scores['written'], mask: Node, fill: Node): Scores | undefined {
  if (scores.masking === undefined) return { ...scores, written, masking: [mask, fill] };
  if (scores.written !== 'add') return undefined;
  // The kernel adds the bias last. So it fills with zero, and the bias holds the value there.
  const [[bias], value] = [scores.masking, build.cast(fill, 'float32')];
  const filled = written === 'fillWhereTrue' ? build.where(mask, value, bias) : build.where(mask, bias, value);
  return { ...scores, written, masking: [mask, asScalar(0), filled] };
}

/** `depth`: how many masks and biases there may still be. */
function maskedOf(node: Node, isPrivate: IsPrivate, depth = 3): Scores | undefined {
  if (!isPrivate(node)) return undefined;
  const under = (inner: Node): Scores | undefined =>
    depth > 0 && sameShape(inner, node) ? maskedOf(inner, isPrivate, depth - 1) : undefined;
  const filled = (inner: Node, written: Scores['written'], mask: Node, fill: Node): Scores | undefined => {
    const value = numberIn(fill);
    const scores = value && under(inner);
    return value && scores && withFill(scores, written, mask, value);
  };

  const [a, b, c] = node.inputs;
  if (node.op.name === 'maskedFill') return filled(a, 'fillWhereTrue', b, c);
  if (node.op.name === 'where') return filled(a, 'fillWhereFalse', c, b) ?? filled(b, 'fillWhereTrue', c, a);
  const added = eitherWay(node, 'add', (inner, bias) => {
    const scores = bias.kind === 'scalar' ? undefined : under(inner);
    return scores && withBias(scores, bias);
  });
  return added ?? scaledOf(node, isPrivate);
}

/** A scale that comes after another, or after a mask that fills. */
function rescaledOf(node: Node, isPrivate: IsPrivate): Scores | undefined {
  const by = (inner: Node | undefined, operand: Node | undefined, power: 1 | -1): Scores | undefined => {
    const literal = operand && moderateLiteralOf(operand);
    if (inner === undefined || literal === undefined || !isPrivate(node) || !sameShape(inner, node)) return undefined;
    const scores = maskedOf(inner, isPrivate);
    const [scale, factor] = [scores && moderateLiteralOf(scores.scale), literal ** power];
    if (scores === undefined || scale === undefined) return undefined;
    const rescaled = { ...scores, scale: asScalar(scale * factor) };
    if (scores.masking === undefined) return rescaled;
    const fill = literalOf(scores.masking[1]);
    if (fill === undefined || scores.masking.length > 2) return undefined;
    return { ...rescaled, masking: scores.masking.with(1, asScalar(Math.fround(fill) * factor)) };
  };
  const [dividend, divisor] = operandsOf(node, 'div');
  return by(dividend, divisor, -1) ?? eitherWay(node, 'mul', (inner, factor) => by(inner, factor, 1));
}

function sameBatch({ shape: a }: Node, { shape: b }: Node): boolean {
  return a.length === b.length && a.slice(0, -2).every((size, dim) => knownEqual(size, b[dim]));
}

/** The `x` of `where(isnan(x), 0, x)`, which exporters put after the softmax for a query that sees no key. */
function underNanGuard(node: Node, isPrivate: IsPrivate): Node | undefined {
  const [zero, x, condition] = operandsOf(node, 'where');
  if (zero === undefined || condition === undefined || x === undefined || literalOf(numberIn(zero)) !== 0)
    return undefined;
  const guards = operandsOf(condition, 'isnan')[0] === x && isPrivate(node);
  return guards && sameShape(x, node) ? x : undefined;
}

/**
 * A softmax's row is NaN all over or nowhere. The guard makes it zeros, whose product with a column of the values is NaN
 * only if that column is not finite. Nothing else gives another row a NaN, so every NaN can be replaced alike.
 */
function guarded(result: Node, values: Node): Node {
  const unweighted = build.reduce('sum', build.mul(values, 0), [values.shape.length - 2]);
  return build.where(build.ne(result, result), unweighted, result);
}

export const recogniseAttention = recogniser('recognise-attention', ['softmax'], (graph) => {
  const uses = useCounts(graph);
  const originals = new Map<Node, Node>();
  const usesOf = (node: Node): number | undefined => uses.get(originals.get(node) ?? node);
  const isPrivate: IsPrivate = (node) => usesOf(node) === 1;
  return (node, original) => {
    originals.set(node, original);
    if (node.op !== matmul || node.dtype !== 'float32') return undefined;
    const [left, value] = node.inputs;
    const unguarded = underNanGuard(left, isPrivate);
    const weights = unguarded ?? left;
    if (usesOf(weights) !== (unguarded ? 2 : 1) || value.shape.length < 2) return undefined;
    if (!isOp(weights, softmax) || weights.attrs.dims[0] !== weights.shape.length - 1) return undefined;
    const [logits] = weights.inputs;
    const inner = sameBatch(logits, node) ? underRebatching(logits, isPrivate) : undefined;
    const scores = maskedOf(inner ?? logits, isPrivate) ?? rescaledOf(inner ?? logits, isPrivate);
    if (scores === undefined) return undefined;
    const { query, keyColumns, scale, masking = [], written } = scores;
    if ([query, keyColumns, value].some(({ shape }) => hintOf(product(shape)) === 0)) return undefined;
    const values = inner ? rebatched(value, logits, inner) : value;
    const operands = [query, build.transpose(keyColumns), values, scale, ...masking];
    const attrs: AttentionAttrs = { causal: 'none', keyGroup: 1, valueGroup: 1, written };
    const result = build.reshape(makeNode(attention, operands, attrs), node.shape);
    return unguarded ? guarded(result, value) : result;
  };
});
