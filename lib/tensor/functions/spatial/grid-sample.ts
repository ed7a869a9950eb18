import * as ops from '../../../ops/grid-sample.js';
import { apply, checkTensor } from '../../apply.js';
import { checkArity, checkChoice, checkFlag, checkOptions } from '../../arguments.js';
import type { Tensor } from '../../tensor.js';

export interface GridSampleOptions {
  /** By default `'bilinear'`, which is trilinear for volumes. `'bicubic'` takes images only. */
  mode?: 'bilinear' | 'nearest' | 'bicubic';
  /** What lies outside the input. By default `'zeros'`. */
  paddingMode?: 'zeros' | 'border' | 'reflection';
  /** Puts -1 and 1 at the centres of the corner pixels, not at their outer edges. */
  alignCorners?: boolean;
}

/**
 * Samples images of [batch, channels, height, width] at a grid of [batch, rows, columns, 2], or volumes at points of
 * three coordinates. A point is `(x, y)`, from -1 at the left and the top to 1 at the right and the bottom.
 */
export function gridSample(input: Tensor, grid: Tensor, options?: GridSampleOptions): Tensor {
  checkArity('gridSample', arguments, 3);
  const op = 'gridSample';
  const {
    mode = 'bilinear',
    paddingMode = 'zeros',
    alignCorners = false,
  } = checkOptions(op, options, ['mode', 'paddingMode', 'alignCorners']);
  ops.checkSampled(checkTensor(op, input).type);
  return apply(ops.gridSample, [input, checkTensor(op, grid)], {
    mode: checkChoice(op, 'mode', mode, ops.sampleModes),
    paddingMode: checkChoice(op, 'paddingMode', paddingMode, ops.samplePaddings),
    alignCorners: checkFlag(op, 'alignCorners', alignCorners),
  });
}
