// Rewrites that are exact. There is no float algebra: `x * 0` and `x + 0` would change NaN, infinity or -0.
import * as build from '../ir/build.js';
import { isViewNode } from '../ir/node.js';
import type { Node, NodeOf, Op } from '../ir/node.js';
import { formatArguments } from '../ir/print.js';
import { plus, times } from '../ir/size.js';
import { knownEqual } from '../ir/symbols.js';
import { getOrAdd, numbering } from '../support/collections.js';
import { isFloat } from '../support/dtype.js';
import { rule } from './pass.js';
import type { Pass } from './pass.js';

function mergeSlices(outer: NodeOf<'slice'>, inner: Node): Node | undefined {
  const { dim } = outer.attrs;
  const [start, length, step] = outer.sizes;
  if (start === 0 && step === 1 && knownEqual(length, inner.shape[dim])) return inner;
  if (inner.kind !== 'slice' || inner.attrs.dim !== dim || length === 0) return undefined;
  const [innerStart, , innerStep] = inner.sizes;
  const steps = length === 1 ? 1 : times(step, innerStep);
  return build.slice(inner.inputs[0], dim, plus(innerStart, times(start, innerStep)), length, steps);
}

/** Two views of a kind are one, so nested splits become one split. A view that changes nothing goes. */
export const mergeViews = rule('merge-views', (outer) => {
  if (!isViewNode(outer) || outer.kind === 'unfold') return undefined;
  const [inner] = outer.inputs;
  if (outer.kind === 'slice') return mergeSlices(outer, inner);
  const source = inner.kind === outer.kind ? inner.inputs[0] : inner;
  let merged: Node;
  if (outer.kind === 'permute') {
    const { dims } = outer.attrs;
    merged = build.permute(source, inner.kind === 'permute' ? dims.map((dim) => inner.attrs.dims[dim]) : dims);
  } else {
    merged = (outer.kind === 'reshape' ? build.reshape : build.expand)(source, outer.shape);
  }
  return source !== inner || merged === inner ? merged : undefined;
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
    const idOf = numbering<Op>();
    const byKey = new Map<string, Node>();
    const keyOf = (node: Node): string =>
      `${idOf(node.op)} ${node.inputs.map(({ serial }) => serial).join()} ${formatArguments(node).join()}`;
    // Equal nodes have the same latest input. Most are its only user, so few need a key.
    const firstUsers = new Map<Node, Node | undefined>();
    return (node) => {
      if (node.kind === 'input') return undefined;
      if (node.inputs.length > 0) {
        const latest = node.inputs.reduce((a, b) => (b.serial > a.serial && b.kind !== 'scalar' ? b : a));
        const [isFirst, first] = [!firstUsers.has(latest), firstUsers.get(latest)];
        firstUsers.set(latest, isFirst ? node : undefined);
        if (isFirst) return undefined;
        if (first !== undefined) byKey.set(keyOf(first), first);
      }
      return getOrAdd(byKey, keyOf(node), () => node);
    };
  },
};
