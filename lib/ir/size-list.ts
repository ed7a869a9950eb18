// Sizes that are evaluated on every call. A large model's run leaves nothing else in the cache, so they lie in one
// array: as objects, each would cost several reads from memory.
import { termsOf } from './size.js';
import type { Atom, Size } from './size.js';
import { evaluateAtom, SlotAtom } from './symbols.js';

export class SizeList {
  /** For each size its number of terms, and for each term its number of factors, and then their slots. A negative one counts among `derived`. */
  private readonly structure: Int32Array;
  private readonly coefficients: Float64Array;
  private readonly values: Float64Array;
  private readonly derived: Atom[] = [];

  constructor(sizes: readonly Size[]) {
    const [structure, coefficients]: number[][] = [[], []];
    for (const terms of sizes.map(termsOf)) {
      structure.push(terms.length);
      for (const { coefficient, factors } of terms) {
        coefficients.push(coefficient);
        structure.push(
          factors.length,
          ...factors.map((atom) => (atom instanceof SlotAtom ? atom.slot : -this.derived.push(atom))),
        );
      }
    }
    this.structure = new Int32Array(structure);
    this.coefficients = new Float64Array(coefficients);
    this.values = new Float64Array(sizes.length);
  }

  /** The next call overwrites the result. */
  evaluate(numbers: readonly number[]): Float64Array {
    const { structure, coefficients, values } = this;
    for (let size = 0, term = 0, at = 0; size < values.length; size++) {
      let total = 0;
      for (let terms = structure[at++]; terms > 0; terms--) {
        let value = coefficients[term++];
        for (let factors = structure[at++]; factors > 0; factors--) {
          const slot = structure[at++];
          value *= slot >= 0 ? numbers[slot] : evaluateAtom(this.derived[~slot], numbers);
        }
        total += value;
      }
      values[size] = total;
    }
    return values;
  }
}
