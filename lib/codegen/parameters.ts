import type { Scalar } from '../ir/node.js';
import { formatTerms, fromAtom, minus, termsOf } from '../ir/size.js';
import type { Atom, Size } from '../ir/size.js';
import type { Position } from '../loops/position.js';
import { flatPlace } from '../program/place.js';
import type { Allocation, Place } from '../program/place.js';
import { getOrAdd } from '../support/collections.js';
import { doubleLiteral } from './cpp-names.js';

/** What a kernel takes at launch. Numbered in the order of use, so that equal kernels get equal text. */
export class Parameters {
  readonly places: Place[] = [];
  readonly sizes: Size[] = [];
  readonly scalars: Scalar[] = [];
  private readonly names = new Map<string | number, string>();
  private readonly pointers = new Map<Allocation, Map<number, string>>();

  /**
   * A pointer, and the position from there. A constant offset goes into the pointer, so that the steps of an unrolled
   * loop share a kernel.
   */
  address(allocation: Allocation, position: Position): [pointer: string, position: Position] {
    const terms = termsOf(position);
    const constant = terms.every(({ coefficient }) => coefficient > 0)
      ? terms.find(({ factors }) => factors.length === 0)
      : undefined;
    const offset = constant?.coefficient ?? 0;
    const pointers = getOrAdd(this.pointers, allocation, () => new Map<number, string>());
    const name = getOrAdd(pointers, offset, () => `p${this.places.push(flatPlace(allocation, offset)) - 1}`);
    return [name, minus(position, offset)];
  }

  symbol(atom: Atom): string {
    return getOrAdd(this.names, atom.key, () => `s${this.sizes.push(fromAtom(atom)) - 1}`);
  }

  scalar(value: Scalar): string {
    if (typeof value === 'number') return doubleLiteral(value);
    return getOrAdd(this.names, value.slot, () => `call.scalars[${this.scalars.push(value) - 1}]`);
  }

  size(size: Size): string {
    return formatTerms(termsOf(size), (atom) => this.symbol(atom));
  }
}
