// Dimensions that the caller has declared to vary, so that no variant is compiled for their first size.
import type { View } from '../execute/view.js';
import { getOrAdd } from '../support/collections.js';
import { checkTensor } from '../tensor/apply.js';
import { checkArity, checkDim } from '../tensor/arguments.js';
import type { Tensor } from '../tensor/tensor.js';
import type { Slot } from './guards.js';
import type { Dynamism } from './specialise.js';
import type { Step } from './trace-tree.js';

/** By view, which a pure call's stand-in shares with the caller's tensor. */
const marks = new WeakMap<View, Set<number>>();

/**
 * Declares that this dimension of a tensor differs between calls, and returns the tensor. The first variant that is
 * compiled for a call with it then serves other sizes too. Mark the tensor that you pass: results of ops are not marked.
 */
export function markDynamic(input: Tensor, dim: number): Tensor {
  const op = 'markDynamic';
  checkArity(op, arguments, 2);
  const { shape, view } = checkTensor(op, input);
  if (shape.length === 0) throw new RangeError(`${op}: the tensor has no dimensions`);
  const at = checkDim(op, dim, shape.length);
  // One that a compiled caller is still computing is no input of any graph.
  if (view !== undefined) getOrAdd(marks, view, () => new Set<number>()).add(at);
  return input;
}

/**
 * The marked slots, and those that look as if they follow from one: the same size in another input, or a multiple of it
 * in a stride or among an op's numbers. Left fixed, they would pin the marked size through the shape rules.
 */
export function declaredSlots(
  slots: readonly Slot[],
  numbers: readonly number[],
  viewOf: (step: Step) => View | undefined,
): Map<number, Dynamism> {
  const marked = slots.map(({ step }) => {
    const view = viewOf(step);
    return view && marks.get(view);
  });
  const isMarked = (slot: number): boolean =>
    slots[slot].kind === 'size' && marked[slot]?.has(slots[slot].index) === true;
  const sizes = [...new Set(numbers.filter((_, slot) => isMarked(slot)))];
  const follows = ({ kind, step: { entry } }: Slot, slot: number): boolean => {
    const value = numbers[slot];
    if (entry?.captured === true) return false;
    if (entry !== undefined && kind === 'size') return marked[slot] === undefined && sizes.includes(value);
    return sizes.some((size) => (size > 1 ? value > 0 && value % size === 0 : value === size && kind !== 'stride'));
  };
  const declared = new Map<number, Dynamism>();
  slots.forEach((each, slot) => {
    if (isMarked(slot)) declared.set(slot, 'changing');
    else if (follows(each, slot)) declared.set(slot, 'speculative');
  });
  return declared;
}
