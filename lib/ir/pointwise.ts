// The pointwise primitives. Operands broadcast and share one dtype. native/kernels/pointwise.h has a function for each.
import { isFloat } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import type { Op } from './node.js';
import { defineOp } from './registry.js';
import { broadcast } from './shape.js';
import type { TensorType } from './shape.js';
import { storable } from './signature.js';

const domains = {
  any: (): boolean => true,
  number: (dtype: DType): boolean => dtype !== 'bool',
  float: isFloat,
  integer: (dtype: DType): boolean => !isFloat(dtype),
} as const;

export interface PointwiseRow {
  /** By default 1. */
  readonly operands?: 2 | 3;
  readonly takes: keyof typeof domains;
  /** Roughly, in additions. Fusion weighs computing a value again against storing it. */
  readonly cost: number;
  readonly gives?: 'bool';
  /** It can meet an error in the data. */
  readonly checked?: true;
}

const rows = {
  /** The same values, in a contiguous buffer of their own. */
  copy: { takes: 'any', cost: 0 },
  neg: { takes: 'number', cost: 1 },
  abs: { takes: 'number', cost: 1 },
  exp: { takes: 'float', cost: 16 },
  exp2: { takes: 'float', cost: 16 },
  expm1: { takes: 'float', cost: 20 },
  log1p: { takes: 'float', cost: 30 },
  log2: { takes: 'float', cost: 20 },
  log10: { takes: 'float', cost: 20 },
  log: { takes: 'float', cost: 20 },
  sqrt: { takes: 'float', cost: 8 },
  erf: { takes: 'float', cost: 20 },
  erfc: { takes: 'float', cost: 60 },
  erfinv: { takes: 'float', cost: 50 },
  tanh: { takes: 'float', cost: 20 },
  sinh: { takes: 'float', cost: 30 },
  cosh: { takes: 'float', cost: 24 },
  sin: { takes: 'float', cost: 36 },
  cos: { takes: 'float', cost: 36 },
  tan: { takes: 'float', cost: 44 },
  floor: { takes: 'float', cost: 4 },
  ceil: { takes: 'float', cost: 4 },
  round: { takes: 'float', cost: 4 },
  trunc: { takes: 'float', cost: 6 },
  /** Of the value as it is computed, so an int8 has 32 bits. */
  popcount: { takes: 'integer', cost: 7 },
  add: { operands: 2, takes: 'any', cost: 1 },
  sub: { operands: 2, takes: 'number', cost: 1 },
  mul: { operands: 2, takes: 'any', cost: 1 },
  div: { operands: 2, takes: 'float', cost: 6 },
  atan2: { operands: 2, takes: 'float', cost: 30 },
  copysign: { operands: 2, takes: 'float', cost: 2 },
  pow: { operands: 2, takes: 'number', cost: 100 },
  maximum: { operands: 2, takes: 'any', cost: 2 },
  minimum: { operands: 2, takes: 'any', cost: 2 },
  eq: { operands: 2, takes: 'any', cost: 1, gives: 'bool' },
  ne: { operands: 2, takes: 'any', cost: 1, gives: 'bool' },
  lt: { operands: 2, takes: 'any', cost: 1, gives: 'bool' },
  le: { operands: 2, takes: 'any', cost: 1, gives: 'bool' },
  bitwiseAnd: { operands: 2, takes: 'integer', cost: 1 },
  bitwiseOr: { operands: 2, takes: 'integer', cost: 1 },
  bitwiseXor: { operands: 2, takes: 'integer', cost: 1 },
  bitwiseLeftShift: { operands: 2, takes: 'integer', cost: 2 },
  bitwiseRightShift: { operands: 2, takes: 'integer', cost: 2 },
  fmod: { operands: 2, takes: 'number', cost: 100, checked: true },
  remainder: { operands: 2, takes: 'number', cost: 100, checked: true },
  truncDiv: { operands: 2, takes: 'number', cost: 50, checked: true },
  floorDiv: { operands: 2, takes: 'number', cost: 100, checked: true },
  /** The operands are the value if true, the value if false, and then the condition. */
  where: { operands: 3, takes: 'any', cost: 1 },
} as const satisfies Record<string, PointwiseRow>;

export type PointwiseName = keyof typeof rows;

export function pointwiseRow(name: string): PointwiseRow {
  return rows[name as PointwiseName];
}

/** The type of a result that has its operands' broadcast shape. */
export function broadcastType(op: string, inputs: readonly TensorType[], dtype: DType): TensorType {
  let { shape } = inputs[0];
  for (let i = 1; i < inputs.length; i++) shape = broadcast(op, shape, inputs[i].shape);
  return shape === inputs[0].shape && dtype === inputs[0].dtype ? inputs[0] : { shape, dtype };
}

function pointwiseOp(name: string, { takes, gives }: PointwiseRow): Op<undefined> {
  const accepts = domains[takes];
  return defineOp<undefined>({
    name,
    kind: 'pointwise',
    isView: false,
    infer(inputs) {
      const { dtype } = inputs[0];
      if (!accepts(dtype)) throw new TypeError(`${name}: does not take ${dtype} tensors`);
      if (inputs.length > 1 && inputs[1].dtype !== dtype) {
        throw new TypeError(`${name}: operands are ${dtype} and ${inputs[1].dtype}`);
      }
      if (inputs.length > 2 && inputs[2].dtype !== 'bool') {
        throw new TypeError(`${name}: the condition must be bool, not ${inputs[2].dtype}`);
      }
      return broadcastType(name, inputs, gives ?? dtype);
    },
  });
}

export const pointwise = Object.fromEntries(
  Object.entries(rows).map(([name, row]) => [name, pointwiseOp(name, row)]),
) as Readonly<Record<PointwiseName, Op<undefined>>>;

for (const op of Object.values(pointwise))
  storable(op, { operands: ['t', 'tt|tn|nt', '(?:tt|tn|nt)t'][(pointwiseRow(op.name).operands ?? 1) - 1] });
