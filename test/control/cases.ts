// Functions of a `[steps, 3, 8]` tensor. They run as one graph, on each device and in each way that a graph can run.
import * as tf from '../../lib/index.js';
import type { Device, Tensor } from '../../lib/index.js';
import { assertClose, random } from '../support/compare.js';
import { plain } from './plain.js';
import type { Control } from './plain.js';

const weights = [random(8, 8).mul(0.3), random(8), random(5, 8)];

export function casesOn(device: Device, { cond, whileLoop, scan }: Control = tf) {
  const [weight, bias, table] = weights.map((each) => each.to(device));
  const count = (value: number) => tf.full([], value, { dtype: 'int64', device });
  const cases = {
    branches: (x: Tensor) =>
      cond(
        x.sum().gt(0),
        (y) => [y.linear(weight, bias.mul(2)).relu(), y.sum(0)],
        (y) => [y, tf.zerosLike(y.sum(0))],
        [x],
      ),
    'a predicate that is no bool': (x: Tensor) => [
      cond(
        x.amax().reshape([1, 1]),
        () => x.neg(),
        () => x.abs(),
      ),
    ],
    'a loop that the data ends': (x: Tensor) =>
      whileLoop(
        (y) => y.abs().amax().lt(40),
        (y, rounds) => [y.mul(1.5).add(x.mul(0.01)), rounds.add(1)],
        [x, count(0)],
      ),
    'a loop of no rounds': (x: Tensor) =>
      whileLoop(
        () => false,
        (y) => [y.exp()],
        [x.transpose(1, 2)],
      ),
    'carries that swap, stay, and read each other': (x: Tensor) =>
      whileLoop(
        (round) => round.lt(3),
        (round, a, b, same, square, twin) => {
          const next = a.add(same);
          return [round.add(1), b, next, same, square.transpose(0, 1), twin.mul(0).add(next)];
        },
        [count(0), x, x.neg(), x.sin(), weight, x],
      ),
    'updates of a carry and of a captured value': (x: Tensor) => {
      const outer = x.sum(0).cos();
      const [, rows, total] = whileLoop(
        (round) => round.lt(4),
        (round, old, sum) => [
          round.add(1),
          old.sliceScatter(old.slice(0, 1, 2).add(old.slice(0, 0, 1)), { start: 0, end: 1 }),
          sum.add(outer).add(outer.sliceScatter(sum.slice(0, 0, 1), { start: 2, end: 3 })),
        ],
        [count(0), x.sum(0), x.amax(0)],
      );
      return [rows, total];
    },
    'a recurrence': (x: Tensor) =>
      scan(
        (h, row) => {
          const next = h.linear(weight, bias.add(1)).add(row).tanh();
          return [next, next];
        },
        tf.zeros([3, 8], { device }),
        x,
      ),
    'a scan backwards over strided rows, in trees': (x: Tensor) => {
      const [{ sum }, ys] = scan(
        (carry, { row, flags }) => [{ sum: carry.sum.add(row) }, [carry.sum, row.slice(0, 1, 4), flags, bias]],
        { sum: x.sum(0).transpose(0, 1) },
        { row: x.transpose(1, 2), flags: x.slice(2, 1, 6).gt(0) },
        { reverse: true },
      );
      return [sum, ...ys];
    },
    'a scan with no carry': (x: Tensor) => [scan((_, row) => [null, row.softmax(1).cumsum(0)], null, x)[1]],
    'all three nested': (x: Tensor) =>
      scan(
        (total, matrix) => {
          const [sum, rows] = scan(
            (inner, row) => {
              const halved = () =>
                whileLoop(
                  (y) => y.abs().amax().gt(0.3),
                  (y) => [y.mul(0.5)],
                  [row.linear(weight.neg())],
                )[0];
              const y = cond(row.sum().gt(0), halved, () => tf.embedding(row.argmax().remainder(5), table));
              return [inner.add(y), y.add(total)];
            },
            total,
            matrix,
          );
          return [sum, rows];
        },
        bias,
        x,
      ),
  } satisfies Record<string, (x: Tensor) => Tensor[]>;
  return (x: Tensor) => Object.fromEntries(Object.entries(cases).map(([name, fn]) => [name, fn(x) as Tensor[]]));
}

const reference = casesOn('cpu', plain);

/** The sum is positive where the length is even, so both branches are taken. */
export const inputOf = (steps: number) => random(steps, 3, 8).add(steps % 2 ? -0.6 : 0.6);

export function assertAllCases(fn: ReturnType<typeof casesOn>, steps: number, device: Device = 'cpu') {
  const x = inputOf(steps);
  const actual = fn(x.to(device));
  for (const [name, expected] of Object.entries(reference(x))) {
    try {
      expected.forEach((tensor, at) => assertClose(actual[name][at].to('cpu'), tensor));
    } catch (cause) {
      throw new Error(`${name}, with ${steps} steps: ${String(cause)}`, { cause });
    }
  }
}

/** A loop that never ends. */
export const spin = (x: Tensor, options?: tf.WhileLoopOptions) =>
  tf.whileLoop(
    (y) => y.sum().ge(0),
    (y) => [y.abs()],
    [x],
    options,
  )[0];
