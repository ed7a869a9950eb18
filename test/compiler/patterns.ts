// Instructions that the passes look for: siblings, splits and cats, and ops written out by hand. Each also has near misses.
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import type { Choices, Instructions } from './choices.js';

const maxParts = 6;
const keepdim = { keepdim: true };
const bounded = (x: Tensor) => x.float().clamp({ min: -9, max: 9 });
const pick = <T>({ below }: Choices, options: T[]) => options[below(options.length)];

function cutUp(choices: Choices, x: Tensor) {
  const { dim, below } = choices;
  const size = x.size(dim);
  const first = Math.min(size, 1 + below(3));
  return pick(choices, [
    () => x.chunk(2 + below(4), dim),
    () => x.slice(dim, below(2), maxParts).split(1 + below(2), dim),
    () => x.split([first, 0, size - first], dim),
    () => x.chunk(2, dim).flatMap((half) => half.chunk(2, dim)),
    () => x.slice(dim, 0, maxParts).unbind(dim),
    () => [0, 1, 2].map((start) => x.slice(dim, start, start + 2)),
    () => [0, 1, 2].map((by) => x.add(by)),
  ])();
}

function reorder(choices: Choices, parts: Tensor[]) {
  const kept = [parts, parts, parts, parts.toReversed(), parts.filter((_, at) => at !== 1), [...parts, parts[0]]];
  return pick(choices, [...kept, parts.filter((_, at) => at % 2 === 0), [...parts.slice(1), parts[0]]]);
}

/** Stacks them on any dimension if they have one shape. */
function rejoin({ dim, below }: Choices, parts: Tensor[]) {
  const { shape } = parts[0];
  if (parts.some((part) => part.shape.join() !== shape.join())) return tf.cat(parts, dim);
  return below(2) === 0 || shape.length === 0
    ? tf.stack(parts, below(shape.length + 1))
    : tf.cat(parts, below(shape.length));
}

type Layer = (part: Tensor, at: number) => Tensor;

function exactLayers({ weight }: Choices): Layer[] {
  const vector = (length: number, seed: number) => weight(1, length, seed).select(0, 0);
  return [
    (part) => part,
    (part) => part.relu(),
    (part) => part.mul(part).minimum(9),
    (part, at) => part.add(at % 2),
    (part, at) => (at === 1 ? part.neg() : part.abs()),
    (part, at) => part.add(vector(part.size(-1), at)),
    (part) => part.sub(vector(part.size(-1), 0)),
    (part, at) => part.mul(vector(1, at)),
    (part) => part.sub(part.amax(-1, keepdim)),
    (part, at) => part.add(part.sum(at % part.shape.length, keepdim)),
    (part, at) => bounded(part.linear(weight(part.size(-1), part.size(-1), at), vector(part.size(-1), at))),
    (part, at) => bounded(part.matmul(weight(part.size(-1), part.size(-1), at >> 1))),
    (part, at) =>
      bounded(part.linear(weight(part.size(-1), part.size(-1)), at ? vector(part.size(-1), at) : undefined)),
    (part) => bounded(part.matmul(part.transpose(-1, -2))).matmul(part),
  ];
}

function roundingLayers({ weight }: Choices): Layer[] {
  const affine = (part: Tensor, seed: number) => weight(1, part.size(-1), seed).select(0, 0);
  return [
    (part) => part.sigmoid(),
    (part) => part.softmax(-1),
    (part, at) => part.softmax(at % part.shape.length),
    (part, at) => part.layerNorm(part.size(-1), { weight: affine(part, at), bias: affine(part, 9), eps: 1 }),
    (part, at) => part.rmsNorm(part.size(-1), { eps: 1 + (at >> 1) }),
    (part) => tf.scaledDotProductAttention(part.tanh(), part.tanh(), part),
  ];
}

