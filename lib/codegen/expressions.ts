// The arithmetic that C++ and CUDA spell alike: their headers have functions of the same names.
import { pointwiseRow } from '../ir/pointwise.js';
import type { Value } from '../loops/value.js';
import { dtypeName, rounded } from './cpp-names.js';

export type Operation = Extract<Value, { kind: 'cast' | 'pointwise' }>;

/** An op that can meet an error in the data first takes `reporter`. */
export function printOperation(value: Operation, operands: readonly string[], reporter: string): string {
  if (value.kind === 'cast')
    return value.operands[0].dtype === value.dtype ? operands[0] : `cast<${dtypeName(value.dtype)}>(${operands[0]})`;
  const { checked, gives } = pointwiseRow(value.name);
  const call = `op::${value.name}(${[...(checked ? [reporter] : []), ...operands].join(', ')})`;
  return gives ? call : rounded(value.dtype, call);
}

export function reductionType(name: string): string {
  return name[0].toUpperCase() + name.slice(1);
}
