import { contiguousLayout, isContiguous, permuteLayout, reshapeLayout } from '../ir/layout.js';
import type { Node, NodeWith, Scalar } from '../ir/node.js';
import type { Shape } from '../ir/shape.js';
import { product, times } from '../ir/size.js';
import { expandPlace, freshPlace, placeIn } from '../loops/place.js';
import type { Place } from '../loops/place.js';
import { getKnown } from '../support/collections.js';
import type { Launch } from './program.js';

interface Arguments {
  readonly sizes?: Shape;
  readonly scalars?: readonly Scalar[];
  /** For each element of the first operand. */
  readonly cost?: number;
}

const [channelsLast, channelsFirst] = [
  [0, 2, 3, 1],
  [0, 3, 1, 2],
];

const permuted = (place: Place, dims: readonly number[]): Place =>
  placeIn(place.allocation, permuteLayout(place, dims));

function isChannelsLast(place: Place): boolean {
  return place.shape.length === 4 && !isContiguous(place) && isContiguous(permuteLayout(place, channelsLast));
}

/** Collects launches of prebuilt kernels, and knows where each node's elements are. */
export class EagerPlanner {
  readonly launches: Launch[] = [];
  readonly places = new Map<Node, Place>();
  /** Pointwise results that the graph's caller takes, and counts on to be contiguous. */
  readonly results = new Set<Node>();

  constructor(readonly isWeight: (right: Place) => boolean) {}

  placeOf(node: Node): Place {
    // Only on demand: a tuned kernel takes a scalar as an argument.
    if (node.kind === 'scalar' && !this.places.has(node)) {
      this.places.set(node, this.launch('scalar', [], freshPlace(node), { scalars: [node.attrs.value] }));
    }
    return getKnown(this.places, node);
  }

  /** The output is the last operand. Returns it. */
  add(launch: Launch): Place {
    const output = launch.operands[launch.operands.length - 1];
    if (!output.shape.includes(0)) this.launches.push(launch);
    return output;
  }

  launch(
    kernel: string,
    inputs: readonly Place[],
    output: Place,
    { sizes = [], scalars = [], cost = 1 }: Arguments = {},
  ): Place {
    const elements = product((inputs[0] ?? output).shape);
    return this.add({ kernel, operands: [...inputs, output], sizes, scalars, work: times(elements, cost) });
  }

  pointwise(kernel: string, node: NodeWith<unknown>, cost: number): Place {
    const inputs = node.inputs.map((input) => expandPlace(this.placeOf(input), node.shape));
    if (this.results.has(node as Node) || !inputs.some(isChannelsLast))
      return this.launch(kernel, inputs, freshPlace(node), { cost });
    // What a convolution has made stays in its order, which the next one reads fastest.
    const pixels = inputs.map((input) => permuted(input, channelsLast));
    const output = this.launch(kernel, pixels, freshPlace({ shape: pixels[0].shape, dtype: node.dtype }), { cost });
    return permuted(output, channelsFirst);
  }

  /** The same elements, contiguous and in another shape. They are copied only if they have to be. */
  dense(place: Place, shape: Shape): Place {
    const { allocation, offset } = isContiguous(place)
      ? place
      : this.launch('cast', [place], freshPlace({ shape: place.shape, dtype: place.allocation.dtype }));
    return placeIn(allocation, { ...contiguousLayout(shape), offset });
  }

  reshaped(place: Place, shape: Shape): Place {
    const layout = reshapeLayout(place, shape);
    return layout === undefined ? this.dense(place, shape) : placeIn(place.allocation, layout);
  }
}
