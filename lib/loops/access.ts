// How a position moves from one lane of a vector to the next, which decides how it is loaded and stored.
import { fromAtom, fromTerms, minus, plus, substitute, termsOf, times } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { axes, Division, LoopVariable, Varying } from './position.js';
import type { Axis, Position } from './position.js';

/** A multiple of the lane count of every instruction set. */
const widestVector = 16;

export type Access = 'uniform' | 'contiguous' | 'scattered';

export function fillsVectors(size: Size): boolean {
  return termsOf(size).every((term) => term.coefficient % widestVector === 0);
}

/** A vector that starts at a multiple of its width never straddles a multiple of such a divisor. */
function staysInOnePeriod({ dividend, divisor }: Division, axis: Axis): boolean {
  return fillsVectors(divisor) && fillsVectors(minus(dividend, fromAtom(new LoopVariable(axis, 1))));
}

function stepOfAtom(atom: Varying, axis: Axis, aligned: boolean): Size | undefined {
  if (atom instanceof LoopVariable) return 1;
  if (!(atom instanceof Division)) return undefined;
  const step = stepOf(atom.dividend, axis, aligned);
  if (step === 0) return 0;
  return step === 1 && aligned && staysInOnePeriod(atom, axis) ? Number(atom.operator === '%') : undefined;
}

function stepOf(position: Position, axis: Axis, aligned: boolean): Size | undefined {
  let total: Size = 0;
  for (const { coefficient, factors } of termsOf(position)) {
    const moving = factors.filter((atom): atom is Varying => atom instanceof Varying && (atom.axes & axes[axis]) !== 0);
    if (moving.length === 0) continue;
    const step = moving.length === 1 ? stepOfAtom(moving[0], axis, aligned) : undefined;
    if (step === undefined) return undefined;
    total = plus(
      total,
      times(step, fromTerms([{ coefficient, factors: factors.filter((atom) => atom !== moving[0]) }])),
    );
  }
  return total;
}

/** `aligned`: every vector starts at a multiple of its width. */
export function accessOf(position: Position, axis: Axis, aligned: boolean): Access {
  const step = stepOf(position, axis, aligned);
  if (step === 0) return 'uniform';
  return step === 1 ? 'contiguous' : 'scattered';
}

/** The step along the lanes, of a position that is contiguous along the middle loop instead. A tile can transpose it. */
export function transposedStride(position: Position): Size | undefined {
  return stepOf(position, 'reduced', false) === 1 ? stepOf(position, 'inner', false) : undefined;
}

/** Where such a position is when the middle and inner loops start. */
export function tileOrigin(position: Position): Position {
  return substitute(position, (atom) => (atom instanceof LoopVariable && atom.axis !== 'outer' ? 0 : fromAtom(atom)));
}