function towers(choices: Choices, layers: Layer[]) {
  const chosen = [pick(choices, exactLayers(choices)), pick(choices, layers)];
  const parts = cutUp(choices, bounded(choices.x));
  // Sometimes each part also needs the one before, so that they are no siblings.
  const chained = choices.below(6) === 0;
  const results: Tensor[] = [];
  for (const [at, part] of parts.entries()) {
    const input =
      chained && at > 0 && results[at - 1].shape.join() === part.shape.join()
        ? part.add(bounded(results[at - 1]))
        : part;
    results.push(chosen.reduce((value, layer) => layer(value, at), input));
  }
  return rejoin(choices, reorder(choices, results));
}

function writtenAttention(choices: Choices) {
  const x = bounded(choices.x);
  const products = x.tanh().matmul(x.cos().transpose(-1, -2));
  const scores = pick(choices, [() => products, () => products.div(3), () => products.mul(1 / x.size(-1))])();
  const positions = tf.arange(x.size(-2), { device: x.device });
  const later = positions.gt(positions.unsqueeze(1));
  const masked = pick(choices, [
    () => scores,
    () => scores.add(positions.float()),
    () => scores.maskedFill(later, -Infinity),
    () => tf.where(later, scores, -1e4),
    () => scores.maskedFill(later, -3).div(2),
    () => scores.unsqueeze(0).add(positions.float()).add(later.float()).squeeze(0),
  ])();
  return masked.softmax(choices.below(5) === 0 ? -2 : -1).matmul(x);
}

export const patterns: Instructions = {
  splitAndJoin: ['keeps', (choices) => rejoin(choices, reorder(choices, cutUp(choices, choices.x)))],
  joinAndSplit: [
    'keeps',
    (choices) => {
      const { x, dim } = choices;
      const whole = tf.cat([tf.cat([x, x.slice(dim, 1)], dim), x.slice(dim, 0, 2).mul(2)], dim);
      return rejoin(choices, reorder(choices, cutUp(choices, whole)));
    },
  ],
  joinAndMultiply: [
    'keeps',
    (choices) => {
      const whole = rejoin(choices, reorder(choices, cutUp(choices, bounded(choices.x))));
      return whole.mul(choices.weight(1, whole.size(-1)).select(0, 0)).relu();
    },
  ],
  exactTowers: ['keeps', (choices) => towers(choices, exactLayers(choices))],
  towers: ['rounds', (choices) => towers(choices, roundingLayers(choices))],
  bags: [
    'steps',
    ({ x, weight, below }) => {
      const ids = x.flatten().slice(0, 0, 12).float().clamp({ min: 0, max: 3 }).to('int64').unsqueeze(0);
      const odd = below(4);
      return tf.cat(
        [0, 1, 2].map((at) => tf.embeddingBag(ids, weight(4 + at, 5), undefined, { mode: at === odd ? 'max' : 'sum' })),
      );
    },
  ],
  writtenSoftmax: [
    'rounds',
    ({ x, dim, below }) => {
      const weights = bounded(x).sub(bounded(x).amax(dim, keepdim)).exp();
      return weights.div(weights.sum(below(3) ? dim : -1, { keepdim: below(4) > 0 }));
    },
  ],
  writtenNorm: [
    'rounds',
    ({ x, dim, below, weight }) => {
      const [input, along] = [bounded(x), below(3) ? -1 : dim];
      const centred = below(2) ? input : input.sub(input.mean(-1, keepdim));
      const spread = below(2)
        ? centred.square().mean(along, keepdim)
        : input.var(along, { correction: below(2) / 2, keepdim: true });
      return centred.div(spread.add(1).sqrt()).mul(weight(1, x.size(-1)).select(0, 0));
    },
  ],
  writtenGelu: [
    'rounds',
    ({ x, below }) =>
      bounded(x)
        .mul(0.5)
        .mul(
          bounded(x)
            .div(below(2) ? Math.SQRT2 : 1.5)
            .erf()
            .add(1),
        ),
  ],
  writtenAttention: ['rounds', writtenAttention],
};
