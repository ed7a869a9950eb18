// What the CPU's and the GPU's attention kernels share.
import { permuteLayout } from '../ir/layout.js';
import type { Node, NodeWith } from '../ir/node.js';
import { plus, product, times } from '../ir/size.js';
import { causalOffset } from '../ops/attention.js';
import type { AttentionAttrs } from '../ops/attention.js';
import type { ArgumentsOf } from '../program/arguments.js';
import { expandPlace, freshPlace, placeIn } from '../program/place.js';
import type { Place } from '../program/place.js';
import type { Effort } from '../program/program.js';
import { scalarOf } from './planner.js';

/** Heads are stored inside positions, so that the usual transpose and reshape that follow are free. */
export function attentionPlace({ shape: [batch, heads, queries, features], dtype }: NodeWith<unknown>): Place {
  const stored = freshPlace({ shape: [batch, queries, heads, features], dtype });
  return placeIn(stored.allocation, permuteLayout(stored, [0, 2, 1, 3]));
}

export function attentionArguments(
  node: NodeWith<AttentionAttrs>,
  placeOf: (input: Node) => Place,
  output: Place,
): ArgumentsOf<'attention'> {
  const [query, key, value, scale, mask, fill, bias] = node.inputs;
  const scores = node.shape.with(3, key.shape[2]);
  return {
    // The kernel itself shares keys and values between heads.
    query: expandPlace(placeOf(query), query.shape.with(1, node.shape[1])),
    key: placeOf(key),
    value: placeOf(value),
    mask: mask && expandPlace(placeOf(mask), scores),
    bias: bias && expandPlace(placeOf(bias), scores),
    output,
    causal: node.attrs.causal !== 'none',
    lead: causalOffset(node),
    written: node.attrs.written ?? 'no',
    scale: scalarOf(scale),
    fill: fill ? scalarOf(fill) : 0,
  };
}

export function attentionEffort({ inputs: [query, key], shape }: NodeWith<AttentionAttrs>): Effort {
  const scores = product(shape.with(3, key.shape[2]));
  return { work: times(scores, 16), multiplyAdds: times(scores, plus(query.shape[3], shape[3])) };
}
