// Where two traces of one function part ways.
import { isDeepStrictEqual } from 'node:util';
import { sameAttrs } from '../capture/trace-tree.js';
import { layoutKey } from '../execute/view.js';
import { sameItems } from '../support/collections.js';
import { bytesNow } from '../tensor/raw-bytes.js';
import type { Tensor } from '../tensor/tensor.js';
import type { OpNode } from './graph.js';
import { calledName, placeOf } from './trace.js';
import type { Trace, TracedNode } from './trace.js';

function haveSameElements(a: Tensor, b: Tensor): boolean {
  if (a === b) return true;
  if (a.dtype !== b.dtype || !sameItems(a.type.shape, b.type.shape)) return false;
  const [left, right] = [a.materialise('eagerUse'), b.materialise('eagerUse')];
  if (left.storage === right.storage && layoutKey(left) === layoutKey(right)) return true;
  return Buffer.compare(bytesNow(a).slice(), bytesNow(b)) === 0;
}

/** Apart from their numbers. */
function areAlike(a: TracedNode, b: TracedNode): boolean {
  if (a.kind !== 'op' || b.kind !== 'op')
    return (
      a.kind === b.kind &&
      (a.kind === 'key' || haveSameElements((a as { tensor: Tensor }).tensor, (b as { tensor: Tensor }).tensor))
    );
  return (
    a.op === b.op &&
    a.sizes.length === b.sizes.length &&
    a.operands.length === b.operands.length &&
    a.operands.every(
      (operand, at) =>
        operand === b.operands[at] || (typeof operand !== 'number' && typeof b.operands[at] !== 'number'),
    ) &&
    (a.attrs === b.attrs || sameAttrs(a.attrs, b.attrs))
  );
}

/** The first node that differs in more than its numbers. The count of nodes stands for the result. */
export function firstDifference(a: Trace, b: Trace): number | undefined {
  const shared = Math.min(a.nodes.length, b.nodes.length);
  for (let at = 0; at < shared; at++) if (!areAlike(a.nodes[at], b.nodes[at])) return at;
  return a.nodes.length === b.nodes.length && isDeepStrictEqual(a.result, b.result) ? undefined : shared;
}

/** Its scalars, and then its sizes. */
export function numbersOf<N>({ operands, sizes }: OpNode<N>): readonly N[] {
  if (operands.every((operand) => typeof operand === 'number')) return sizes;
  return [...operands.flatMap((operand) => (typeof operand === 'number' ? [] : [operand.scalar])), ...sizes];
}

/** An imported model may have cast a size to float32, which rounds a large one. */
export function isSameNumber(computed: number, traced: number, { part }: TracedNode): boolean {
  return Object.is(computed, traced) || (part !== undefined && computed > 2 ** 24 && Math.fround(computed) === traced);
}

function describeNode(node: TracedNode | undefined): string {
  if (node === undefined) return 'has returned';
  const what = node.kind === 'op' ? `calls ${calledName(node)}` : 'uses a tensor from outside';
  return `${what} ${placeOf(node)}`;
}

/** The traces have their sites. `whens` says with what arguments each was made. */
export function describeDifference(traces: readonly [Trace, Trace], whens: readonly [string, string]): string {
  const at = firstDifference(...traces) ?? Infinity;
  const [a, b] = traces.map(({ nodes }) => nodes.at(at));
  if (a === undefined && b === undefined)
    return `the function returns one thing ${whens[0]}, and another ${whens[1]}. Only the tensors in its result may differ`;
  if (a?.kind === 'weight' && b?.kind === 'weight') {
    return (
      `the tensor that is used ${placeOf(a)} has other elements ${whens[1]} than ${whens[0]}. An export has ` +
      'no state, and no Generator of its own: pass the tensor as an argument, or compute it with ops'
    );
  }
  return (
    `${whens[0]} the function ${describeNode(a)}, but ${whens[1]} it ${describeNode(b)}, or takes other operands there. ` +
    'An export is one sequence of ops: it cannot branch or loop on a symbolic size, or on state'
  );
}
