// What a launch computes and moves, estimated from its operands.
import type { Size } from '../ir/size.js';
import { evaluate } from '../ir/symbols.js';
import { bytesPerElement } from '../support/dtype.js';
import type { Allocation } from './place.js';
import type { Launch } from './program.js';

export interface LaunchCost {
  readonly flops: number;
  /** Each element of each operand counts once, however often it is read. */
  readonly bytes: number;
}

export function costOf(launch: Launch, numbers: readonly number[]): LaunchCost {
  const valueOf = (size: Size): number => evaluate(size, numbers);
  const [work, multiplyAdds] = [valueOf(launch.work), valueOf(launch.multiplyAdds ?? 0)];

  const elements = new Map<Allocation, number>();
  for (const { allocation, shape, strides } of launch.operands) {
    const spanned = shape.reduce<number>((count, size, dim) => count * (strides[dim] === 0 ? 1 : valueOf(size)), 1);
    // A loop is handed whole buffers, such as an embedding table, and reads one element for each of its points.
    const isLoop = multiplyAdds === 0 || (typeof launch.kernel === 'number' && shape.length === 1);
    const used = isLoop ? Math.min(spanned, valueOf(launch.points ?? work)) : spanned;
    elements.set(allocation, (elements.get(allocation) ?? 0) + used);
  }
  let bytes = 0;
  for (const [{ length, dtype }, used] of elements) bytes += Math.min(used, valueOf(length)) * bytesPerElement[dtype];

  const onlyMoves = ['cast', 'gather', 'pack', 'unpack', 'scalar'].some((name) => name === launch.kernel);
  return { flops: multiplyAdds > 0 ? 2 * multiplyAdds : onlyMoves ? 0 : work, bytes };
}
