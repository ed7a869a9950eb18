// How the IR's names and numbers are spelt in C++. Nothing else gets into the source: no text of the user's does.
import type { DType } from '../support/dtype.js';

const vectorTypes: Readonly<Record<DType, string>> = {
  float32: 'F32',
  float64: 'F64',
  float16: 'F32',
  bfloat16: 'F32',
  int64: 'I64',
  int32: 'I32',
  int8: 'I32',
  uint8: 'I32',
  bool: 'I32',
};

export function vectorType(dtype: DType): string {
  return vectorTypes[dtype];
}

export function dtypeName(dtype: DType): string {
  return `DType::${dtype === 'bool' ? 'boolean' : dtype}`;
}

/** Brings a result back into the range of a dtype that computes in a wider one. */
export function rounded(dtype: DType, expression: string): string {
  const native = dtype === 'float32' || dtype === 'float64' || dtype === 'int64' || dtype === 'int32';
  return native ? expression : `roundTo<${dtypeName(dtype)}>(${expression})`;
}

/** A double with the very same bits. */
export function doubleLiteral(value: number): string {
  if (Number.isNaN(value)) return '__builtin_nan("")';
  const sign = value < 0 || Object.is(value, -0) ? '-' : '';
  const digits = Number.isFinite(value) ? String(Math.abs(value)) : '__builtin_inf()';
  return sign + (/^\d+$/.test(digits) ? `${digits}.0` : digits);
}
