// The compiler decides by the sizes of one call, and pins a size that is 0 there. A variant that admits empty tensors is
// therefore compiled for a call that might have been: the same one, with elements in each tensor whose size changes.
import type { Node } from '../ir/node.js';
import { product, termsOf } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { assumeEqual, Assumptions, evaluate, slotsIn } from '../ir/symbols.js';
import type { Steps } from '../support/steps.js';
import { replaySteps } from './specialise.js';
import type { Specialisation } from './specialise.js';

/** The least size that is neither empty nor broadcast. */
const plainSize = 2;

/** Learns which sizes follow from others, but never that one has to be 0. */
class Relations extends Assumptions {
  override assumeZero(size: Size): void {
    if (termsOf(size).length > 1) super.assumeZero(size);
  }
}

function relateTotals(node: Node): void {
  if (node.kind === 'reshape') assumeEqual(product(node.inputs[0].shape), product(node.shape));
}

/** The slots in `kept` stay as they are in the real call. */
export function* hintsWithoutEmpties(request: Specialisation, kept: ReadonlySet<number>): Steps<readonly number[]> {
  const { numbers, dynamism } = request;
  const varies = (slot: number): boolean =>
    !kept.has(slot) && (dynamism[slot] === 'changing' || (dynamism[slot] === 'speculative' && numbers[slot] === 0));
  const isSmall = (slot: number): boolean => varies(slot) && numbers[slot] >= 0 && numbers[slot] < plainSize;
  if (!numbers.some((_, slot) => isSmall(slot))) return numbers;

  const relations = new Relations(numbers);
  const size = (slot: number): Size => (varies(slot) ? relations.sizeAt(slot) : numbers[slot]);
  const nodes = yield* replaySteps(request, relations, { size, scalar: (slot) => numbers[slot] }, relateTotals);
  const free = [...numbers];
  for (const { shape } of nodes) for (const slot of shape.flatMap(slotsIn)) if (isSmall(slot)) free[slot] = plainSize;
  return numbers.map((_, slot) => evaluate(size(slot), free));
}
