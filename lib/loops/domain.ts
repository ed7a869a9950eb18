import type { NodeOf } from '../ir/node.js';
import { product } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { range } from '../support/collections.js';
import type { Axis } from './position.js';

/** A kernel's three loops. Its reductions all run over the middle one, which is 1 in a kernel that has none. */
export type Domain = Readonly<Record<Axis, Size>>;

/** The kept dimensions before the last reduced one, the reduced ones, and those after. */
export function sectionsOf({ inputs: [input], attrs: { dims } }: NodeOf<'reduce'>): (readonly number[])[] {
  const end = dims.length === 0 ? 0 : dims[dims.length - 1] + 1;
  return [range(end).filter((dim) => !dims.includes(dim)), dims, range(input.shape.length - end, end)];
}

export function domainOf(node: NodeOf<'reduce'>): Domain {
  const [outer, reduced, inner] = sectionsOf(node).map((dims) => product(dims.map((dim) => node.inputs[0].shape[dim])));
  return { outer, reduced, inner };
}
