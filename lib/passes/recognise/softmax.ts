// exp(x) / sum(exp(x)) with no maximum taken off is left alone: it overflows where a softmax does not.
import { makeNode } from '../../ir/node.js';
import type { Node } from '../../ir/node.js';
import { logSoftmax, softmax } from '../../ops/norms.js';
import { sameItems } from '../../support/collections.js';
import { operandsOf, quotientOf, recogniser, reductionOf } from './match.js';

/** The `x` of `x - max(x)`, along the same dimension as a sum of its exponentials. */
function shiftedInput(
  shifted: Node | undefined,
  total: Node | undefined,
): { x: Node; dims: readonly number[] } | undefined {
  const [x, subtracted] = operandsOf(shifted, 'sub');
  const [peak, sum] = [reductionOf(subtracted, 'max'), reductionOf(total, 'sum')];
  if (peak === undefined || sum === undefined || peak.input !== x) return undefined;
  const fits = operandsOf(sum.input, 'exp')[0] === shifted && sameItems(peak.dims, sum.dims) && sum.dims.length === 1;
  return fits ? { x, dims: sum.dims } : undefined;
}

function asSoftmax(node: Node): Node | undefined {
  const [weights, total] = quotientOf(node);
  const found = shiftedInput(operandsOf(weights, 'exp')[0], total);
  return found && makeNode(softmax, [found.x], { dims: found.dims });
}

function asLogSoftmax(node: Node): Node | undefined {
  const [shifted, logarithm] = operandsOf(node, 'sub');
  const found = shiftedInput(shifted, operandsOf(logarithm, 'log')[0]);
  return found && makeNode(logSoftmax, [found.x], { dims: found.dims });
}

export const recogniseSoftmax = recogniser(
  'recognise-softmax',
  ['exp'],
  () => (node) => asSoftmax(node) ?? asLogSoftmax(node),
);
