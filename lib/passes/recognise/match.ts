// What the patterns are written with. They see traced ops, with only the views decomposed.
import type { Graph, Rewriter } from '../../ir/graph.js';
import type { Node } from '../../ir/node.js';
import { knownEqual } from '../../ir/symbols.js';
import type { Pass } from '../pass.js';

/** `marks`: ops of which the pattern has at least one. Most graphs have none, and are then not walked. */
export function recogniser(name: string, marks: readonly string[], rewriterFor: (graph: Graph) => Rewriter): Pass {
  return {
    name,
    rewriterFor(graph) {
      if (!graph.nodes.some(({ op }) => marks.includes(op.label))) return undefined;
      const rewriter = rewriterFor(graph);
      // A fused op on 16-bit floats rounds once, where the ops that were written round at every step.
      return (node, original, rewritten) =>
        node.dtype === 'float32' || node.dtype === 'float64' ? rewriter(node, original, rewritten) : undefined;
    },
  };
}

/** The node's operands if it is that op, and none otherwise. */
export function operandsOf(node: Node | undefined, name: string): readonly (Node | undefined)[] {
  return node?.op.name === name ? node.inputs : [];
}

/** The first match of a commutative op's operands, in either order. */
export function eitherWay<T>(
  node: Node | undefined,
  name: 'add' | 'mul',
  match: (a: Node, b: Node) => T | undefined,
): T | undefined {
  if (node?.op.name !== name) return undefined;
  const [a, b] = node.inputs;
  return match(a, b) ?? match(b, a);
}

/** A number that is the same in every call. */
export function literalOf(node: Node | undefined): number | undefined {
  return node?.kind === 'scalar' && typeof node.attrs.value === 'number' ? node.attrs.value : undefined;
}

/** The `x` of `1 / x`. */
export function inverseOf(node: Node | undefined): Node | undefined {
  const [one, divisor] = operandsOf(node, 'div');
  return literalOf(one) === 1 ? divisor : operandsOf(node, 'reciprocal')[0];
}

/** The two sides of `a / b`, or of `a * (1 / b)`. */
export function quotientOf(node: Node): readonly (Node | undefined)[] {
  const product = eitherWay(node, 'mul', (dividend, factor) => {
    const divisor = inverseOf(factor);
    return divisor && [dividend, divisor];
  });
  return product ?? operandsOf(node, 'div');
}

export interface Reduced {
  readonly input: Node;
  readonly dims: readonly number[];
  /** The reduction itself. */
  readonly node: Node;
}

/** A reduction that keeps its dimensions, or gets them back from a reshape. */
export function reductionOf(kept: Node | undefined, name: string): Reduced | undefined {
  const expanded = operandsOf(kept, 'expand')[0];
  const shaped = expanded ?? kept;
  const node = operandsOf(shaped, 'reshape')[0] ?? shaped;
  if (shaped === undefined || node?.op.name !== name) return undefined;
  const { dims } = node.attrs as { dims: readonly number[] };
  const [input] = node.inputs;
  // One with no dimensions left broadcasts all the same.
  const lead = input.shape.length - shaped.shape.length;
  const aligned =
    lead >= 0 &&
    input.shape.every((size, dim) => knownEqual(shaped.shape[dim - lead] ?? 1, dims.includes(dim) ? 1 : size));
  return aligned && (expanded === undefined || sameShape(kept as Node, input)) ? { input, dims, node } : undefined;
}

export function sameShape(a: Node, b: Node): boolean {
  return a.shape.length === b.shape.length && a.shape.every((size, dim) => knownEqual(size, b.shape[dim]));
}
