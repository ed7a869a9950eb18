// The launch of the attention kernel, which eager and compiled programs share.
import { permuteLayout } from '../ir/layout.js';
import type { Node, NodeWith } from '../ir/node.js';
import { plus, product, times } from '../ir/size.js';
import { causalOffset } from '../ops/attention.js';
import type { AttentionAttrs } from '../ops/attention.js';
import { expandPlace, freshPlace, placeIn } from '../program/place.js';
import type { Place } from '../program/place.js';
import type { Launch } from '../program/program.js';
import { scalarOf } from './planner.js';

/** In the order of `Written` in native/prebuilt/attention.cc. */
const writtenForms = ['add', 'fillWhereTrue', 'fillWhereFalse'];

/** Heads are stored inside positions, so that the usual transpose and reshape that follow are free. */
export function attentionPlace({ shape: [batch, heads, queries, features], dtype }: NodeWith<unknown>): Place {
  const stored = freshPlace({ shape: [batch, queries, heads, features], dtype });
  return placeIn(stored.allocation, permuteLayout(stored, [0, 2, 1, 3]));
}

export function attentionLaunch(
  node: NodeWith<AttentionAttrs>,
  placeOf: (input: Node) => Place,
  output: Place,
): Launch {
  const [query, key, value, scale, mask, fill, bias] = node.inputs;
  const { causal, written } = node.attrs;
  const [batch, heads, queries, valueFeatures] = node.shape;
  const scores = [batch, heads, queries, key.shape[2]];
  // The kernel itself shares keys and values between heads.
  const queryPlace = expandPlace(placeOf(query), query.shape.with(1, heads));
  const masks = [mask, bias].flatMap((each) => (each ? [expandPlace(placeOf(each), scores)] : []));
  return {
    kernel: 'attention',
    operands: [queryPlace, placeOf(key), placeOf(value), ...masks, output],
    sizes: [Number(causal !== 'none'), causalOffset(node), ...(written ? [writtenForms.indexOf(written)] : [])],
    scalars: [scalarOf(scale), ...(written ? [fill ? scalarOf(fill) : 0] : [])],
    work: times(product(scores), 16),
    multiplyAdds: times(product(scores), plus(query.shape[3], valueFeatures)),
  };
}
