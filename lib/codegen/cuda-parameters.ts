import { formatTerms, termsOf } from '../ir/size.js';
import type { Atom, Size } from '../ir/size.js';
import { Varying } from '../loops/position.js';
import type { Position } from '../loops/position.js';
import { getOrAdd } from '../support/collections.js';
import { Parameters } from './parameters.js';

/** In a `general` kernel, the sizes that are known are parameters too, so that it serves other shapes. */
export class CudaParameters extends Parameters {
  private readonly lifted = new Map<string, string>();

  constructor(private readonly general: boolean) {
    super();
  }

  get count(): number {
    return this.places.length + this.sizes.length + this.scalars.length;
  }

  /** An `Index`. */
  sizeFor(role: string, size: Size): string {
    if (this.general) return `Index(${this.lift(role, size)})`;
    return typeof size === 'number' ? String(size) : `Index(${this.size(size)})`;
  }

  /** `nameOf` spells what changes as the loops run. Everything is converted to `type` before any arithmetic. */
  position(position: Position, type: string, nameOf: (atom: Varying) => string): string {
    const numbers = new Set<Atom>();
    const terms = termsOf(position).map((term, at) => {
      const magnitude = Math.abs(term.coefficient);
      if (!this.general || (magnitude === 1 && term.factors.length > 0)) return term;
      const number = { key: this.lift(`${position.toString()} #${at}`, magnitude) };
      numbers.add(number);
      return { coefficient: Math.sign(term.coefficient), factors: [number, ...term.factors] };
    });
    return formatTerms(terms, (atom) => {
      if (atom instanceof Varying) return nameOf(atom);
      return `${type}(${numbers.has(atom) ? atom.key : this.symbol(atom)})`;
    });
  }

  private lift(role: string, size: Size): string {
    return getOrAdd(this.lifted, role, () => `s${this.sizes.push(size) - 1}`);
  }
}
