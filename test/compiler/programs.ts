// Random tensor programs. An instruction takes its operands from all earlier results and fits its arguments to their
// shapes, so one program runs on inputs of any size.
import fc from 'fast-check';
import * as tf from '../../lib/index.js';
import type { Device, DType, Tensor } from '../../lib/index.js';
import type { Choices, Instructions } from './choices.js';
import { indexing } from './indexing.js';
import { patterns } from './patterns.js';
import { positionCode } from './positions.js';

/** `exact`: the order of additions cannot have changed it, so an op with a step in it may follow. */
interface Item {
  tensor: Tensor;
  exact: boolean;
}

/** Small whole numbers, so that sums are exact in any order. */
export function patterned(shape: number[], seed: number, device?: Device) {
  const values = new Float32Array(shape.reduce((count, size) => count * size, 1));
  for (let at = 0; at < values.length; at++) values[at] = (((at * at + at * 31 + seed * 17) % 101) % 7) - 3;
  return tf.tensor(values, { shape, device });
}

const dtypes: DType[] = [
  'float32',
  'float32',
  'float64',
  'int32',
  'int64',
  'int8',
  'uint8',
  'bool',
  'float16',
  'bfloat16',
];
const keep = (below: Choices['below']) => ({ keepdim: below(3) > 0 });
const fitted = (x: Tensor, y: Tensor) =>
  y.shape.every((size, dim) => size === 1 || size === x.shape.at(dim - y.shape.length)) ? y : x.neg();
// An error in the data would reach every result of its graph, and only its own in eager mode.
const indices = (limit: number, device: Device) =>
  tf
    .arange(limit + 1, { device })
    .mul(5)
    .add(2)
    .remainder(Math.max(limit, 1));

function flexAttention({ x, below, weight }: Choices): Tensor {
  const heads = x
    .float()
    .tanh()
    .reshape([1, -1, ...[1, ...x.shape].slice(-2)]);
  const table = weight(3, 7).select(1, 2);
  const [bias, hidden, cap] = [positionCode(below, table, 3), positionCode(below, table, 3), 1 + below(4)];
  const options: tf.FlexAttentionOptions = {
    scoreMod:
      below(4) > 0
        ? (score, _, ...position) =>
            score
              .add(bias(...position))
              .div(cap)
              .tanh()
              .mul(cap)
        : undefined,
    maskMod: below(3) > 0 ? (_, ...position) => hidden(...position).lt(cap) : undefined,
    isCausal: ([false, true, 'lowerRight'] as const)[below(3)],
    window: below(2) === 0 ? [below(9), below(3)] : undefined,
  };
  if (below(2) === 0) return tf.flexAttention(heads.slice(2, below(2)), heads.neg(), heads, options);
  const tokens = heads.squeeze(0).transpose(0, 1);
  const queryEnds = tf.arange(1, 4, 1, { device: x.device }).mul(tokens.size(0)).div(3, { roundingMode: 'floor' });
  return tf.flexAttention(tokens, tokens.neg(), tokens, { ...options, queryEnds });
}

