// Rewrites that are exact. There is no float algebra: `x * 0` and `x + 0` would change NaN, infinity or -0.
import * as build from '../ir/build.js';
import type { Node, Op } from '../ir/node.js';
import { formatArguments } from '../ir/print.js';
import { getOrAdd } from '../support/collections.js';
import { isFloat } from '../support/dtype.js';
import { rule } from './pass.js';
import type { Pass } from './pass.js';

export const mergeViews = rule('merge-views', (outer) => {
  const [inner] = outer.inputs;
  if (outer.kind === 'reshape' && inner.kind === 'reshape') return build.reshape(inner.inputs[0], outer.shape);
  if (outer.kind !== 'permute' || inner.kind !== 'permute') return undefined;
  const dims = outer.attrs.dims.map((dim) => inner.attrs.dims[dim]);
  return build.permute(inner.inputs[0], dims);
});

/** What a reduction, or a matmul's sum, gives for no elements. */
function identityOf({ op, dtype }: Node): number {
  const highest = isFloat(dtype) ? Infinity : 2 ** 31 - 1;
  const identities: Record<string, number | undefined> = { prod: 1, max: -highest, min: highest };
  return identities[op.name] ?? 0;
}

/** After this no loop reads an empty tensor, so a load can always move out of the loops that it does not depend on. */
export const removeEmpty = rule('remove-empty', (node) => {
  const isEmpty = ({ shape }: Node): boolean => shape.includes(0);
  const isFilled = node.kind === 'expand' && node.inputs[0].kind === 'scalar';
  if (node.kind === 'input' || isFilled || !(isEmpty(node) || node.inputs.some(isEmpty))) return undefined;
  if (isEmpty(node)) return build.expand(build.scalar(0, node.dtype), node.shape);
  if (node.kind === 'composite') return undefined;
  if (node.kind === 'cat')
    return build.cat(
      node.inputs.filter((part) => !isEmpty(part)),
      node.attrs.dim,
    );
  return build.copy(build.expand(build.scalar(identityOf(node), node.dtype), node.shape));
});

export const shareCommon: Pass = {
  name: 'share-common',
  rewriterFor() {
    const ids = new Map<Node | Op, number>();
    const idOf = (item: Node | Op): number => getOrAdd(ids, item, () => ids.size);
    const first = new Map<string, Node>();
    return (node) => {
      if (node.kind === 'input') return undefined;
      return getOrAdd(
        first,
        [idOf(node.op), ...node.inputs.map(idOf), '|', ...formatArguments(node)].join(),
        () => node,
      );
    };
  },
};
