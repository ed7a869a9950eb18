// How the IR's names and numbers are spelt in C++. Nothing else gets into the source: no text of the user's does.
import { isFloat } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';

const types = {
  float32: { vector: 'F32', scalar: 'float' },
  float64: { vector: 'F64', scalar: 'double' },
  int64: { vector: 'I64', scalar: 'i64' },
  int32: { vector: 'I32', scalar: 'i32' },
} as const;

/** What a dtype is while it is in registers. */
export function computedDType(dtype: DType): keyof typeof types {
  if (dtype === 'float64' || dtype === 'int64') return dtype;
  return isFloat(dtype) ? 'float32' : 'int32';
}

export function vectorType(dtype: DType): string {
  return types[computedDType(dtype)].vector;
}

export function scalarType(dtype: DType): string {
  return types[computedDType(dtype)].scalar;
}

export function dtypeName(dtype: DType): string {
  return `DType::${dtype === 'bool' ? 'boolean' : dtype}`;
}

/** Brings a result back into the range of a dtype that computes in a wider one. */
export function rounded(dtype: DType, expression: string): string {
  return computedDType(dtype) === dtype ? expression : `roundTo<${dtypeName(dtype)}>(${expression})`;
}

/** A double with the very same bits. */
export function doubleLiteral(value: number): string {
  if (Number.isNaN(value)) return '__builtin_nan("")';
  const sign = value < 0 || Object.is(value, -0) ? '-' : '';
  const digits = Number.isFinite(value) ? String(Math.abs(value)) : '__builtin_inf()';
  return sign + (/^\d+$/.test(digits) ? `${digits}.0` : digits);
}
