import { formatShape } from '../../../ir/shape.js';
import { product } from '../../../ir/size.js';
import * as norms from '../../../ops/channel-norms.js';
import { checkFloat } from '../../../ops/composite.js';
import { sameItems } from '../../../support/collections.js';
import { apply, calledAs, checkTensor } from '../../apply.js';
import { checkArity, checkInteger, checkNumber, checkOptions } from '../../arguments.js';
import { shapeOf } from '../../dimensions.js';
import type { Operand } from '../../recorder.js';
import type { Tensor } from '../../tensor.js';

export interface ChannelNormOptions {
  /** [channels] */
  weight?: Tensor;
  /** [channels] */
  bias?: Tensor;
  /** By default 1e-5. */
  eps?: number;
}

function operandsOf(
  op: string,
  input: Tensor,
  statistics: Tensor[],
  options: ChannelNormOptions | undefined,
): [Operand[], norms.AffineAttrs] {
  const { weight, bias, eps = 1e-5 } = checkOptions(op, options, ['weight', 'bias', 'eps']);
  const shape = shapeOf(op, input);
  const vectors = [...statistics, ...[weight, bias].filter((vector) => vector !== undefined)];
  norms.checkChannelVectors(
    op,
    shape,
    vectors.map((vector) => checkTensor(op, vector).type),
  );
  return [
    [input, checkNumber(op, 'eps', eps), ...vectors],
    { hasWeight: weight !== undefined, hasBias: bias !== undefined },
  ];
}

/** Normalises each channel of [batch, channels, ...] by stored statistics, as PyTorch does in evaluation. */
export function batchNorm(
  input: Tensor,
  runningMean: Tensor,
  runningVar: Tensor,
  options?: ChannelNormOptions,
): Tensor {
  checkArity('batchNorm', arguments, 4);
  // PyTorch lets an empty vector through.
  if (sameItems(shapeOf('batchNorm', input), [0])) return input.reshape([0]);
  return apply(norms.batchNorm, ...operandsOf('batchNorm', input, [runningMean, runningVar], options));
}

/** Normalises each group of channels of each item of [batch, channels, ...] by its own statistics. */
export function groupNorm(input: Tensor, numGroups: number, options?: ChannelNormOptions): Tensor {
  checkArity('groupNorm', arguments, 3);
  const [operands, affine] = operandsOf('groupNorm', input, [], options);
  norms.checkGroups(input.type.shape, checkInteger('groupNorm', 'numGroups', numGroups));
  return apply(norms.groupNorm, operands, { ...affine, groups: numGroups });
}

/** Normalises each channel of each item of [batch, channels, ...positions] by its own statistics. */
export function instanceNorm(input: Tensor, options?: ChannelNormOptions): Tensor {
  checkArity('instanceNorm', arguments, 2);
  const op = 'instanceNorm';
  const [operands, affine] = operandsOf(op, input, [], options);
  const { shape } = input.type;
  checkFloat(op, input.type);
  if (product(shape.slice(2)) === 1)
    throw new RangeError(`${op}: a channel of ${formatShape(shape)} has a single position`);
  return calledAs({ label: op }, apply(norms.groupNorm, operands, { ...affine, groups: shape[1] || 1 }));
}
