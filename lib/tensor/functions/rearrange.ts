import { checkIndexType } from '../../ir/primitives.js';
import { formatShape } from '../../ir/shape.js';
import { product } from '../../ir/size.js';
import * as ops from '../../ops/rearrange.js';
import { apply, applyRule, checkTensor } from '../apply.js';
import { checkArity, checkDims, checkInteger, checkIntegers, checkOptions, checkShape } from '../arguments.js';
import { fromElements } from '../data-shape.js';
import { dimAndSize, dimOf, shapeOf } from '../dimensions.js';
import type { Tensor } from '../tensor.js';
import type { Dims } from './reduce.js';

/** A result is always a new handle, so that disposing of it spares the input. */
function apartFrom(input: Tensor, result: Tensor): Tensor {
  return result === input ? input.to(input.dtype) : result;
}

function listOf(op: string, name: string, values: number | readonly number[]): number[] {
  return typeof values === 'object' ? checkIntegers(op, name, values) : [checkInteger(op, name, values)];
}

/** Reverses the order along each of `dims`. */
export function flip(input: Tensor, dims: Dims): Tensor {
  checkArity('flip', arguments, 2);
  const rank = shapeOf('flip', input).length;
  let result = input;
  for (const dim of checkDims('flip', dims, rank)) if (rank > 0) result = apply(ops.flip, [result], { dim });
  return apartFrom(input, result);
}

/** Moves elements forward by a shift for each of `dims`, and round the end. With no `dims`, as if it were flat. */
export function roll(input: Tensor, shifts: number | readonly number[], dims: Dims = []): Tensor {
  checkArity('roll', arguments, 3);
  const shape = shapeOf('roll', input);
  const [steps, along] = [listOf('roll', 'shifts', shifts), listOf('roll', 'dims', dims)];
  if (steps.length !== Math.max(along.length, 1))
    throw new RangeError(`roll: shifts of ${formatShape(steps)} do not fit dimensions of ${formatShape(along)}`);
  if (along.length === 0) return roll(input.flatten(), steps, 0).reshape(shape);
  return along.reduce((rolled, asked, at) => {
    const dim = dimOf('roll', input, asked);
    return applyRule(ops.rollRule, [rolled], { dim }, [steps[at]]);
  }, input);
}

/** Repeats the whole tensor, as often along each of the last dimensions as `dims` says. */
export function tile(input: Tensor, dims: readonly number[]): Tensor {
  checkArity('tile', arguments, 2);
  const shape = shapeOf('tile', input);
  const asked = checkIntegers('tile', 'the repeats', dims);
  if (asked.some((count) => count < 0)) throw new RangeError(`tile: cannot repeat ${formatShape(asked)} times`);
  const repeats = [...shape.slice(asked.length).fill(1), ...asked];
  checkShape(
    'tile',
    repeats.map((count, dim) => count * (shape.at(dim - repeats.length) ?? 1)),
  );
  return apply(ops.tile, [input], undefined, repeats);
}

/**
 * The diagonal of `dim1` and `dim2`, by default the first two, as a new last dimension. A positive `offset` takes one
 * above the main diagonal.
 */
export function diagonal(input: Tensor, options?: { offset?: number; dim1?: number; dim2?: number }): Tensor {
  checkArity('diagonal', arguments, 2);
  const { offset = 0, dim1 = 0, dim2 = 1 } = checkOptions('diagonal', options, ['offset', 'dim1', 'dim2']);
  const dims = checkDims('diagonal', [dim1, dim2], shapeOf('diagonal', input).length);
  let matrices = input.movedim(dims, [-2, -1]);
  if (checkInteger('diagonal', 'offset', offset) !== 0)
    matrices = matrices.slice(offset > 0 ? -1 : -2, Math.abs(offset));
  return applyRule(ops.mainDiagonalRule, [matrices], undefined);
}

/** A diagonal of a matrix, or for a vector the matrix that has it as that diagonal. 0 is the main one. */
export function diag(input: Tensor, offset = 0): Tensor {
  checkArity('diag', arguments, 2);
  checkInteger('diag', 'the diagonal', offset);
  if (shapeOf('diag', input).length === 2) return diagonal(input, { offset });
  const square = apply(ops.diagonalMatrix, [input], undefined);
  const [above, below] = [Math.max(offset, 0), Math.max(-offset, 0)];
  return offset === 0 ? square : square.pad([above, below, below, above]);
}

/** From [..., channels * factor * factor, height, width] to [..., channels, height * factor, width * factor]. */
export function pixelShuffle(input: Tensor, upscaleFactor: number): Tensor {
  checkArity('pixelShuffle', arguments, 2);
  const shape = shapeOf('pixelShuffle', input);
  const factor = checkInteger('pixelShuffle', 'upscaleFactor', upscaleFactor);
  if (factor < 1 || shape.length < 3 || shape[shape.length - 3] % factor ** 2 !== 0)
    throw new RangeError(`pixelShuffle: cannot spread the channels of ${formatShape(shape)} by a factor of ${factor}`);
  return input.unflatten(-3, [-1, factor, factor]).movedim([-4, -3], [-3, -1]).flatten(-2).flatten(-3, -2);
}

const op = 'repeatInterleave';

function checkRepeats(count: number): number {
  if (checkInteger(op, 'repeats', count) < 0) throw new RangeError(`${op}: cannot repeat ${count} times`);
  return count + 0;
}

/**
 * Repeats each element in place along `dim`, or in the flattened tensor. `repeats` is one count, or a vector with one
 * for each element. With a tensor the shape depends on the data.
 */
export function repeatInterleave(input: Tensor, repeats: number | Tensor, dim?: number): Tensor {
  checkArity('repeatInterleave', arguments, 3);
  checkTensor(op, input);
  if (dim === undefined) return repeatInterleave(input.flatten(), repeats, 0);
  const [at, size] = dimAndSize(op, input, dim);
  if (typeof repeats !== 'object') {
    checkShape(op, input.type.shape.with(at, size * checkRepeats(repeats)));
    return apply(ops.repeatEach, [input], { dim: at }, [repeats + 0]);
  }
  const shape = shapeOf(op, repeats);
  checkIndexType(op, repeats.type);
  if (shape.length > 1 || (product(shape) !== 1 && shape[0] !== size))
    throw new RangeError(`${op}: repeats of ${formatShape(shape)} do not fit a dimension of size ${size}`);
  const counts = fromElements(repeats, () => repeats.dataSync('float64'));
  if (counts.length === 1) return repeatInterleave(input, counts[0], at);
  const total = counts.reduce((sum, count) => sum + checkRepeats(count), 0);
  checkShape(op, input.type.shape.with(at, total));
  return apply(ops.repeatBy, [input, repeats], { dim: at }, [total]);
}