const instructions: Instructions = {
  ...patterns,
  ...indexing,
  add: ['keeps', ({ x, y }) => x.add(fitted(x, y))],
  sub: ['keeps', ({ x, y }) => x.sub(fitted(x, y))],
  mul: [
    'keeps',
    ({ x, y }) =>
      x
        .mul(fitted(x, y))
        .clamp({ max: 9 })
        .maximum(x.dtype === 'uint8' ? 0 : -9),
  ],
  bias: ['keeps', ({ x, weight }) => x.add(weight(1, x.size(-1)).squeeze(0))],
  bySize: ['keeps', ({ x, dim }) => x.add(x.size(dim) % 5)],
  relu: ['keeps', ({ x }) => x.relu()],
  tanh: ['rounds', ({ x }) => x.float().tanh()],
  gelu: ['rounds', ({ x }) => x.float().gelu()],
  select: ['steps', ({ x, y }) => tf.where(x.gt(0), x, fitted(x, y))],
  cast: ['steps', ({ x, below }) => x.to(dtypes[below(dtypes.length)])],
  floorDiv: ['steps', ({ x }) => x.div(2, { roundingMode: 'floor' })],
  sum: ['keeps', ({ x, dim, below }) => x.float().sum(dim, keep(below))],
  sumTwo: ['keeps', ({ x, dim, below }) => x.float().sum([...new Set([dim, below(x.shape.length)])], keep(below))],
  amax: ['keeps', ({ x, dim, below }) => x.amax(dim, keep(below))],
  argmin: ['steps', ({ x, dim, below }) => x.argmin(dim, keep(below))],
  centre: ['rounds', ({ x, dim }) => x.float().sub(x.float().mean(dim, { keepdim: true }))],
  softmax: ['rounds', ({ x, dim }) => x.float().tanh().softmax(dim)],
  layerNorm: ['rounds', ({ x }) => x.float().layerNorm([x.size(-1)], { eps: 1 })],
  transpose: ['keeps', ({ x, dim, below }) => x.transpose(dim, below(x.shape.length))],
  flatten: ['keeps', ({ x, dim }) => x.flatten(dim, Math.min(dim + 1, x.shape.length - 1))],
  halve: [
    'keeps',
    ({ x, dim, below }) =>
      x.unflatten(
        dim,
        x.size(dim) % 2
          ? [1, -1]
          : [
              [2, -1],
              [-1, 2],
            ][below(2)],
      ),
  ],
  reverseShape: ['keeps', ({ x }) => x.reshape(x.shape.toReversed())],
  slice: ['keeps', ({ x, dim, below }) => x.slice(dim, below(3), below(2) ? -1 : undefined, 1 + below(2))],
  last: ['keeps', ({ x, dim }) => x.select(dim, -1)],
  expand: ['keeps', ({ x, dim, below }) => x.unsqueeze(dim).expand(x.shape.toSpliced(dim, 0, 1 + below(3)))],
  cat: ['keeps', ({ x, dim }) => tf.cat([x, x.slice(dim, 1).mul(2), x.slice(dim, 0, 1)], dim)],
  swapHalves: ['keeps', ({ x, dim }) => tf.cat(x.chunk(2, dim).toReversed(), dim)],
  indexSelect: ['keeps', ({ x, dim }) => x.indexSelect(dim, indices(x.size(dim), x.device))],
  gather: ['steps', ({ x, dim }) => x.gather(dim, x.to('int64').remainder(x.size(dim)))],
  flip: ['keeps', ({ x, dim }) => x.flip([dim])],
  roll: ['keeps', ({ x, dim, below }) => x.roll(below(7) - 3, dim)],
  pad: ['keeps', ({ x, below }) => x.pad([below(3), below(3) - 1], { value: 1 })],
  cumsum: ['keeps', ({ x, dim }) => x.float().cumsum(dim)],
  sort: ['keeps', ({ x, dim }) => x.sort({ dim }).values],
  dot: [
    'keeps',
    ({ x, weight }) =>
      x
        .float()
        .clamp({ min: -9, max: 9 })
        .matmul(weight(1, x.size(-1)).select(0, 0)),
  ],
  convolve: [
    'keeps',
    ({ x, below, weight }) => {
      const [channels, size] = [x.size(-3), 1 + below(3)];
      const kernel = weight(5, channels * size * size).reshape([5, channels, size, size]);
      return x
        .float()
        .clamp({ min: -9, max: 9 })
        .conv2d(kernel, undefined, { padding: 1, stride: 1 + below(2) })
        .clamp({ min: -9, max: 9 });
    },
  ],
  pool: ['keeps', ({ x }) => x.float().maxPool2d(2, { ceilMode: true })],
  tril: ['keeps', ({ x, below }) => x.tril(below(3) - 1)],
  linear: [
    'keeps',
    ({ x, below, weight }) =>
      x
        .float()
        .clamp({ min: -9, max: 9 })
        .linear(weight([3, 16, 50][below(3)], x.size(-1))),
  ],
  siblings: [
    'keeps',
    ({ x, weight }) =>
      tf
        .cat(
          [7, 32].map((rows) => x.linear(weight(rows, x.size(-1)), weight(1, rows).select(0, 0))),
          -1,
        )
        .clamp({ min: -9, max: 9 }),
  ],
  gram: [
    'keeps',
    ({ x }) =>
      x
        .float()
        .clamp({ min: -3, max: 3 })
        .matmul(x.float().transpose(-1, -2).clamp({ min: -3, max: 3 })),
  ],
  flexAttention: ['rounds', flexAttention],
  attention: [
    'rounds',
    ({ x, below }) =>
      tf.scaledDotProductAttention(x.float().tanh(), x.float().neg().tanh(), x.float(), { isCausal: below(2) === 0 }),
  ],
};

export interface Instruction {
  name: string;
  numbers: number[];
}

export const numbersArbitrary = fc.array(fc.nat(999), { minLength: 13, maxLength: 13 });

export function chooser(numbers: readonly number[]): Choices['below'] {
  let next = 0;
  return (count) => numbers[next++ % numbers.length] % Math.max(count, 1);
}

export const programArbitrary = fc.array(
  fc.record({
    name: fc.constantFrom(...Object.keys(instructions), ...Object.keys(patterns)),
    numbers: numbersArbitrary,
  }),
  { minLength: 3, maxLength: 12 },
);

const maxElements = 200_000;
const weights = new Map<string, Tensor>();

function weightOn(device: Device, rows: number, columns: number, seed = 0) {
  const key = `${rows}x${columns} ${seed} ${device}`;
  const known = weights.get(key) ?? patterned([rows, columns], rows + seed, device);
  weights.set(key, known);
  return known;
}

/** Every result, and the message of every error. */
export function runProgram(program: readonly Instruction[], inputs: readonly Tensor[]) {
  const items: Item[] = inputs.map((tensor) => ({ tensor, exact: true }));
  const errors: string[] = [];
  const weight = weightOn.bind(undefined, inputs[0].device);
  for (const { name, numbers } of program) {
    const [effect, compute] = instructions[name];
    const below = chooser(numbers);
    // Mostly the latest, so that chains are long.
    const x = items[items.length - 1 - (below(3) === 0 ? below(items.length) : 0)];
    const y = items[below(items.length)];
    const exact = x.exact && y.exact;
    if (effect === 'steps' && !exact) continue;
    try {
      const tensor = compute({ x: x.tensor, y: y.tensor, dim: below(x.tensor.shape.length), below, weight });
      const fits = tensor.shape.reduce((count, size) => count * size, 1) <= maxElements;
      if (fits) items.push({ tensor, exact: exact && effect !== 'rounds' });
    } catch (error) {
      errors.push(`${name}: ${String(error)}`);
    }
  }
  return { tensors: items.slice(inputs.length).map(({ tensor }) => tensor), errors };
}
