// The layers that an eager program runs as one kernel each. A compiled program fuses their definitions instead.
import { permuteLayout } from '../../ir/layout.js';
import { isOp } from '../../ir/node.js';
import type { NodeWith } from '../../ir/node.js';
import { matmul } from '../../ir/primitives.js';
import { matrixShape } from '../../ir/shape.js';
import { plus, product, times } from '../../ir/size.js';
import { knownEqual } from '../../ir/symbols.js';
import { blockProduct } from '../../ops/block-product.js';
import { convolution } from '../../ops/convolution.js';
import { poweredDistances } from '../../ops/distances.js';
import { byteProduct } from '../../ops/integer-matmul.js';
import { linear } from '../../ops/linear.js';
import { layerNorm, rmsNorm, softmax } from '../../ops/norms.js';
import type { NormAttrs } from '../../ops/norms.js';
import { scaledMatmul } from '../../ops/quantized.js';
import { placeIn } from '../../program/place.js';
import type { Place } from '../../program/place.js';
import { scalarOf } from '../planner.js';
import { allFloat32, always, cpuRule } from './planner.js';
import type { CpuPlanner, CpuRule } from './planner.js';
import { matmulCore, productCore } from './products.js';

function planNorm(planner: CpuPlanner, node: NodeWith<NormAttrs>, output: Place): void {
  const [input, eps, ...affine] = node.inputs;
  const { rank, hasWeight, hasBias } = node.attrs;
  const shape = matrixShape(node.shape, rank);
  const vectors = affine.map((vector) => planner.densePlaceOf(vector, [shape[1]]));
  const args = {
    input: planner.densePlaceOf(input, shape),
    weight: hasWeight ? vectors[0] : undefined,
    bias: hasBias ? vectors.at(-1) : undefined,
    output: planner.dense(output, shape),
    centred: isOp(node, layerNorm),
    eps: scalarOf(eps),
  };
  planner.launch('norm', args, times(product(shape), 6));
}

function planSoftmax(planner: CpuPlanner, node: NodeWith<unknown>, output: Place): void {
  const shape = matrixShape(node.shape);
  const input = planner.densePlaceOf(node.inputs[0], shape);
  planner.launch('softmax', { input, output: planner.dense(output, shape) }, times(product(shape), 20));
}

function hasPlainBias(node: NodeWith<unknown>): boolean {
  const [, weight, bias] = node.inputs;
  return allFloat32(node) && weight.shape.length === 2 && bias?.shape.length === 1 && bias.shape[0] === weight.shape[0];
}

function planLinear(planner: CpuPlanner, node: NodeWith<unknown>, output: Place): void {
  const [input, weight, bias] = node.inputs.map((operand) => planner.placeOf(operand));
  const rows = planner.reshaped(input, matrixShape(input.shape));
  const { args, work, multiplyAdds } = matmulCore(
    rows,
    [placeIn(weight.allocation, permuteLayout(weight, [1, 0]))],
    planner.isWeight,
  );
  const epilogue = { bias: planner.dense(bias, bias.shape), output: planner.dense(output, matrixShape(node.shape)) };
  planner.launch('matmul', Object.assign(args, epilogue), work, multiplyAdds);
}

function planProduct(planner: CpuPlanner, node: NodeWith<unknown>, output: Place): void {
  const { core, args, work, multiplyAdds } = productCore(node, (input) => planner.placeOf(input), planner.isWeight);
  const asMatrix = core !== 'convolution' && args.left.shape.length < node.shape.length;
  const epilogue = { bias: undefined, output: asMatrix ? planner.dense(output, matrixShape(node.shape)) : output };
  // A spread of both would take V8 as long as all the rest of a small eager product.
  planner.launch(core, Object.assign(args, epilogue), work, multiplyAdds);
}

const distances = cpuRule(
  poweredDistances,
  (planner, { inputs, shape }, output) => {
    const [left, right] = inputs.slice(0, 2).map((input) => {
      const place = planner.placeOf(input);
      return knownEqual(place.strides[2], 1) ? place : planner.dense(place, place.shape);
    });
    const args = { left, right, output, power: scalarOf(inputs[2]) };
    planner.launch('rowDistances', args, product([...shape, plus(left.shape[2], 8)]));
  },
  { whenEager: always },
);

export const layerRules: readonly CpuRule[] = [
  distances,
  cpuRule(layerNorm, planNorm, { whenEager: allFloat32 }),
  cpuRule(rmsNorm, planNorm, { whenEager: allFloat32 }),
  cpuRule<{ dims: readonly number[] }>(softmax, planSoftmax, {
    whenEager: (node) => allFloat32(node) && node.attrs.dims[0] === node.shape.length - 1,
  }),
  cpuRule(linear, planLinear, { whenEager: hasPlainBias }),
  ...[matmul, convolution, scaledMatmul, byteProduct, blockProduct].map((op) =>
    cpuRule<unknown>(op, planProduct, { whenEager: always, takesEmpty: op === matmul }),
  ),
];
