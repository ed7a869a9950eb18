// What outlives a call: fields, weights, caches and escaped tensors. Each side of a comparison has its own.
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { getOrAdd } from '../../lib/support/collections.js';
import { patterned } from '../compiler/programs.js';
import { plain } from '../control/plain.js';
import type { Control } from '../control/plain.js';
import { plainAttention, tiledAttention } from './attention.js';
import type { Attention } from './attention.js';
import { cacheCount } from './program.js';

export type Observation = [label: string, value: Tensor | string | number];

type Scatter = (
  cache: Tensor,
  rows: Tensor,
  slice: { dim: number; start: number; end: number; step: number },
) => Tensor;

/** Large enough to be updated in place, and small enough for its chain of saved slices to be cut. */
export const cacheShape = [64, 64];

const cacheValues = Array.from({ length: cacheCount }, (_, at) => patterned(cacheShape, at).dataSync());

/** Copies, and so shares nothing with the update in place. */
const scatterByCat: Scatter = (cache, rows, { dim, start, step }) => {
  const pieces = [cache.slice(dim, 0, start)];
  for (let at = 0; at < rows.size(dim); at++) {
    const end = at + 1 < rows.size(dim) ? start + (at + 1) * step : undefined;
    pieces.push(rows.slice(dim, at, at + 1), cache.slice(dim, start + at * step + 1, end));
  }
  return tf.cat(pieces, dim);
};

/** Tracing calls each callback, so one throws even where it would not run. */
const tracingPlain: Control = {
  ...plain,
  cond(predicate, whenTrue, whenFalse, operands) {
    const [first, second] = [whenTrue, whenFalse].map((branch) => Reflect.apply(branch, undefined, operands ?? []));
    return plain.cond(
      predicate,
      () => first as never,
      () => second as never,
    );
  },
  whileLoop(condition, body, carried) {
    const last = plain.whileLoop(condition, body, carried);
    const hadNoRounds = Object.is(last, carried);
    if (hadNoRounds) Reflect.apply(body, undefined, carried);
    return last;
  },
};

export class World {
  readonly observations: Observation[] = [];
  readonly generator = new tf.Generator(5);
  readonly caches = cacheValues.map((values) => tf.tensor(values, { shape: cacheShape }));
  readonly oldCaches: Tensor[] = [];
  readonly escaped: Tensor[] = [];
  readonly row = patterned([1, cacheShape[1]], 9);
  readonly scatter: Scatter;
  readonly control: Control;
  readonly attention: Attention;
  readonly compile: <F extends () => unknown>(fn: F) => F;
  readonly disable: <F extends () => unknown>(fn: F) => F;
  /** Of the program's function. */
  runs = 0;
  total = tf.zeros([4]);
  private readonly weights = new Map<string, Tensor>();

  constructor(isReference: boolean, sharedCaches: boolean) {
    if (sharedCaches) this.caches[1] = this.caches[0].reshape(cacheShape);
    this.scatter = isReference ? scatterByCat : tf.sliceScatter;
    this.control = isReference ? tracingPlain : tf;
    this.attention = isReference ? plainAttention : tiledAttention;
    this.compile = isReference ? (fn) => fn : (fn) => tf.compile(fn, { backend: 'eager' });
    this.disable = isReference ? (fn) => fn : tf.disable;
  }

  weight(size: number, version: number) {
    return getOrAdd(this.weights, `${size} ${version}`, () => patterned([size, size], version));
  }

  observe(label: string, value: Observation[1]) {
    this.observations.push([label, value]);
  }

  /** All that is still held, newest first, so that old versions are rebuilt from far away. */
  observeLeftovers() {
    const leftovers = { total: [this.total], cache: this.caches, old: this.oldCaches, escaped: this.escaped };
    for (const [name, tensors] of Object.entries(leftovers)) {
      for (const [at, tensor] of [...tensors.entries()].toReversed()) this.observe(`${name} ${at}`, tensor);
    }
  }
}
