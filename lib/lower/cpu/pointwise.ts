// Pointwise ops in an eager program. What a convolution has made stays channels-last, which the next one reads fastest.
import { isContiguous, permuteLayout } from '../../ir/layout.js';
import type { NodeWith, Op } from '../../ir/node.js';
import { pointwise, pointwiseRow } from '../../ir/pointwise.js';
import { cast } from '../../ir/primitives.js';
import { gelu, sigmoid } from '../../ops/activations.js';
import { expandPlace, freshPlace, placeIn } from '../../program/place.js';
import type { Place } from '../../program/place.js';
import { always, cpuRule } from './planner.js';
import type { CpuPlanner, CpuRule } from './planner.js';

const channelsLast = [0, 2, 3, 1];
const channelsFirst = [0, 3, 1, 2];

const permuted = (place: Place, dims: readonly number[]): Place =>
  placeIn(place.allocation, permuteLayout(place, dims));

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

function pointwiseRule(op: Op, kernel: string, cost: number): CpuRule {
  return cpuRule(
    op,
    (planner, node, output) => {
      const inputs = operandsOf(node, planner);
      if (!isChannelsLast(output)) return void planner.launch(kernel, inputs, output, { cost });
      const pixels = inputs.map((input) => permuted(input, channelsLast));
      planner.launch(kernel, pixels, permuted(output, channelsLast), { cost });
    },
    { whenEager: always, place: inOperandsOrder },
  );
}

export const pointwiseRules: readonly CpuRule[] = [
  ...Object.entries(pointwise).map(([name, op]) =>
    pointwiseRule(op, name === 'copy' ? 'cast' : name, 1 + pointwiseRow(name).cost),
  ),
  pointwiseRule(cast, 'cast', 2),
  pointwiseRule(sigmoid, 'sigmoid', 20),
  pointwiseRule(gelu, 'gelu', 20),
];
