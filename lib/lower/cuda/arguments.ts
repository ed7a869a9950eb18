import type { Size } from '../../ir/size.js';
import type { Place } from '../../program/place.js';

/** Collects a hand-written kernel's parameters while its body is printed. */
export class KernelArguments {
  readonly operands: Place[] = [];
  readonly sizes: Size[] = [];

  /** With `fixed`, the numbers that are known are printed, so that the compiler can fold them. */
  constructor(private readonly fixed: boolean) {}

  pointer(place: Place): string {
    return `p${this.operands.push(place) - 1}`;
  }

  list(...sizes: readonly Size[]): string {
    const name = (size: Size): string =>
      this.fixed && typeof size === 'number' ? String(size) : `s${this.sizes.push(size) - 1}`;
    return sizes.map(name).join(', ');
  }
}
