import { dtypeName } from '../../codegen/cpp-names.js';
import { parameterNames, printDefinition } from '../../codegen/cuda-module.js';
import type { CudaKernel } from '../../codegen/cuda-module.js';
import type { Node, NodeWith, Op, Scalar } from '../../ir/node.js';
import { product } from '../../ir/size.js';
import type { Size } from '../../ir/size.js';
import { freshPlace } from '../../loops/place.js';
import type { Place } from '../../loops/place.js';
import { getOrAdd } from '../../support/collections.js';
import { EagerPlanner } from '../eager-planner.js';
import type { Grid, Launch } from '../program.js';
import type { CudaTarget } from './planned.js';

export const maxBlocks = 2 ** 31 - 1;

/** The kernel either passes all its parameters to a function, or has a body of its own. */
export type KernelCall = ({ readonly callee: string } | { readonly body: string }) &
  Partial<Pick<Launch, 'work' | 'multiplyAdds' | 'points'>> & {
    readonly header: string;
    readonly operands: readonly Place[];
    readonly sizes?: readonly Size[];
    readonly scalars?: readonly Scalar[];
    readonly grid: Grid;
  };

/** A thread for each item, as far as a grid reaches. The kernel steps by `allThreads()`. */
export function gridFor(items: Size, threads = 256): Grid {
  return { threads, blocks: (valueOf) => Math.min(Math.ceil(valueOf(items) / threads), maxBlocks) };
}

/** Collects a CUDA program's launches and kernels. Equal kernels, such as those of a model's layers, are there once. */
export class CudaPlanner extends EagerPlanner {
  readonly kernels: CudaKernel[] = [];
  private readonly positions = new Map<string, number>();

  /** `general` kernels are to serve other sizes too, as those of eager ops are. */
  constructor(
    readonly target: CudaTarget,
    readonly general: boolean,
  ) {
    super(() => false);
  }

  override placeOf(node: Node): Place {
    if (node.kind === 'scalar' && !this.places.has(node)) {
      const dtype = dtypeName(node.dtype);
      const [body, operands] = [`*p0 = narrow<${dtype}>(fromScalar<${dtype}>(c0));`, [freshPlace(node)]];
      this.call({ header: 'base.h', body, operands, scalars: [node.attrs.value], grid: gridFor(1, 1) });
      this.places.set(node, operands[0]);
    }
    return super.placeOf(node);
  }

  call(call: KernelCall): void {
    const { header, operands, sizes = [], scalars = [], grid, multiplyAdds, points } = call;
    const names = parameterNames(operands.length, sizes.length, scalars.length);
    const text = 'body' in call ? call.body : `${call.callee}(${names.join(', ')});`;
    const definition: CudaKernel = {
      header,
      threads: grid.threads,
      pointers: operands.map(({ allocation }) => allocation.dtype),
      sizes: sizes.length,
      scalars: scalars.length,
      body: `${text.replaceAll(/^/gm, '  ')}\n`,
    };
    const kernel = getOrAdd(this.positions, printDefinition(definition, ''), () => this.kernels.push(definition) - 1);
    const work = call.work ?? product(operands[operands.length - 1].shape);
    this.launches.push({ kernel, operands, sizes, scalars, grid, work, multiplyAdds, points });
  }
}

/** An op with hand-written kernels. Eager and compiled programs share it, so its sizes may be symbolic. */
export interface CudaOp<Attrs = unknown> {
  readonly op: Op<Attrs>;
  /** Adds the launches that fill `output`, which is contiguous and not empty. An operand may be empty. */
  plan(planner: CudaPlanner, node: NodeWith<Attrs>, output: Place): void;
}

export function cudaOp<Attrs>(op: Op<Attrs>, plan: CudaOp<Attrs>['plan']): CudaOp {
  return { op, plan };
}
