import * as ops from '../../ops/embedding-bag.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity, checkChoice, checkFlag, checkInteger, checkOptions } from '../arguments.js';
import { shapeOf } from '../dimensions.js';
import { checkIndices, checkOffsets } from '../index-checks.js';
import type { Operand } from '../recorder.js';
import type { Tensor } from '../tensor.js';

export interface EmbeddingBagOptions {
  /** How a bag's rows are pooled. The default is `'mean'`. */
  mode?: 'sum' | 'mean' | 'max';
  /** A factor for each index, with the dtype of the result. The mode must be `'sum'`. */
  perSampleWeights?: Tensor;
  /** An index that is left out of its bag, and out of the bag's count. */
  paddingIdx?: number;
  /** The last offset ends the last bag, and starts none. */
  includeLastOffset?: boolean;
  /** For an int8 weight: a float32 factor for each of its rows. The result is then float32. */
  scales?: Tensor;
  /** Gives a float32 result from a 16-bit weight, which is still read as it is stored. */
  dtype?: 'float32';
}

const op = 'embeddingBag';

function paddingRow(paddingIdx: number | undefined, rows: number): number {
  if (paddingIdx === undefined) return -1;
  if (checkInteger(op, 'paddingIdx', paddingIdx) < -rows || paddingIdx >= rows)
    throw new RangeError(`${op}: paddingIdx ${paddingIdx} is out of range for ${rows} rows`);
  return paddingIdx < 0 ? paddingIdx + rows : paddingIdx + 0;
}

/**
 * Pools the rows of `weight` that each bag names. A bag is a row of a matrix of indices, or the part of a vector of
 * them from one offset to the next. An empty bag gives zeros.
 */
export function embeddingBag(input: Tensor, weight: Tensor, offsets?: Tensor, options?: EmbeddingBagOptions): Tensor {
  checkArity('embeddingBag', arguments, 4);
  const {
    mode = 'mean',
    perSampleWeights,
    paddingIdx,
    includeLastOffset = false,
    scales,
    dtype,
  } = checkOptions(op, options, ['mode', 'perSampleWeights', 'paddingIdx', 'includeLastOffset', 'scales', 'dtype']);
  const widens = dtype !== undefined && checkChoice(op, 'dtype', dtype, ['float32']) !== checkTensor(op, weight).dtype;
  const narrow = scales !== undefined ? 'scaled' : widens ? 'half' : undefined;
  const attrs: ops.BagAttrs = {
    mode: checkChoice(op, 'mode', mode, ops.bagModes),
    hasOffsets: offsets !== undefined,
    includeLastOffset: checkFlag(op, 'includeLastOffset', includeLastOffset) && offsets !== undefined,
    weighted: perSampleWeights !== undefined,
    ...(narrow && { narrow }),
  };
  if (attrs.weighted && mode !== 'sum') throw new TypeError(`${op}: perSampleWeights need mode "sum", not "${mode}"`);
  const [[length], [rows = 0]] = [shapeOf(op, input), shapeOf(op, weight)];
  const optional = [offsets, perSampleWeights, scales].flatMap((each) =>
    each === undefined ? [] : checkTensor(op, each),
  );
  const operands: Operand[] = [input, weight, paddingRow(paddingIdx, rows), ...optional];

  // The elements can be looked at only once their types are known to be right.
  ops.embeddingBag.infer([input.type, weight.type, weight.type, ...optional.map(({ type }) => type)], attrs, []);
  const lastOffset = offsets && checkOffsets(offsets, length);
  // Indices that are in no bag may be anything.
  if (attrs.includeLastOffset) checkIndices(op, input, rows, lastOffset ?? 0);
  else if (offsets?.type.shape[0] !== 0) checkIndices(op, input, rows);
  return apply(narrow ? ops.narrowEmbeddingBag : ops.embeddingBag, operands, attrs);
}
