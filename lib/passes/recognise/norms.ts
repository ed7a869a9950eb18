import * as build from '../../ir/build.js';
import { isOp, makeNode } from '../../ir/node.js';
import type { Node, NodeWith } from '../../ir/node.js';
import { product } from '../../ir/size.js';
import { knownEqual } from '../../ir/symbols.js';
import { layerNorm, rmsNorm } from '../../ops/norms.js';
import type { NormAttrs } from '../../ops/norms.js';
import { sameItems } from '../../support/collections.js';
import { eitherWay, literalOf, operandsOf, quotientOf, recogniser, reductionOf } from './match.js';
import type { Reduced } from './match.js';

/** `mean`, or a sum over its count. */
function meanOf(node: Node | undefined): Reduced | undefined {
  const [total, divisor] = operandsOf(node, 'div');
  const sum = reductionOf(total, 'sum');
  if (sum === undefined) return reductionOf(node, 'mean');
  return literalOf(divisor) === product(sum.dims.map((dim) => sum.input.shape[dim])) ? sum : undefined;
}

function rootOfSquare(node: Node): Node | undefined {
  const [a, b] = operandsOf(node, 'mul');
  return a !== undefined && a === b ? a : operandsOf(node, 'square')[0];
}

/** The two sides of `a / sqrt(b)`. */
function overRoot(node: Node): readonly (Node | undefined)[] {
  const scaled = eitherWay(node, 'mul', (dividend, factor) => {
    const [radicand] = operandsOf(factor, 'rsqrt');
    return radicand && [dividend, radicand];
  });
  const [dividend, root] = quotientOf(node);
  return scaled ?? [dividend, operandsOf(root, 'sqrt')[0]];
}

function asPlainNorm(node: Node): Node | undefined {
  const [dividend, radicand] = overRoot(node);
  return eitherWay(radicand, 'add', (spread, eps) => {
    if (eps.kind !== 'scalar' || dividend === undefined) return undefined;
    const [squares, variance] = [meanOf(spread), reductionOf(spread, 'var')];
    const dims = (squares ?? variance)?.dims ?? [];
    if (dims.length === 0 || dims[0] !== dividend.shape.length - dims.length) return undefined;
    if (squares !== undefined && rootOfSquare(squares.input) !== dividend) return undefined;

    const [x, subtracted] = operandsOf(dividend, 'sub');
    const mean = meanOf(subtracted);
    const centred = mean !== undefined && mean.input === x && sameItems(mean.dims, dims);
    if (variance !== undefined && !(centred && variance.input === x && literalOf(variance.node.inputs[1]) === 0)) {
      return undefined;
    }
    const operands = [centred ? mean.input : dividend, build.scalar(eps.attrs.value, 'float64')];
    return makeNode(centred ? layerNorm : rmsNorm, operands, { rank: dims.length, hasWeight: false, hasBias: false });
  });
}

function isNorm(node: NodeWith<unknown>): node is NodeWith<NormAttrs> {
  return isOp(node, layerNorm) || isOp(node, rmsNorm);
}

function withAffine(node: Node, name: 'mul' | 'add'): Node | undefined {
  return eitherWay(node, name, (norm: NodeWith<unknown>, operand) => {
    if (!isNorm(norm) || norm.attrs.hasBias || (name === 'mul' ? norm.attrs.hasWeight : norm.op !== layerNorm)) {
      return undefined;
    }
    const { rank } = norm.attrs;
    const fits =
      operand.shape.length === rank &&
      operand.shape.every((size, dim) => knownEqual(size, norm.shape[norm.shape.length - rank + dim]));
    if (!fits || operand.kind !== 'input') return undefined;
    return makeNode(norm.op, [...norm.inputs, operand], {
      ...norm.attrs,
      [name === 'mul' ? 'hasWeight' : 'hasBias']: true,
    });
  });
}

export const recogniseNorm = recogniser(
  'recognise-norm',
  ['sqrt', 'rsqrt'],
  () => (node) => asPlainNorm(node) ?? withAffine(node, 'mul') ?? withAffine(node, 'add'),
);
