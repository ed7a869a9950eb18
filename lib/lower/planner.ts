import { contiguousLayout, isContiguous, reshapeLayout } from '../ir/layout.js';
import type { Node, Scalar } from '../ir/node.js';
import type { Shape } from '../ir/shape.js';
import type { Placement } from '../loops/placement.js';
import type { FusedKernel } from '../loops/schedule.js';
import { freshPlace, placeIn } from '../program/place.js';
import type { Place } from '../program/place.js';
import { copyLaunch } from '../program/program.js';
import type { Launch, Program } from '../program/program.js';
import { getKnown } from '../support/collections.js';

export function scalarOf(node: Node): Scalar {
  if (node.kind !== 'scalar') throw new Error(`a kernel needs a scalar, not the result of ${node.op.name}`);
  return node.attrs.value;
}

/** Collects one program's launches and generated kernels, and knows where each node's elements are. */
export abstract class Planner {
  readonly launches: Launch[] = [];
  readonly places = new Map<Node, Place>();
  /** Whether its kernels can write a result at any address, and not only at that of a new buffer. */
  abstract readonly writesUnaligned: boolean;

  /** Generates the kernel, and adds its launches. */
  abstract addFused(kernel: FusedKernel, placement: Placement): void;

  /** The program, as yet with no guards and no preparations. */
  abstract finish(outputs: readonly Place[]): Program;

  protected abstract addScalar(value: Scalar, output: Place): void;

  placeOf(node: Node): Place {
    // Only on demand: a tuned kernel takes a scalar as an argument.
    if (node.kind === 'scalar' && !this.places.has(node)) {
      const place = freshPlace(node);
      this.addScalar(node.attrs.value, place);
      this.places.set(node, place);
    }
    return getKnown(this.places, node);
  }

  /** The output is the last operand. Returns it. */
  add(launch: Launch): Place {
    const output = launch.operands[launch.operands.length - 1];
    if (!output.shape.includes(0)) this.launches.push(launch);
    return output;
  }

  /** The same elements, contiguous and in another shape. They are copied only if they have to be. */
  dense(place: Place, shape: Shape): Place {
    const { allocation, offset } = isContiguous(place)
      ? place
      : this.add(copyLaunch(place, freshPlace({ shape: place.shape, dtype: place.allocation.dtype })));
    return placeIn(allocation, { shape, strides: contiguousLayout(shape).strides, offset });
  }

  densePlaceOf(node: Node, shape = node.shape): Place {
    return this.dense(this.placeOf(node), shape);
  }

  reshaped(place: Place, shape: Shape): Place {
    const layout = reshapeLayout(place, shape);
    return layout === undefined ? this.dense(place, shape) : placeIn(place.allocation, layout);
  }
}
