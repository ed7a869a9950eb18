// A program is a list of launches over sizes that may be symbolic. bind.ts makes a plan of it, for one call's numbers.
import type { Scalar } from '../ir/node.js';
import { product } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import type { Place } from '../loops/place.js';

/** How a kernel is spread over a GPU. */
export interface Grid {
  /** In each block. */
  readonly threads: number;
  /** It may depend only on symbols in the launch's operands and sizes. With no blocks, nothing is launched. */
  readonly blocks: (valueOf: (size: Size) => number) => number;
}

export interface Launch {
  /** A prebuilt kernel's name, or a generated one's position in its library. */
  readonly kernel: string | number;
  readonly operands: readonly Place[];
  readonly sizes: readonly Size[];
  readonly scalars: readonly Scalar[];
  readonly grid?: Grid;
  /** Roughly, in simple operations on one element. */
  readonly work: Size;
  /** Multiply-adds in a register tile, which are much cheaper. */
  readonly multiplyAdds?: Size;
  /** How often a generated loop's body runs. */
  readonly points?: Size;
  /** The ops that a compiled launch stands for. */
  readonly ops?: readonly string[];
  /** It overwrites a slice of the copy that the launch before it made. */
  readonly updates?: boolean;
}

/** An output that is an input with some slices replaced, after the input's last use. The two may share a buffer. */
export interface Update {
  /** From the input to the output, both whole. */
  readonly copy: Launch;
  readonly slices: readonly Place[];
}

export interface Program {
  readonly launches: readonly Launch[];
  readonly outputs: readonly Place[];
  readonly updates?: readonly Update[];
}

export function copyLaunch(from: Place, to: Place): Launch {
  return { kernel: 'cast', operands: [from, to], sizes: [], scalars: [], work: product(to.shape) };
}
