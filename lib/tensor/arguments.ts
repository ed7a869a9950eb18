// Checks of what users pass. Each names the op and the value. Wrong types are TypeErrors, wrong values RangeErrors.
import { formatShape } from '../ir/shape.js';
import { describeValue } from '../support/describe.js';
import { dtypes, isDType } from '../support/dtype.js';
import type { DType } from '../support/dtype.js';
import { maxRank } from '../support/limits.js';

export { checkDevice } from '../backend/devices.js';

export function checkInteger(op: string, name: string, value: number): number {
  if (!Number.isSafeInteger(value))
    throw new TypeError(`${op}: ${name} must be an integer, not ${describeValue(value)}`);
  // Turns -0 into 0.
  return value + 0;
}

/** Of a slice: a whole number of any size, or an infinity. */
export function checkBound(op: string, name: string, value: number): number {
  return typeof value === 'number' && Math.trunc(value) === value ? value + 0 : checkInteger(op, name, value);
}

export function checkNumber(op: string, name: string, value: number): number {
  if (typeof value !== 'number') throw new TypeError(`${op}: ${name} must be a number, not ${describeValue(value)}`);
  return value;
}

export function checkFlag(op: string, name: string, value: boolean): boolean {
  if (typeof value !== 'boolean') throw new TypeError(`${op}: ${name} must be a boolean, not ${describeValue(value)}`);
  return value;
}

export function checkChoice<T>(op: string, name: string, value: T, choices: readonly T[]): T {
  if (choices.includes(value)) return value;
  throw new TypeError(
    `${op}: ${name} must be one of ${choices.map(describeValue).join(', ')}, not ${describeValue(value)}`,
  );
}

export function checkDType(op: string, dtype: DType): DType {
  return isDType(dtype) ? dtype : checkChoice(op, 'the dtype', dtype, dtypes);
}

/** What `map`, `reduce` and the like pass after an element: its index, and the array. */
function endsAsCallback(given: IArguments, count: number): boolean {
  const [index, array] = [given[count], given[count + 1]] as unknown[];
  const isArray = Array.isArray(array) || ArrayBuffer.isView(array);
  return (
    given.length === count + 2 &&
    isArray &&
    typeof index === 'number' &&
    Object.is(Reflect.get(array, index), given[count - 1])
  );
}

function checkExtra(op: string, given: IArguments, count: number): void {
  const extra = Array.from<unknown>(given)
    .slice(count)
    .find((value) => value !== undefined);
  if (extra === undefined || endsAsCallback(given, count)) return;
  const isOptions = typeof extra === 'object' && extra !== null && Object.getPrototypeOf(extra) === Object.prototype;
  const found = isOptions ? `{ ${Object.keys(extra).join(', ')} }` : describeValue(extra);
  throw new TypeError(`${op}: too many arguments: it has no parameter for ${found}`);
}

/**
 * Every public function starts with this, since JavaScript would drop what PyTorch's function of that name acts on.
 * V8 inlines it, and then makes no `arguments` object.
 */
export function checkArity(op: string, given: IArguments, count: number): void {
  if (given.length > count) checkExtra(op, given, count);
}

const noOptions = {};

function notOptions(op: string, names: readonly string[], given: string): TypeError {
  return new TypeError(`${op}: expected options such as { ${names.join(', ')} }, not ${given}`);
}

/** A misspelt option, or PyTorch's positional form of one, would otherwise be ignored. */
export function checkOptions<T extends object>(
  op: string,
  options: T | undefined,
  names: readonly (keyof T & string)[],
): Partial<T> {
  if (options === undefined) return noOptions;
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw notOptions(op, names, describeValue(options));
  }
  for (const name in options) {
    if (names.includes(name)) continue;
    if ('materialise' in options) throw notOptions(op, names, 'a tensor');
    throw new TypeError(`${op}: has no option "${name}", only ${names.join(', ')}`);
  }
  return options;
}

/** Makes it non-negative. As in PyTorch, a tensor with no dimensions takes 0 and -1. */
export function checkDim(op: string, dim: number, rank: number): number {
  const count = Math.max(rank, 1);
  if (checkInteger(op, 'a dimension', dim) < -count || dim >= count) {
    throw new RangeError(`${op}: dimension ${dim} is out of range, from ${-count} to ${count - 1}`);
  }
  return dim < 0 ? dim + count : dim + 0;
}

/** A copy, which the caller cannot change later. */
export function checkIntegers(op: string, name: string, values: readonly number[]): number[] {
  if (!Array.isArray(values)) throw new TypeError(`${op}: ${name} must be an array, not ${describeValue(values)}`);
  const copy: number[] = [];
  for (const value of values as readonly number[]) {
    if (!Number.isSafeInteger(value))
      throw new TypeError(`${op}: ${name} must hold integers, not ${describeValue(value)}`);
    copy.push(value + 0);
  }
  return copy;
}

export function checkDims(op: string, dims: number | readonly number[], rank: number): number[] {
  if (typeof dims !== 'object') return [checkDim(op, dims, rank)];
  const checked = checkIntegers(op, 'the dimensions', dims).map((dim) => checkDim(op, dim, rank));
  if (checked.some((dim, position) => checked.indexOf(dim) !== position)) {
    throw new RangeError(`${op}: ${formatShape(dims)} names a dimension twice`);
  }
  return checked;
}

export function checkRank(op: string, rank: number): void {
  if (rank > maxRank) throw new RangeError(`${op}: ${rank} dimensions are over the limit of ${maxRank}`);
}

export function checkShape(op: string, shape: readonly number[]): number[] {
  const sizes = checkIntegers(op, 'the shape', shape);
  checkRank(op, sizes.length);
  let elements = 1;
  for (const size of sizes) {
    if (size < 0) throw new RangeError(`${op}: the shape ${formatShape(sizes)} has a negative size`);
    elements *= size || 1;
  }
  if (!Number.isSafeInteger(elements))
    throw new RangeError(`${op}: the shape ${formatShape(sizes)} has too many elements`);
  return sizes;
}
