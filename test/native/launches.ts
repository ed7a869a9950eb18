// A well-formed launch of each prebuilt kernel, at small drawn sizes, for tests to damage.
import type { Engine } from '../../lib/runtime/addon.js';
import { contiguousLayout } from '../../lib/ir/layout.js';
import { pointwiseRow } from '../../lib/ir/pointwise.js';
import { PlanWriter } from '../../lib/runtime/plan.js';
import { bytesPerElement, dtypes, isFloat } from '../../lib/support/dtype.js';
import type { DType } from '../../lib/support/dtype.js';
import { faultKinds } from '../../lib/support/fault.js';

export interface Operand {
  dtype: DType;
  shape: number[];
  strides: number[];
}

export interface Launch {
  operands: Operand[];
  sizes: number[];
  scalars: number[];
}

export type Pick = <T>(choices: readonly T[]) => T;

export const smallSizes = [0, 1, 1, 2, 2, 3, 4, 5, 17, 49];

const unaryKernels = new Set([
  ...'neg abs sqrt floor ceil round trunc sigmoid gelu erf'.split(' '),
  ...'exp exp2 expm1 log log1p log2 log10 sin cos tan sinh cosh tanh'.split(' '),
]);

/** The byte that makes good data for a kernel. Zeros are good indices, and ones are good divisors. */
export function soundFilling(kernel: string): number {
  return Number(!['gather', 'scatter', 'embeddingBags'].includes(kernel));
}

export function dense(dtype: DType, ...shape: number[]): Operand {
  return { dtype, shape, strides: [...contiguousLayout(shape).strides] };
}

function launchOf(operands: Operand[], sizes: number[] = [], scalars: number[] = []): Launch {
  return { operands, sizes, scalars };
}

function pointwiseLaunch(kernel: string, shape: number[], pick: Pick): Launch {
  const { takes, gives } = pointwiseRow(kernel === 'sigmoid' || kernel === 'gelu' ? 'exp' : kernel);
  const dtype = pick(dtypes.filter((each) => takes !== (isFloat(each) ? 'integer' : 'float')));
  const inputs: DType[] = unaryKernels.has(kernel) ? [dtype] : [dtype, dtype];
  if (kernel === 'where') inputs.push('bool');
  return launchOf([...inputs, gives ?? dtype].map((each) => dense(each, ...shape)));
}

