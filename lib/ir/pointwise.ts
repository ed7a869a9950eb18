// The pointwise primitives. Operands broadcast and share one dtype. native/kernels/pointwise.h has a function for each.
import { isFloat } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import type { Op } from './node.js';
import { defineOp } from './registry.js';
import { broadcast } from './shape.js';
import type { TensorType } from './shape.js';

const domains = {
  any: (): boolean => true,
  number: (dtype: DType): boolean => dtype !== 'bool',
  float: isFloat,
  integer: (dtype: DType): boolean => !isFloat(dtype),
} as const;

export interface PointwiseRow {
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
  add: { takes: 'any', cost: 1 },
  sub: { takes: 'number', cost: 1 },
  mul: { takes: 'any', cost: 1 },
  div: { takes: 'float', cost: 6 },
  atan2: { takes: 'float', cost: 30 },
  pow: { takes: 'number', cost: 100 },
  maximum: { takes: 'any', cost: 2 },
  minimum: { takes: 'any', cost: 2 },
  eq: { takes: 'any', cost: 1, gives: 'bool' },
  ne: { takes: 'any', cost: 1, gives: 'bool' },
  lt: { takes: 'any', cost: 1, gives: 'bool' },
  le: { takes: 'any', cost: 1, gives: 'bool' },
  bitwiseAnd: { takes: 'integer', cost: 1 },
  bitwiseOr: { takes: 'integer', cost: 1 },
  bitwiseXor: { takes: 'integer', cost: 1 },
  fmod: { takes: 'number', cost: 100, checked: true },
  remainder: { takes: 'number', cost: 100, checked: true },
  truncDiv: { takes: 'number', cost: 50, checked: true },
  floorDiv: { takes: 'number', cost: 100, checked: true },
  /** The operands are the value if true, the value if false, and then the condition. */
  where: { takes: 'any', cost: 1 },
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
