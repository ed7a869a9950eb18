// From the bounds that users give to the start, length and step of a slice. The usual rules take no array apart by
// destructuring, which would double the time to record them.
import { ceilDiv, floorDiv, maxOf, minOf } from '../ir/derived.js';
import { slice, unfold } from '../ir/primitives.js';
import { is, sizeRule } from '../ir/signature.js';
import type { OpCall, Test } from '../ir/signature.js';
import { minus, plus, times } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { assumeEqual, hintOf } from '../ir/symbols.js';
import { select } from './views.js';

export interface AlongDim {
  readonly dim: number;
}

export const alongOneDim = { dim: is.dim };

/** Any whole number, or an infinity. */
export const isBound: Test = (value) => typeof value === 'number' && Math.trunc(value) === value;

function clip(bound: Size, size: Size): Size {
  const value = hintOf(bound);
  if (value === 0 || value < Number.MIN_SAFE_INTEGER) return 0;
  if (value > Number.MAX_SAFE_INTEGER) return size;
  return value < 0 ? maxOf(plus(bound, size), 0) : minOf(bound, size);
}

/** Bounds work as in `Array.prototype.slice`. */
export function spanOf(size: Size, start: Size, end: Size, step: Size): { first: Size; length: Size } {
  const first = clip(start, size);
  const last = clip(end, size);
  return { first, length: ceilDiv(first === 0 ? last : maxOf(minus(last, first), 0), step) };
}

function section<T>(
  operands: OpCall<T>['operands'],
  attrs: AlongDim,
  start: Size,
  length: Size,
  step: Size,
): OpCall<T> {
  return { op: slice, operands, attrs, sizes: [length === 0 ? 0 : start, length, step] };
}

/** Arguments: the start, the end, the step. */
export const sliceRule = sizeRule<AlongDim>(
  'slice',
  { operands: 't', attrs: alongOneDim, sizes: [isBound, isBound, is.positive] },
  (operands, inputs, attrs, args) => {
    const size = inputs[0].shape[attrs.dim];
    const step = args[2];
    const { first, length } = spanOf(size, args[0], args[1], step);
    // A step past any buffer takes one element at most, and would overflow a stride.
    return section(operands, attrs, first, length, hintOf(step) > Math.max(hintOf(size), 2 ** 16) ? 1 : step);
  },
);

/** Arguments: the start, the length. */
export const narrowRule = sizeRule<AlongDim>(
  'narrow',
  { operands: 't', attrs: alongOneDim, sizes: [is.integer, is.integer] },
  (operands, [{ shape }], attrs, [start, length]) => {
    const size = shape[attrs.dim];
    const first = hintOf(start) < 0 ? plus(start, size) : start;
    if (hintOf(first) < 0 || hintOf(length) < 0 || hintOf(first) + hintOf(length) > hintOf(size)) {
      throw new RangeError(
        `narrow: ${hintOf(length)} elements from ${hintOf(start)} do not fit a dimension of size ${hintOf(size)}`,
      );
    }
    return section(operands, attrs, first, length, 1);
  },
);

/** Arguments: the index. */
export const selectRule = sizeRule<AlongDim>(
  'select',
  { operands: 't', attrs: alongOneDim, sizes: [is.integer] },
  (operands, inputs, attrs, args) => {
    const size = inputs[0].shape[attrs.dim];
    const at = hintOf(args[0]);
    if (at < -hintOf(size) || at >= hintOf(size))
      throw new RangeError(`select: index ${at} is out of range for a dimension of size ${hintOf(size)}`);
    return { op: select, operands, attrs, sizes: at < 0 ? [plus(args[0], size)] : args };
  },
);

/** Arguments: the size of a window, the step. */
export const unfoldRule = sizeRule<AlongDim>(
  'unfold',
  { operands: 't', attrs: alongOneDim, sizes: [is.size, is.positive] },
  (operands, [{ shape }], attrs, [size, step]) => {
    const length = shape[attrs.dim];
    if (hintOf(size) > hintOf(length))
      throw new RangeError(`unfold: a window of ${hintOf(size)} does not fit a dimension of size ${hintOf(length)}`);
    const count = plus(floorDiv(minus(length, size), step), 1);
    // A step that is never taken could overflow a stride.
    return {
      op: unfold,
      operands,
      attrs,
      sizes: [count, size, hintOf(step) > Math.max(hintOf(length), 2 ** 16) ? 1 : step],
    };
  },
);

/** One part of a `split` by a list of sizes. Arguments: the lengths before it, of it and after it. */
export const listedPartRule = sizeRule<AlongDim>(
  'split.listed',
  { operands: 't', attrs: alongOneDim, sizes: [is.size, is.size, is.size] },
  (operands, [{ shape }], attrs, [before, length, after]) => {
    const total = plus(plus(before, length), after);
    if (!assumeEqual(total, shape[attrs.dim])) {
      throw new RangeError(
        `split: parts that add up to ${hintOf(total)} do not fit a dimension of size ${hintOf(shape[attrs.dim])}`,
      );
    }
    return section(operands, attrs, before, length, 1);
  },
);

/** How many parts `split` makes with this size for each, and `chunk` when asked for this many. */
export const partCounts = {
  split: (size: number, each: number): number => (size === 0 ? 1 : Math.ceil(size / each)),
  chunk: (size: number, chunks: number): number => (size === 0 ? chunks : Math.ceil(size / Math.ceil(size / chunks))),
};

/** One of equal parts, or the shorter last. Arguments: what was asked for, which part, and how many there are. */
function evenPartRule(name: string, called: keyof typeof partCounts, eachOf: (size: Size, asked: Size) => Size) {
  return sizeRule<AlongDim>(
    name,
    { operands: 't', attrs: alongOneDim, sizes: [is.size, is.size, is.positive] },
    (operands, [{ shape }], attrs, [asked, part, count]) => {
      const size = shape[attrs.dim];
      const made = partCounts[called](hintOf(size), hintOf(asked));
      if (made !== hintOf(count) || hintOf(part) >= made) {
        throw new RangeError(
          `${called}: a dimension of size ${hintOf(size)} gives ${made} parts, not ${hintOf(count)}`,
        );
      }
      const each = eachOf(size, asked);
      const start = times(part, each);
      return section(operands, attrs, start, hintOf(part) === made - 1 ? minus(size, start) : each, 1);
    },
  );
}

export const evenPartRules = {
  split: evenPartRule('split.even', 'split', (_, each) => each),
  chunk: evenPartRule('chunk', 'chunk', ceilDiv),
};

/** Operands: square matrices that are flattened into the last dimension, and a tensor whose `dim` is their side. */
export const diagonalRule = sizeRule<AlongDim>(
  'diagonal',
  { operands: 'tt', attrs: { dim: is.size } },
  ([flat], [{ shape }, square], { dim }) => {
    const side = square.shape.at(dim);
    if (side === undefined || shape.length === 0 || !assumeEqual(shape[shape.length - 1], times(side, side)))
      throw new RangeError('einsum: a letter that repeats in an operand has two sizes');
    return section([flat], { dim: shape.length - 1 }, 0, side, plus(side, 1));
  },
);