export function wellFormedLaunch({ panelWidth }: Engine, kernel: string, pick: Pick): Launch {
  const [a, b, c] = [pick(smallSizes), pick(smallSizes), pick(smallSizes)];
  const [dtype, weightDType] = [pick(dtypes), pick(['float32', 'float16', 'bfloat16'] as const)];
  const [first, second] = [pick([0, 1]), pick([0, 1])];
  const floats = (...shape: number[]): Operand => dense('float32', ...shape);
  const indices = (...shape: number[]): Operand => dense(pick(['int64', 'int32'] as const), ...shape);
  const rightDType = pick([weightDType, weightDType, 'int8'] as const);
  const [plain, packed] = [dense(rightDType, b, c), dense(rightDType, Math.ceil(c / panelWidth), b, panelWidth)];
  switch (kernel) {
    case 'cast':
      return launchOf([dense(dtype, a, b), dense(pick(dtypes), a, b)]);
    case 'scalar':
      return launchOf([dense(dtype)], [], [1]);
    case 'iota':
      return launchOf([dense('int64', a)], [b]);
    case 'random':
      return launchOf([dense('int32', 4), floats(a, b)], [first]);
    case 'gather':
      return launchOf([dense(dtype, a + 1, b), indices(c, b), dense(dtype, c, b)], [0, faultKinds.indexOf('gather')]);
    case 'scatter': {
      const type = first ? pick(['float32', 'float64', 'int32', 'int64'] as const) : dtype;
      const index = second ? indices(2, c, b) : { ...indices(2, c, b), strides: [0, 1, 0] };
      return launchOf([index, dense(type, 2, c, b), dense(type, 2, a + 1, b)], [first, faultKinds.indexOf('scatter')]);
    }
    case 'embeddingBags': {
      const [type, features] = [pick([weightDType, 'float64'] as const), pick([c, 70])];
      const group = (length: number): Operand[] => {
        const shape = first ? [length] : [a, length];
        const optional = [...(first ? [indices(a + pick([0, 1]))] : []), ...(second ? [dense(type, ...shape)] : [])];
        return [indices(...shape), dense(type, length + 1, features), ...optional];
      };
      return launchOf(
        [...group(b), ...group(c), dense(type, 2, a, features)],
        [pick([0, 1, 2]), first, second],
        [-1, 0],
      );
    }
    case 'countNonzero':
      return launchOf([dense('bool', a, b), dense('int64')]);
    case 'nonzero':
      return launchOf([dense('bool', a, b), dense('int64', a * b, 2)]);
    case 'cumsum': {
      const type = pick(['float32', 'float64', 'int64'] as const);
      return launchOf([dense(type, a, b, c), dense(type, a, b, c)]);
    }
    case 'sortedPositions': {
      const [length, k] = [b + pick([0, 200]), Math.min(b, c)];
      const workspace = dense('int64', Math.min(length, 2 * k + 64) * (bytesPerElement[dtype] === 8 ? 4 : 2));
      return launchOf([dense(dtype, a, length), workspace, dense('int64', a, k)], [first]);
    }
    case 'probabilityTotals':
      return launchOf([dense('float64', a, b), dense('float64', a, 1)], [b]);
    case 'pickCategories':
      return launchOf([dense('float64', a, b + 1), dense('float64', a, c), dense('int64', a, c)]);
    case 'packedAttention':
      return launchOf([floats(a, 2, c), floats(a, 2, c), floats(a, 2, c), dense('int32', b), floats(a, 2, c)]);
    case 'sum':
    case 'prod':
    case 'max':
    case 'min':
      return launchOf([dense(dtype, a, b, c), dense(dtype, a, c)]);
    case 'softmax':
      return launchOf([floats(a, b), floats(a, b)]);
    case 'norm': {
      const affine = [floats(b), floats(b)].slice(0, first + second);
      return launchOf([floats(a, b), ...affine, floats(a, b)], [pick([0, 1]), first, second], [1e-5]);
    }
    case 'pack':
      return launchOf([plain, packed]);
    case 'releasePages':
      return launchOf([dense('uint8', first ? 9000 : a)]);
    case 'unpack':
      return launchOf([packed, plain]);
    case 'matmul':
      if (pick([0, 0, 0, 1])) {
        const right = dense('int8', ...(first ? packed : plain).shape);
        return launchOf([dense('uint8', a, b), right, dense('int32', a, c)], [1, first, c]);
      }
      if (pick([0, 0, 1]))
        return launchOf([floats(a, 2 * b), dense('int8', 2 * b, c), floats(2, c), floats(a, c)], [1, 2, c]);
      return launchOf(
        [floats(a, b), first ? packed : plain, ...(second ? [floats(c)] : []), floats(a, c)],
        [1, first, c],
      );
    case 'attention': {
      const masks = first ? [dense(pick(['bool', 'float32'] as const), 1, 2, a, b)] : [];
      const operands = [floats(1, 2, a, c), floats(1, 1, b, c), floats(1, 2, b, 3), ...masks, floats(1, 2, a, 3)];
      return launchOf(operands, [second, b - a], [0.5]);
    }
    default:
      return pointwiseLaunch(kernel, [a, b], pick);
  }
}

/** From an operand's first element to the end of its last. */
export function bytesSpanned({ dtype, shape, strides }: Operand): number {
  if (shape.includes(0)) return 0;
  return shape.reduce((span, size, dim) => span + (size - 1) * strides[dim], 1) * bytesPerElement[dtype];
}

/** Each operand is the start of the buffer with its number. */
export function tableOf(engine: Engine, kernel: string, { operands, sizes, scalars }: Launch): Float64Array {
  const writer = new PlanWriter(0);
  writer.launch(engine.kernelNames.indexOf(kernel), operands.length, sizes.length, scalars.length);
  operands.forEach(({ dtype, shape, strides }, buffer) => writer.operand(buffer, 0, 0, dtype, shape, strides));
  for (const number of [...sizes, ...scalars]) writer.number(number);
  return writer.finish();
}
