// Pools and resizes. Their kernels see a contiguous tensor as [outer, ...axes, inner].
import type { NodeWith } from '../../ir/node.js';
import { product } from '../../ir/size.js';
import type { Size } from '../../ir/size.js';
import { pool } from '../../ops/pooling.js';
import { resize } from '../../ops/resize.js';
import { freshPlace } from '../../program/place.js';
import { scalarOf } from '../planner.js';
import { cudaRule, gridFor } from './planner.js';
import type { CudaRule } from './planner.js';

function outerAndInner({ shape, attrs: { dim }, sizes }: NodeWith<{ dim: number }>): Size[] {
  return [product(shape.slice(0, dim)), product(shape.slice(dim + sizes.length))];
}

const pooling = cudaRule(pool, (planner, node, output) => {
  const { kind, dim, taps, stride, padding, dilation } = node.attrs;
  const [input] = node.inputs;
  const axes = node.sizes.flatMap((outputs, axis) => [
    input.shape[dim + axis],
    outputs,
    ...[taps, stride, padding, dilation].map((pair) => pair[axis]),
  ]);
  planner.call({
    header: 'pooling.h',
    body: `pool<Pooling::${kind}>(p0, p1, s0, s1, {s2, s3, s4, s5, s6, s7}, {s8, s9, s10, s11, s12, s13});`,
    operands: [planner.densePlaceOf(input), output],
    sizes: [...outerAndInner(node), ...axes],
    grid: gridFor(product(node.shape)),
  });
});

const resizing = cudaRule(resize, (planner, node, output) => {
  const { dim, cubic, alignCorners, antialias } = node.attrs;
  const [input, factor] = node.inputs;
  const axis = '{s2, s3, s4, s5, s6, c0}';
  const common = {
    header: 'resize.h',
    sizes: [...outerAndInner(node), input.shape[dim], node.shape[dim], ...[cubic, alignCorners, antialias].map(Number)],
    scalars: [scalarOf(factor)],
  };
  const bits = node.dtype === 'uint8' ? [freshPlace({ shape: [], dtype: 'int32' })] : [];
  if (bits.length > 0) {
    const grid = gridFor(1);
    planner.call({ ...common, body: `findFractionBits<${grid.threads}>(p0, ${axis});`, operands: bits, grid });
  }
  const [real, pointers] = [node.dtype === 'float32' ? 'float' : 'double', bits.length > 0 ? 'p2, *p1' : 'p1, 0'];
  planner.call({
    ...common,
    body: `resize<${real}>(p0, ${pointers}, s0, s1, ${axis});`,
    operands: [planner.densePlaceOf(input), ...bits, output],
    grid: gridFor(product(node.shape)),
  });
});

export const spatialRules: readonly CudaRule[] = [pooling, resizing];
