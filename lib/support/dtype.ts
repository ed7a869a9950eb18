export const dtypes = ['float32', 'float64', 'float16', 'bfloat16', 'int64', 'int32', 'int8', 'uint8', 'bool'] as const;

export type DType = (typeof dtypes)[number];

export const bytesPerElement: Readonly<Record<DType, number>> = {
  float32: 4,
  float64: 8,
  float16: 2,
  bfloat16: 2,
  int64: 8,
  int32: 4,
  int8: 1,
  uint8: 1,
  bool: 1,
};

export function isDType(value: unknown): value is DType {
  return dtypes.includes(value as DType);
}

export function isHalf(dtype: DType): boolean {
  return dtype === 'float16' || dtype === 'bfloat16';
}

export function isFloat(dtype: DType): boolean {
  return dtype === 'float32' || dtype === 'float64' || isHalf(dtype);
}

export function isByte(dtype: DType): boolean {
  return dtype === 'int8' || dtype === 'uint8';
}

/** From the first, up to but not including the second. */
const integerRanges: Readonly<Partial<Record<DType, readonly [number, number]>>> = {
  int64: [-(2 ** 63), 2 ** 63],
  int32: [-(2 ** 31), 2 ** 31],
  int8: [-128, 128],
  uint8: [0, 256],
};

/** Whether a conversion would not wrap. Only an integer dtype has a range to leave. */
export function isInRange(value: number | bigint, dtype: DType): boolean {
  const bounds = integerRanges[dtype];
  if (bounds === undefined) return true;
  const whole = typeof value === 'number' ? Math.trunc(value) : value;
  return whole >= bounds[0] && whole < bounds[1];
}

/** The 16-bit floats compute in float32. */
export function widened(dtype: DType): DType {
  return isHalf(dtype) ? 'float32' : dtype;
}

/** Bool, then the integers, then the floats. */
export function categoryOf(dtype: DType): number {
  if (dtype === 'bool') return 0;
  return isFloat(dtype) ? 2 : 1;
}

export function promoteTypes(a: DType, b: DType): DType {
  if (a === b) return a;
  if (categoryOf(a) !== categoryOf(b)) return categoryOf(a) > categoryOf(b) ? a : b;
  if (bytesPerElement[a] !== bytesPerElement[b]) return bytesPerElement[a] > bytesPerElement[b] ? a : b;
  // Neither holds the other. PyTorch takes int16 for int8 and uint8; the next one here is int32.
  return isFloat(a) ? 'float32' : 'int32';
}
