import { checkIndexable } from '../../ir/primitives.js';
import { formatShape } from '../../ir/shape.js';
import * as ops from '../../ops/advanced-indexing.js';
import { full } from '../../ops/create.js';
import { checkSourceType } from '../../ops/scatter.js';
import { sameItems } from '../../support/collections.js';
import { describeValue } from '../../support/describe.js';
import { apply } from '../apply.js';
import { checkArity, checkFlag, checkInteger, checkOptions } from '../arguments.js';
import { shapeOf } from '../dimensions.js';
import { checkIndices } from '../index-checks.js';
import { fillOperand } from '../promotion.js';
import type { TensorOrScalar } from '../promotion.js';
import type { Operand } from '../recorder.js';
import { Tensor } from '../tensor.js';
import { add, where } from './binary.js';
import { nonzero } from './masks.js';

/** Integers pick positions, a bool mask picks where it is true, a number picks one position, and `null` takes all. */
export type Index = Tensor | number | null | undefined;

interface Placed<Item = Tensor | number> {
  readonly item: Item;
  /** The first that it indexes. */
  readonly dim: number;
}

const isMask = (item: Index): item is Tensor & { dtype: 'bool' } => Tensor.is(item) && item.dtype === 'bool';

/** A mask covers as many dimensions as it has. */
const dimsCoveredBy = (item: Index): number => (isMask(item) ? item.type.shape.length : 1);

function checkItem(op: string, item: Tensor | number, shape: readonly number[], dim: number): void {
  if (typeof item === 'number') {
    if (checkInteger(op, 'an index', item) < -shape[dim] || item >= shape[dim])
      throw new RangeError(`${op}: index ${item} is out of range for a dimension of size ${shape[dim]}`);
  } else if (!Tensor.is(item)) {
    throw new TypeError(`${op}: an index must be a tensor, a number or null, not ${describeValue(item)}`);
  } else if (!['int64', 'int32', 'bool'].includes(item.dtype)) {
    throw new TypeError(`${op}: indices must be int64, int32 or bool, not ${item.dtype}`);
  } else if (item.dtype === 'bool' && !sameItems(item.type.shape, shape.slice(dim, dim + dimsCoveredBy(item)))) {
    throw new RangeError(
      `${op}: a mask of ${formatShape(item.type.shape)} does not fit ${formatShape(shape)} at dimension ${dim}`,
    );
  }
}

function placeAll(op: string, input: Tensor, indices: readonly Index[]): Placed[] {
  const shape = shapeOf(op, input);
  if (!Array.isArray(indices))
    throw new TypeError(`${op}: the indices must be an array, not ${describeValue(indices)}`);
  const placed: Placed[] = [];
  let dim = 0;
  for (const item of indices as readonly Index[]) {
    if (item !== null && item !== undefined) placed.push({ item, dim });
    dim += dimsCoveredBy(item);
  }
  if (dim > shape.length)
    throw new RangeError(`${op}: indices for ${dim} dimensions are too many for ${formatShape(shape)}`);
  for (const each of placed) checkItem(op, each.item, shape, each.dim);
  return placed;
}

/** The other indices, once the one at `at` has taken a dimension away or added one. */
function movedBy(placed: readonly Placed[], at: number, change: number): Placed[] {
  return placed.map(({ item, dim }, other) => ({ item, dim: other > at ? dim + change : dim }));
}

const findNumber = (placed: readonly Placed[]): number => placed.findIndex(({ item }) => typeof item === 'number');

/** A mask with no dimensions adds one, and picks its one position or none. */
const findFlag = (placed: readonly Placed[]): number => placed.findIndex(({ item }) => dimsCoveredBy(item) === 0);

function withFlagAsMask(placed: readonly Placed[], at: number): Placed[] {
  return movedBy(placed, at, 1).with(at, { ...placed[at], item: (placed[at].item as Tensor).unsqueeze(0) });
}

/** Turns each mask into the positions of its true elements, and checks those indices that are on the host. */
function positionsOf(op: 'index' | 'indexPut', input: Tensor, placed: readonly Placed<Tensor>[]): [Tensor[], number[]] {
  const all = placed.flatMap(({ item, dim }) => {
    const columns = item.dtype === 'bool' ? nonzero(item).unbind(1) : [item];
    return columns.map((column, at) => ({ item: column, dim: dim + at }));
  });
  const picks = ops.picksOf(
    op,
    all.map(({ item }) => item.type.shape),
  ) as readonly number[];
  for (const { item, dim } of all) {
    checkIndexable(op, picks, input.type.shape[dim]);
    if (!picks.includes(0)) checkIndices(op, item, input.type.shape[dim]);
  }
  return [all.map(({ item }) => item), all.map(({ dim }) => dim)];
}

