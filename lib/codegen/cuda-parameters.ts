import type { Scalar } from '../ir/node.js';
import { formatTerms, termsOf } from '../ir/size.js';
import type { Atom, Size } from '../ir/size.js';
import { Varying } from '../loops/position.js';
import type { Position } from '../loops/position.js';
import { getOrAdd } from '../support/collections.js';
import { doubleLiteral } from './cpp-names.js';
import { Parameters } from './parameters.js';

/** In a `general` kernel, the numbers that are known are parameters too, so that it serves other shapes and scalars. */
export class CudaParameters extends Parameters {
  private readonly lifted = new Map<unknown, string>();

  constructor(private readonly general: boolean) {
    super();
  }

  get count(): number {
    return this.places.length + this.sizes.length + this.scalars.length;
  }

  /** A double. Two uses share a parameter only if they have one `role`, so equal numbers do not change the text. */
  scalarFor(role: unknown, value: Scalar): string {
    if (this.general || typeof value !== 'number')
      return getOrAdd(this.lifted, role, () => `c${this.scalars.push(value) - 1}`);
    if (Number.isNaN(value)) return 'notANumber()';
    return Number.isFinite(value) ? doubleLiteral(value) : `${value < 0 ? '-' : ''}infinity()`;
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
