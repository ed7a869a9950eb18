// Tensors of [batch, channels, ...positions], as users see them and as kernels like them.
import * as build from '../ir/build.js';
import type { Node } from '../ir/node.js';
import { hintOf } from '../ir/symbols.js';
import { range } from '../support/collections.js';

export function toChannelsLast(node: Node): Node {
  return build.permute(node, [0, ...range(node.shape.length - 2, 2), 1]);
}

export function toChannelsFirst(node: Node): Node {
  const rank = node.shape.length;
  return build.permute(node, [0, rank - 1, ...range(rank - 2, 1)]);
}

/** A vector with an element for each channel, in the shape that broadcasts over the positions. */
export function perChannel(vector: Node, rank: number): Node {
  return build.reshape(vector, [vector.shape[0], ...range(rank - 2).map(() => 1)]);
}

function isStoredChannelsLast(node: Node): boolean {
  const strides = node.kind === 'input' ? node.attrs.strides : undefined;
  return strides !== undefined && strides.length > 2 && hintOf(strides[1]) === 1 && hintOf(node.shape[1]) > 1;
}

/**
 * Works on an input in the order that it is stored in, so that an eager op after a convolution transposes nothing.
 * `compute` is told the dimension where the positions start.
 */
export function inStoredOrder(input: Node, compute: (stored: Node, firstAxis: number) => Node): Node {
  return isStoredChannelsLast(input) ? toChannelsFirst(compute(toChannelsLast(input), 1)) : compute(input, 2);
}