function pick(input: Tensor, placed: readonly Placed[]): Tensor {
  if (placed.length === 0) return input.to(input.dtype);
  const [number, flag] = [findNumber(placed), findFlag(placed)];
  if (number >= 0) {
    const { item, dim } = placed[number];
    return pick(input.select(dim, item as number), movedBy(placed, number, -1).toSpliced(number, 1));
  }
  if (flag >= 0) return pick(input.unsqueeze(placed[flag].dim), withFlagAsMask(placed, flag));
  const [positions, dims] = positionsOf('index', input, placed as Placed<Tensor>[]);
  return apply(ops.index, [input, ...positions], { dims });
}

/**
 * PyTorch's `input[i, :, mask]`, written `input.index([i, null, mask])`. Tensors of integers broadcast together, and a
 * negative index counts from the end. With a mask the shape depends on the data.
 */
export function index(input: Tensor, indices: readonly Index[]): Tensor {
  checkArity('index', arguments, 2);
  return pick(input, placeAll('index', input, indices));
}

/** Under a lone mask, values that are the same for all its elements need no count of them, and so no graph break. */
function putUnderMask(
  input: Tensor,
  { item: mask, dim }: Placed<Tensor>,
  values: Operand,
  accumulate: boolean,
): Tensor | undefined {
  const { shape } = input.type;
  const covered = mask.type.shape.length;
  const after = shape.length - dim - covered;
  const given = typeof values === 'number' ? [] : values.type.shape;
  if ((given.at(-after - 1) ?? 1) !== 1 || given.length > dim + 1 + after) return undefined;
  ops.checkValuesFit('indexPut', given, shape.toSpliced(dim, covered, 1));
  let [condition, spread] = [mask, values];
  for (let added = 0; added < after; added++) condition = condition.unsqueeze(-1);
  for (let added = 1; added < covered && given.length > after; added++)
    spread = (spread as Tensor).unsqueeze(-after - 1);
  const typed = typeof spread === 'number' ? apply(full, [spread], { dtype: input.dtype }, [], input.device) : spread;
  return where(condition, accumulate ? add(input, typed) : typed, input);
}

function put(input: Tensor, placed: readonly Placed[], values: Operand, accumulate: boolean): Tensor {
  const [number, flag] = [findNumber(placed), findFlag(placed)];
  if (number >= 0) {
    const [dim, start] = [placed[number].dim, placed[number].item as number];
    const part = put(input.select(dim, start), movedBy(placed, number, -1).toSpliced(number, 1), values, accumulate);
    return input.sliceScatter(part.unsqueeze(dim), { dim, start, end: start + 1 || Infinity });
  }
  if (flag >= 0) {
    const { dim } = placed[flag];
    return put(input.unsqueeze(dim), withFlagAsMask(placed, flag), values, accumulate).squeeze(dim);
  }
  if (placed.length === 0) {
    const all = apply(full, [1], { dtype: 'bool' }, [], input.device);
    ops.checkValuesFit('indexPut', typeof values === 'number' ? [] : values.type.shape, input.type.shape);
    let needed = values;
    while (typeof needed !== 'number' && needed.type.shape.length > input.type.shape.length) needed = needed.squeeze(0);
    return put(input, [{ item: all, dim: 0 }], needed, accumulate);
  }
  const tensors = placed as Placed<Tensor>[];
  const masked = tensors.length === 1 && isMask(tensors[0].item) && putUnderMask(input, tensors[0], values, accumulate);
  if (masked) return masked;
  const [positions, dims] = positionsOf('indexPut', input, tensors);
  return apply(ops.indexPut, [input, values, ...positions], { dims, accumulate });
}

/**
 * `input` with `values` at the positions that `index` would read, as after PyTorch's `input[i, j] = values`. The values
 * broadcast. Where indices repeat, the last value stays, or with `accumulate` all are added.
 */
export function indexPut(
  input: Tensor,
  indices: readonly Index[],
  values: TensorOrScalar,
  options?: { accumulate?: boolean },
): Tensor {
  checkArity('indexPut', arguments, 4);
  const op = 'indexPut';
  const { accumulate = false } = checkOptions(op, options, ['accumulate']);
  const placed = placeAll(op, input, indices);
  if (Tensor.is(values)) checkSourceType(op, input.type, values.type);
  const operand = Tensor.is(values) ? values : fillOperand(op, values, input);
  return put(input, placed, operand, checkFlag(op, 'accumulate', accumulate));
}
