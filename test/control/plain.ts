// What `cond`, `whileLoop` and `scan` mean, as PyTorch's documentation spells them out: plain JavaScript that reads values.
import * as tf from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';

export type Control = Pick<typeof tf, 'cond' | 'whileLoop' | 'scan'>;

const holds = (flag: Tensor | boolean) => (typeof flag === 'boolean' ? flag : flag.item() !== 0);

function zip(trees: unknown[], join: (leaves: Tensor[]) => Tensor): unknown {
  const [first] = trees;
  if (first instanceof tf.Tensor) return join(trees as Tensor[]);
  if (first === null || first === undefined) return first;
  const under = (key: string) =>
    zip(
      trees.map((tree) => Reflect.get(tree as object, key)),
      join,
    );
  const keys = Object.keys(first);
  return Array.isArray(first) ? keys.map(under) : Object.fromEntries(keys.map((key) => [key, under(key)]));
}

export const plain = {
  cond: (predicate, whenTrue, whenFalse, operands) =>
    Reflect.apply(holds(predicate) ? whenTrue : whenFalse, undefined, operands ?? []),

  whileLoop(condition, body, first) {
    let carried = first as never;
    while (holds(Reflect.apply(condition, undefined, carried))) carried = Reflect.apply(body, undefined, carried);
    return carried;
  },

  scan(combine, initial, xs, { reverse = false } = {}) {
    let length = 0;
    zip([xs], ([x]) => ((length = x.size(0)), x));
    if (length === 0) {
      const [, y] = combine(initial, zip([xs], ([x]) => tf.zerosLike(x.sum(0)).to(x.dtype)) as never);
      return [initial, zip([y], ([row]) => row.unsqueeze(0).slice(0, 0, 0)) as never];
    }
    let carry = initial;
    const ys: unknown[] = [];
    for (let round = 0; round < length; round++) {
      const at = reverse ? length - 1 - round : round;
      [carry, ys[at]] = combine(carry, zip([xs], ([x]) => x.select(0, at)) as never);
    }
    return [carry, zip(ys, (rows) => tf.stack(rows)) as never];
  },
} satisfies Control as Control;
