// Sizes that are evaluated on every call. A large model's run leaves nothing else in the cache, so they lie in one
// array: as objects, each would cost several reads from memory.
import { termsOf } from './size.js';
import type { Size } from './size.js';
import type { SizeSymbol } from './symbols.js';

export class SizeList {
  /** For each size its number of terms, and for each term its number of factors, and then their slots. */
  private readonly structure: Int32Array;
  private readonly coefficients: Float64Array;
  private readonly values: Float64Array;

  constructor(sizes: readonly Size[]) {
    const [structure, coefficients]: number[][] = [[], []];
    for (const terms of sizes.map(termsOf)) {
      structure.push(terms.length);
      for (const { coefficient, factors } of terms) {
        coefficients.push(coefficient);
        structure.push(factors.length, ...factors.map((symbol) => (symbol as SizeSymbol).slot));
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
        for (let factors = structure[at++]; factors > 0; factors--) value *= numbers[structure[at++]];
        total += value;
      }
      values[size] = total;
    }
    return values;
  }
}
