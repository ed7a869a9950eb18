import { formatShape } from '../../ir/shape.js';
import { evenPartRules, listedPartRule, partCounts } from '../../ops/slicing.js';
import { range } from '../../support/collections.js';
import { applyRule } from '../apply.js';
import { checkArity, checkInteger, checkIntegers } from '../arguments.js';
import { dimAndSize, dimOf } from '../dimensions.js';
import type { Tensor } from '../tensor.js';
import { select } from './shape.js';

/** A view can be far longer than any buffer, and so many handles would run V8 out of memory, which ends the process. */
const maxParts = 2 ** 20;

function partNumbers(op: string, count: number): number[] {
  if (count > maxParts) throw new RangeError(`${op}: ${count} parts are over the limit of ${maxParts}`);
  return range(count);
}

function evenParts(op: keyof typeof partCounts, input: Tensor, dim: number, asked: number): Tensor[] {
  const count = partCounts[op](input.type.shape[dim], asked);
  return partNumbers(op, count).map((part) => applyRule(evenPartRules[op], [input], { dim }, [asked + 0, part, count]));
}

/** Parts of the listed sizes, or of one size with a shorter last. */
export function split(input: Tensor, sizes: number | readonly number[], dim = 0): Tensor[] {
  checkArity('split', arguments, 3);
  const [at, size] = dimAndSize('split', input, dim);
  if (typeof sizes === 'object') {
    const lengths = checkIntegers('split', 'the sizes', sizes);
    if (lengths.some((length) => length < 0) || lengths.reduce((sum, length) => sum + length, 0) !== size) {
      throw new RangeError(`split: ${formatShape(lengths)} do not add up to a dimension of size ${size}`);
    }
    let end = 0;
    return lengths.map((length) =>
      applyRule(listedPartRule, [input], { dim: at }, [(end += length) - length, length, size - end]),
    );
  }
  if (checkInteger('split', 'the size', sizes) < Math.min(size, 1)) {
    throw new RangeError(`split: cannot cut a dimension of size ${size} into parts of ${sizes}`);
  }
  return evenParts('split', input, at, sizes);
}

/** At most `chunks` parts of one size, with a shorter last. */
export function chunk(input: Tensor, chunks: number, dim = 0): Tensor[] {
  checkArity('chunk', arguments, 3);
  const at = dimOf('chunk', input, dim);
  if (checkInteger('chunk', 'chunks', chunks) < 1) throw new RangeError(`chunk: cannot make ${chunks} chunks`);
  return evenParts('chunk', input, at, chunks);
}

/** One tensor for each position along `dim`, which they no longer have. */
export function unbind(input: Tensor, dim = 0): Tensor[] {
  checkArity('unbind', arguments, 2);
  const [at, size] = dimAndSize('unbind', input, dim);
  return partNumbers('unbind', size).map((index) => select(input, at, index));
}
