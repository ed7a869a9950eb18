// Pointwise ops in an eager program. What a convolution has made stays channels-last, which the next one reads fastest.
import { isContiguous, permuteLayout } from '../../ir/layout.js';
import type { NodeWith, Op } from '../../ir/node.js';
import { pointwise } from '../../ir/pointwise.js';
import { cast } from '../../ir/primitives.js';
import { product, times } from '../../ir/size.js';
import { gelu, sigmoid } from '../../ops/activations.js';
import { pointwiseKernels } from '../../program/abi.js';
import type { PointwiseKernel } from '../../program/abi.js';
import { expandPlace, freshPlace, placeIn } from '../../program/place.js';
import type { Place } from '../../program/place.js';
import { always, cpuRule } from './planner.js';
import type { CpuPlanner, CpuRule } from './planner.js';

const channelsLast = [0, 2, 3, 1];
const channelsFirst = [0, 3, 1, 2];

const permuted = (place: Place, dims: readonly number[]): Place =>
  placeIn(place.allocation, permuteLayout(place, dims));

const byPixels = (image: Place): Place => permuted(image, channelsLast);

function isChannelsLast(place: Place): boolean {
  return place.shape.length === 4 && !isContiguous(place) && isContiguous(permuteLayout(place, channelsLast));
}

function operandsOf({ inputs, shape }: NodeWith<unknown>, planner: CpuPlanner): Place[] {
  return inputs.map((input) => expandPlace(planner.placeOf(input), shape));
}

function inOperandsOrder(node: NodeWith<unknown>, planner: CpuPlanner): Place {
  const { shape, dtype } = node;
  if (shape.length !== 4 || planner.results.has(node) || !operandsOf(node, planner).some(isChannelsLast))
    return freshPlace(node);
  return permuted(freshPlace({ shape: channelsLast.map((dim) => shape[dim]), dtype }), channelsFirst);
}

function pointwiseRule(op: Op, kernel: PointwiseKernel | 'cast', cost: number): CpuRule {
  return cpuRule(
    op,
    (planner, node, result) => {
      const reordered = isChannelsLast(result);
      const operands = operandsOf(node, planner);
      const inputs = reordered ? operands.map(byPixels) : operands;
      const output = reordered ? byPixels(result) : result;
      const work = times(product(node.shape), cost);
      if (kernel === 'cast') planner.launch(kernel, { input: inputs[0], output }, work);
      else planner.launch(kernel, { inputs, output }, work);
    },
    { whenEager: always, place: inOperandsOrder },
  );
}

const ops = { ...pointwise, sigmoid, gelu };

export const pointwiseRules: readonly CpuRule[] = [
  ...(Object.keys(pointwiseKernels) as PointwiseKernel[]).map((kernel) =>
    pointwiseRule(ops[kernel], kernel, 1 + pointwiseKernels[kernel].cost),
  ),
  pointwiseRule(pointwise.copy, 'cast', 1),
  pointwiseRule(cast, 'cast', 2),
];
