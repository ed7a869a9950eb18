// x / 2 * (1 + erf(x / sqrt(2))) and its tanh form, with the factors in any order and the constants in any spelling.
import { makeNode } from '../../ir/node.js';
import type { Node } from '../../ir/node.js';
import { gelu, geluTanh } from '../../ops/activations.js';
import { range } from '../../support/collections.js';
import { eitherWay, literalOf, operandsOf, recogniser } from './match.js';

/** Coefficients, from the constant term up. */
type Polynomial = readonly number[];

const maxDepth = 6;
const tanhScale = Math.sqrt(2 / Math.PI);

const forms = [
  { curve: 'erf', op: gelu, argument: [0, Math.SQRT1_2] },
  { curve: 'tanh', op: geluTanh, argument: [0, tanhScale, 0, tanhScale * 0.044715] },
] as const;

/** Positive, so that no terms cancel, and moderate, so that none overflows early. */
function plainLiteralOf(node: Node | undefined): number | undefined {
  const value = literalOf(node);
  return value !== undefined && value > 1e-3 && value < 1e3 ? value : undefined;
}

function multiply(a: Polynomial, b: Polynomial): Polynomial {
  return range(a.length + b.length - 1).map((power) =>
    a.reduce((sum, term, at) => sum + term * (b[power - at] ?? 0), 0),
  );
}

function polynomialIn(x: Node, node: Node, depth = maxDepth): Polynomial | undefined {
  if (node === x) return [0, 1];
  const literal = plainLiteralOf(node);
  if (literal !== undefined) return [literal];
  const { name } = node.op;
  if (depth === 0 || !['add', 'mul', 'div', 'square'].includes(name)) return undefined;
  const a = polynomialIn(x, node.inputs[0], depth - 1);
  const b = a && (name === 'square' ? a : polynomialIn(x, node.inputs[1], depth - 1));
  if (a === undefined || b === undefined) return undefined;
  if (name === 'add') return range(Math.max(a.length, b.length)).map((power) => (a[power] ?? 0) + (b[power] ?? 0));
  if (name === 'div') return b.length === 1 ? multiply(a, [1 / b[0]]) : undefined;
  return multiply(a, b);
}

/** The other operand of `a * 0.5` or `a / 2`. */
function unhalved(node: Node): Node | undefined {
  const [dividend, divisor] = operandsOf(node, 'div');
  if (literalOf(divisor) === 2) return dividend;
  return eitherWay(node, 'mul', (whole, factor) => (literalOf(factor) === 0.5 ? whole : undefined));
}

function asGelu(x: Node, gate: Node): Node | undefined {
  // As many digits as people write, and as the dtype holds.
  const tolerance = x.dtype === 'float32' ? 2e-7 : 1e-15;
  return eitherWay(gate, 'add', (curve, one) => {
    const form = forms.find((candidate) => candidate.curve === curve.op.name);
    if (form === undefined || literalOf(one) !== 1) return undefined;
    const found = polynomialIn(x, curve.inputs[0]);
    if (found?.length !== form.argument.length) return undefined;
    const same = form.argument.every((term, power) => Math.abs(found[power] - term) <= tolerance * term);
    return same ? makeNode(form.op, [x], undefined) : undefined;
  });
}

export const recogniseGelu = recogniser('recognise-gelu', ['erf', 'tanh'], () => (node) => {
  const halvedFirst = eitherWay(node, 'mul', (half, other) => {
    const whole = unhalved(half);
    return whole && (asGelu(whole, other) ?? asGelu(other, whole));
  });
  return halvedFirst ?? eitherWay(unhalved(node), 'mul', asGelu);
});
