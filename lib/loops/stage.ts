import { permuteLayout, reshapeLayout } from '../ir/layout.js';
import type { Node, NodeOf } from '../ir/node.js';
import { partsOf, placeIn } from '../program/place.js';
import type { Place } from '../program/place.js';

/** One node, computed into one place. */
export interface Stage {
  readonly node: Node;
  readonly target: Place;
  /** The target is not the node's own place, but a copy of it: a part of a cat, say. */
  readonly copies: boolean;
}

/** Each part of a cat is computed straight into its slice. A scatter changes a copy of its input. */
export function stagesOf(node: Node, target: Place): Stage[] {
  const own = { node, target, copies: false };
  if (node.kind === 'scatter') return [{ node: node.inputs[0], target, copies: true }, own];
  if (node.kind !== 'cat') return [own];
  return partsOf(node, target).map((place, at) => ({ node: node.inputs[at], target: place, copies: true }));
}

/** Such a stage writes where the data says, so no other can share its loops. */
export function scatterOf({ node, copies }: Stage): NodeOf<'scatter'> | undefined {
  return node.kind === 'scatter' && !copies ? node : undefined;
}

/** The same stage, with the views that only reorder its node undone on its target. It then has its producer's loops. */
export function inProducerOrder(stage: Stage): Stage | undefined {
  let { node, target } = stage;
  let reorders = false;
  for (; node.kind === 'permute' || node.kind === 'reshape'; [node] = node.inputs) {
    const dims = node.kind === 'permute' ? node.attrs.dims : undefined;
    const layout = dims
      ? permuteLayout(
          target,
          dims.map((_, dim) => dims.indexOf(dim)),
        )
      : reshapeLayout(target, node.inputs[0].shape);
    if (layout === undefined) break;
    reorders ||= dims !== undefined;
    target = placeIn(target.allocation, layout);
  }
  return reorders ? { node, target, copies: true } : undefined;
}
