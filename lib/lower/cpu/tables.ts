// A table that is also a matmul's weight, as tied embeddings are, has to stay plain. Packing would hold it twice.
import { baseOf } from '../../ir/node.js';
import type { Node } from '../../ir/node.js';
import { byteLengthOf } from '../../ir/shape.js';
import { hintOf } from '../../ir/symbols.js';

/** A second copy of a smaller one costs little, and multiplies faster. */
const minTableBytes = 4 << 20;

/** The positions of the large inputs that the nodes look up. */
export function tablesAmong(inputs: readonly Node[], nodes: readonly Node[]): number[] {
  const positions: number[] = [];
  for (const node of nodes) {
    if (node.kind !== 'gather') continue;
    const { kind, shape, dtype } = baseOf(node.inputs[0]);
    if (kind === 'input' && byteLengthOf({ shape: shape.map(hintOf), dtype }) >= minTableBytes)
      positions.push(inputs.indexOf(baseOf(node.inputs[0])));
  }
  return positions;
}
