// What a kernel computes at one point of its loops. Equal values are one object.
import type { Scalar } from '../ir/node.js';
import { pointwiseRow } from '../ir/pointwise.js';
import { formatScalar } from '../ir/print.js';
import { atomsOf } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import type { Allocation } from '../program/place.js';
import { getOrAdd } from '../support/collections.js';
import type { DType } from '../support/dtype.js';
import type { IndexingOp } from '../support/fault.js';
import { axes, axesOf, Division, Varying } from './position.js';
import type { Position } from './position.js';

export type Form =
  | { readonly kind: 'scalar'; readonly value: Scalar }
  | { readonly kind: 'load'; readonly allocation: Allocation; readonly position: Position }
  | { readonly kind: 'position'; readonly position: Position }
  /** The matmul's result, in its epilogue. */
  | { readonly kind: 'product' }
  | { readonly kind: 'cast' }
  | { readonly kind: 'pointwise'; readonly name: string }
  | { readonly kind: 'reduce'; readonly name: string }
  /** An index from a tensor, once it is known to be in range. */
  | { readonly kind: 'checkedIndex'; readonly limit: Size; readonly origin: IndexingOp };

export type Value = Form & {
  readonly id: number;
  readonly dtype: DType;
  readonly operands: readonly Value[];
  /** The loops in which it changes. It is computed outside all others. */
  readonly axes: number;
  /** How many reductions, one after the other, it waits for. */
  readonly phase: number;
};

/** A position that comes from the data. */
export class Indirect extends Varying {
  constructor(
    readonly value: Value,
    limit: Size,
  ) {
    super(`value${value.id}`, limit, value.axes);
  }
}

function indirectValuesIn(position: Position): Value[] {
  return atomsOf(position).flatMap((atom) => {
    if (atom instanceof Indirect) return [atom.value];
    return atom instanceof Division ? indirectValuesIn(atom.dividend) : [];
  });
}

export function costOf(value: Value): number {
  if (value.kind === 'pointwise') return pointwiseRow(value.name).cost;
  return value.kind === 'scalar' ? 0 : 1 + Number(value.kind === 'load');
}

/** The roots and all that they need, operands first. `enters` can stop the walk at a value. */
export function valuesUnder(roots: readonly Value[], enters: (value: Value) => boolean = () => true): Value[] {
  const found = new Set<Value>();
  const visit = (value: Value): void => {
    if (found.has(value) || !enters(value)) return;
    value.operands.forEach(visit);
    found.add(value);
  };
  roots.forEach(visit);
  return [...found];
}

export class ValueTable {
  private readonly values = new Map<string, Value>();
  private readonly allocationIds = new Map<Allocation, number>();

  get size(): number {
    return this.values.size;
  }

  make(form: Form, dtype: DType, inputs: readonly Value[] = []): Value {
    const key = `${form.kind} ${dtype} ${this.detailOf(form)} ${inputs.map((input) => input.id).join()}`;
    return getOrAdd(this.values, key, () => {
      const position = 'position' in form ? form.position : 0;
      const operands = position === 0 ? inputs : inputs.concat(indirectValuesIn(position));
      let [phase, varying] = [0, axesOf(position)];
      for (const operand of operands) {
        phase = Math.max(phase, operand.phase);
        varying |= operand.axes;
      }
      if (form.kind === 'reduce') phase++;
      if (form.kind === 'reduce' || form.kind === 'product') varying = axes.outer | axes.inner;
      // Not a spread, which is several times slower for objects of many forms.
      return Object.assign({ id: this.values.size, dtype, operands, axes: varying, phase }, form);
    });
  }

  private detailOf(form: Form): string {
    switch (form.kind) {
      case 'scalar':
        return formatScalar(form.value);
      case 'load':
        return `${getOrAdd(this.allocationIds, form.allocation, () => this.allocationIds.size)} ${form.position.toString()}`;
      case 'position':
        return form.position.toString();
      case 'pointwise':
      case 'reduce':
        return form.name;
      case 'checkedIndex':
        return `${form.origin} ${form.limit.toString()}`;
      case 'product':
      case 'cast':
        break;
    }
    return '';
  }
}
