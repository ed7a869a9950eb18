// A matmul as cuBLASLt does it. It takes no generated epilogue, so what follows it is a kernel of its own.
import { sliceLayout } from '../../ir/layout.js';
import type { NodeWith } from '../../ir/node.js';
import { matmul } from '../../ir/primitives.js';
import type { Shape } from '../../ir/shape.js';
import { plus, product } from '../../ir/size.js';
import type { Size } from '../../ir/size.js';
import { assumeEqual, assumeLess } from '../../ir/symbols.js';
import { opaque } from '../../ops/composite.js';
import { placeIn } from '../../program/place.js';
import type { Place } from '../../program/place.js';
import { widened } from '../../support/dtype.js';
import { matmulLaunch } from './launches.js';
import { cudaRule } from './planner.js';
import type { CudaRule, CudaPlanner } from './planner.js';

export interface BlasAttrs {
  readonly hasBias: boolean;
}

export function blasOperands<T>(inputs: readonly T[], { hasBias }: BlasAttrs): { left: T; rights: T[]; bias?: T } {
  return {
    left: inputs[0],
    rights: inputs.slice(1, hasBias ? -1 : undefined),
    bias: hasBias ? inputs.at(-1) : undefined,
  };
}

/** Operands: those of `matmul`, then a vector to add to each row. By the time it is planned, they have one dtype. */
export const blasProduct = opaque<BlasAttrs>('matmul.cublas', (inputs, attrs) => {
  const { left, rights } = blasOperands(inputs, attrs);
  const { shape } = matmul.infer([{ shape: left.shape, dtype: widened(left.dtype) }, ...rights], undefined, []);
  return { shape, dtype: left.dtype };
});

function batchedShape(shape: Shape): Shape {
  return [product(shape.slice(0, -2)), ...shape.slice(-2)];
}

/** Whether the elements along `minor` are adjacent, in lines that do not overlap. A yes is guarded. */
function liesAlong({ shape, strides }: Place, minor: number, major: number): boolean {
  const adjacent = shape[minor] === 1 || assumeEqual(strides[minor], 1);
  return adjacent && (shape[major] === 1 || !assumeLess(strides[major], shape[minor]));
}

/** Copied only if it is neither row-major nor column-major. */
function matricesOf(planner: CudaPlanner, place: Place): Place {
  const matrices = planner.reshaped(place, batchedShape(place.shape));
  return liesAlong(matrices, 2, 1) || liesAlong(matrices, 1, 2) ? matrices : planner.dense(matrices, matrices.shape);
}

const productRule = cudaRule(blasProduct, (planner, { inputs, attrs }, output) => {
  const places = inputs.map((input) => planner.placeOf(input));
  const { left, rights, bias } = blasOperands(places, attrs);
  const rows = matricesOf(planner, left);
  const [biases, results] = [
    bias && planner.dense(bias, bias.shape),
    planner.dense(output, batchedShape(output.shape)),
  ];
  let start: Size = 0;
  for (const right of rights.map((place) => matricesOf(planner, place))) {
    const columns = (place: Place): Place =>
      placeIn(place.allocation, sliceLayout(place, place.shape.length - 1, [start, right.shape[2], 1]));
    planner.add(matmulLaunch(rows, right, biases && columns(biases), columns(results)));
    start = plus(start, right.shape[2]);
  }
});

const termsOf = ({ inputs: [{ shape }], attrs }: NodeWith<BlasAttrs>): Size =>
  attrs.hasBias ? 1 : shape[shape.length - 1];

export const blasRule: CudaRule = { ...productRule, termsOf };
