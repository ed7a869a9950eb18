// Pools and resizes. Their kernels see a tensor as [outer, ...axes, inner].
import { reshapeLayout } from '../../ir/layout.js';
import type { NodeWith } from '../../ir/node.js';
import type { Shape } from '../../ir/shape.js';
import { plus, product, times } from '../../ir/size.js';
import type { Size } from '../../ir/size.js';
import { knownEqual } from '../../ir/symbols.js';
import { pool } from '../../ops/pooling.js';
import { resize } from '../../ops/resize.js';
import { placeIn } from '../../program/place.js';
import type { Place } from '../../program/place.js';
import { scalarOf } from '../planner.js';
import type { CpuPlanner, CpuRule } from './planner.js';

function operandsAround(
  planner: CpuPlanner,
  { inputs, attrs: { dim }, sizes }: NodeWith<{ dim: number }>,
  output: Place,
): { input: Place; output: Place; work: Size } {
  const end = dim + sizes.length;
  const around = (shape: Shape): Shape => [
    product(shape.slice(0, dim)),
    ...shape.slice(dim, end),
    product(shape.slice(end)),
  ];
  const input = planner.placeOf(inputs[0]);
  const shape = around(input.shape);
  const layout = reshapeLayout(input, shape);
  const inner = shape.length - 1;
  const readsInPlace = layout !== undefined && (shape[inner] === 1 || knownEqual(layout.strides[inner], 1));
  return {
    input: readsInPlace ? placeIn(input.allocation, layout) : planner.dense(input, shape),
    output: planner.dense(output, around(output.shape)),
    work: times(plus(product(shape), product(output.shape)), 4),
  };
}

const pooling: CpuRule<Parameters<typeof pool.infer>[1]> = {
  op: pool,
  plan(planner, node, result) {
    const { input, output, work } = operandsAround(planner, node, result);
    const { kind, taps, stride, padding, dilation } = node.attrs;
    planner.launch('pool', { input, output, kind, taps, stride, padding, dilation }, work);
  },
};

const resizing: CpuRule<Parameters<typeof resize.infer>[1]> = {
  op: resize,
  plan(planner, node, result) {
    const { input, output, work } = operandsAround(planner, node, result);
    const { cubic, alignCorners, antialias } = node.attrs;
    planner.launch('resize', { input, output, cubic, alignCorners, antialias, factor: scalarOf(node.inputs[1]) }, work);
  },
};

export const spatialRules: readonly CpuRule[] = [pooling, resizing];
