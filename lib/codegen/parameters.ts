import type { Scalar } from '../ir/node.js';
import { formatTerms, fromAtom, fromTerms, minus, termsOf } from '../ir/size.js';
import type { Atom, Size } from '../ir/size.js';
import { Varying } from '../loops/position.js';
import type { Position } from '../loops/position.js';
import { flatPlace } from '../program/place.js';
import type { Allocation, Place } from '../program/place.js';
import { getOrAdd } from '../support/collections.js';
import { constantMark } from './kernel-set.js';

/** What a kernel takes at launch. Numbered in the order of use, so that equal kernels get equal text. */
export class Parameters {
  readonly places: Place[] = [];
  readonly sizes: Size[] = [];
  readonly scalars: Scalar[] = [];
  private readonly names = new Map<unknown, string>();
  private readonly pointers = new Map<Allocation, Map<string, string>>();

  /**
   * A pointer, and the position from there. An offset that the loops do not change goes into the pointer, so that the
   * steps of an unrolled loop share a kernel.
   */
  address(allocation: Allocation, position: Position): [pointer: string, position: Position] {
    const terms = termsOf(position);
    const invariant = terms.filter(({ factors }) => !factors.some((atom) => atom instanceof Varying));
    const offset = terms.every(({ coefficient }) => coefficient > 0) ? fromTerms(invariant) : 0;
    const pointers = getOrAdd(this.pointers, allocation, () => new Map<string, string>());
    const name = getOrAdd(pointers, offset.toString(), () => `p${this.places.push(flatPlace(allocation, offset)) - 1}`);
    return [name, minus(position, offset)];
  }

  symbol(atom: Atom): string {
    return getOrAdd(this.names, atom.key, () => `s${this.sizes.push(fromAtom(atom)) - 1}`);
  }

  /** A double, which a `KernelSet` spells. Two uses share a parameter only if they have one `role`. */
  scalar(role: object, value: Scalar): string {
    return getOrAdd(this.names, role, () => constantMark(this.scalars.push(value) - 1));
  }

  size(size: Size): string {
    return formatTerms(termsOf(size), (atom) => this.symbol(atom));
  }
}
