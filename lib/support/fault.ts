/** What a kernel can report, in the order of `Fault` in native/kernels/abi.h. */
export const faultKinds = [
  'none',
  'badLaunch',
  'outOfMemory',
  'divisionByZero',
  'embedding',
  'indexSelect',
  'gather',
] as const;

export type FaultKind = (typeof faultKinds)[number];

/** A bad index is reported under the name of the op that met it. */
export type IndexingOp = Extract<FaultKind, 'embedding' | 'indexSelect' | 'gather'>;

export interface Fault {
  readonly kind: FaultKind;
  readonly value: bigint | number;
  readonly limit: number;
}

export function errorOf({ kind, value, limit }: Fault): Error {
  switch (kind) {
    case 'embedding':
    case 'indexSelect':
    case 'gather':
      return new RangeError(`${kind}: index ${value} is out of range for a dimension of size ${limit}`);
    case 'divisionByZero':
      return new RangeError(`integer division by zero: ${value} / 0`);
    case 'outOfMemory':
      return new RangeError(`out of memory: a run needs ${value} bytes for its intermediate results`);
    case 'badLaunch':
    case 'none':
      break;
  }
  return new Error(`a kernel refused its operands (check at line ${value}). This is a bug in tracefuse`);
}
