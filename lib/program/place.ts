import { maxOf } from '../ir/derived.js';
import { contiguousLayout, expandLayout, sliceLayout } from '../ir/layout.js';
import type { Layout } from '../ir/layout.js';
import type { NodeOf } from '../ir/node.js';
import type { Shape, TensorType } from '../ir/shape.js';
import { minus, plus, product, times } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { mayBeZero } from '../ir/symbols.js';
import type { DType } from '../support/dtype.js';
import type { WeightFormat } from './weight-formats.js';

/** A buffer of a run. One that is neither an input nor an output lives in the arena. */
export interface Allocation {
  readonly dtype: DType;
  /** In elements. */
  readonly length: Size;
  /** The position of the graph input that it is. */
  readonly input?: number;
  /** It has no memory of its own: a `window` step points it at a row of another buffer. */
  readonly isWindow?: boolean;
  /** The input is expected to be the same in later runs. */
  readonly constant?: boolean;
  /** It is not the input itself, but the packed form of this matrix in it. Its place has the matrix's shape. */
  readonly packedFrom?: PackedMatrix;
}

export interface PackedMatrix extends Layout<number> {
  readonly format: WeightFormat;
}

/** Where a node's elements are. */
export interface Place extends Layout {
  readonly allocation: Allocation;
}

export function placeIn(allocation: Allocation, { shape, strides, offset }: Layout): Place {
  return { allocation, shape, strides, offset };
}

export function freshPlace({ shape, dtype }: TensorType): Place {
  return placeIn({ dtype, length: product(shape) }, contiguousLayout(shape));
}

export function expandPlace(place: Place, shape: Shape): Place {
  return placeIn(place.allocation, expandLayout(place, shape));
}

/** Where each input of a cat goes. */
export function partsOf({ inputs, attrs: { dim } }: NodeOf<'cat'>, whole: Place): Place[] {
  let start: Size = 0;
  return inputs.map(({ shape }) => {
    const part = sliceLayout(whole, dim, [start, shape[dim], 1]);
    start = plus(start, shape[dim]);
    return placeIn(whole.allocation, part);
  });
}

/** The allocation from an offset on, as a vector. */
export function flatPlace(allocation: Allocation, offset: Size): Place {
  const rest = minus(allocation.length, offset);
  // In a call where the buffer is empty, the offset lies past its end.
  return { allocation, shape: [mayBeZero(allocation.length) ? maxOf(rest, 0) : rest], strides: [1], offset };
}

export function inputPlace({ shape, dtype, attrs: { strides, constant } }: NodeOf<'input'>, input: number): Place {
  if (strides === undefined)
    return placeIn({ dtype, length: product(shape), input, constant }, contiguousLayout(shape));
  const length = shape.reduce<Size>((end, size, dim) => plus(end, times(minus(size, 1), strides[dim])), 1);
  return { allocation: { dtype, length, input, constant }, shape, strides, offset: 0 };
}
