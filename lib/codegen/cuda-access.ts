// What a GPU kernel's positions allow: 32-bit arithmetic, and loads and stores of several elements at once.
import { atomsOf, fromAtom, fromTerms, product, substitute, termsOf } from '../ir/size.js';
import type { Atom, Size } from '../ir/size.js';
import { assumeLess } from '../ir/symbols.js';
import { accessOf } from '../loops/access.js';
import { vectorAxisOf } from '../loops/loops.js';
import { axes, Division, Varying } from '../loops/position.js';
import type { Axis, Position } from '../loops/position.js';
import type { FusedKernel } from '../loops/schedule.js';
import { valuesUnder } from '../loops/value.js';
import type { Allocation } from '../program/place.js';
import { bytesPerElement } from '../support/dtype.js';

interface Access {
  readonly allocation: Allocation;
  readonly position: Position;
}

/** Leaves room for a loop's counter to pass its end by a whole grid. */
const narrowIndexLimit = 2 ** 31 - 2 ** 24;

function positionsOf({ stores }: FusedKernel): (Access | { readonly position: Position })[] {
  return [...stores, ...valuesUnder(stores.map((store) => store.value)).filter((value) => 'position' in value)];
}

/** Bounds on the dividends in a position. */
function dividendBounds(position: Position): Size[] {
  return atomsOf(position).flatMap((atom) => {
    if (!(atom instanceof Division)) return [];
    const positive = fromTerms(termsOf(atom.dividend).filter(({ coefficient }) => coefficient > 0));
    const bound = substitute(positive, (factor) => (factor instanceof Varying ? factor.extent : fromAtom(factor)));
    return [bound, ...dividendBounds(atom.dividend)];
  });
}

/** Unsigned sums and products wrap harmlessly, so only the results and what is divided have to fit. It is guarded. */
export function fitsNarrowIndex(kernel: FusedKernel): boolean {
  const bounds = positionsOf(kernel).flatMap((item) => [
    ...('allocation' in item ? [item.allocation.length] : []),
    ...dividendBounds(item.position),
  ]);
  return [product(Object.values(kernel.domain)), ...bounds].every((bound) => assumeLess(bound, narrowIndexLimit));
}

/** The sizes that must be multiples of `lanes` for this one to be, or nothing if it plainly is not. */
function multiplesFor(size: Size, lanes: number, isMultiple: (atom: Atom) => boolean): Size[] | undefined {
  const sizes = termsOf(size)
    .filter(({ coefficient, factors }) => coefficient % lanes !== 0 && !factors.some(isMultiple))
    .map(({ coefficient, factors }) =>
      fromTerms([{ coefficient, factors: factors.filter((atom) => !(atom instanceof Varying)) }]),
    );
  return sizes.some((each) => typeof each === 'number') ? undefined : sizes;
}

/** The same, for a position whose lanes are one aligned pack. */
export function packMultiples(position: Position, axis: Axis, lanes: number): Size[] | undefined {
  if (accessOf(position, axis, true) !== 'contiguous') return undefined;
  const counts = (atom: Atom): boolean =>
    atom instanceof Varying && (atom.axes & axes[axis]) !== 0 && accessOf(fromAtom(atom), axis, true) === 'contiguous';
  return multiplesFor(position, lanes, counts);
}

export interface Vectors {
  readonly lanes: number;
  /** What the kernel has to check before it uses them: sizes that the lanes divide, and aligned inputs. */
  readonly multiples: readonly Size[];
  readonly inputs: readonly Access[];
}

export const noVectors: Vectors = { lanes: 1, multiples: [], inputs: [] };

/** Up to 16 bytes of the narrowest operand, and at most 8 lanes. */
export function vectorsOf(kernel: FusedKernel): Vectors {
  const axis = vectorAxisOf(kernel.domain);
  const contiguous = positionsOf(kernel)
    .filter((item) => 'allocation' in item)
    .filter(({ position }) => accessOf(position, axis, true) === 'contiguous');
  const narrowest = Math.min(16, ...contiguous.map(({ allocation }) => bytesPerElement[allocation.dtype]));
  for (let lanes = Math.min(8, 16 / narrowest); lanes > 1; lanes /= 2) {
    const ofLength = multiplesFor(kernel.domain[axis], lanes, () => false);
    const packed = contiguous.filter(({ position }) => packMultiples(position, axis, lanes) !== undefined);
    if (ofLength === undefined || packed.length === 0) continue;
    const multiples = [...ofLength, ...packed.flatMap(({ position }) => packMultiples(position, axis, lanes) ?? [])];
    return {
      lanes,
      multiples,
      inputs: packed.filter(({ allocation }) => allocation.input !== undefined || allocation.isWindow),
    };
  }
  return noVectors;
}
