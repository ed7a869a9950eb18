import { printKernel } from '../../codegen/cpp-kernel.js';
import { CppLibrary } from '../../codegen/cpp-library.js';
import type { NodeWith, Op, Scalar } from '../../ir/node.js';
import type { Shape } from '../../ir/shape.js';
import { plus, product, times } from '../../ir/size.js';
import type { Placement } from '../../loops/placement.js';
import type { FusedKernel } from '../../loops/schedule.js';
import type { Place } from '../../program/place.js';
import type { Program, TargetFacts } from '../../program/program.js';
import { updatingInPlace } from '../in-place.js';
import { Planner } from '../planner.js';
import type { KernelRule } from '../target.js';
import { hasAlignedBlocks, productCore } from './products.js';

interface Arguments {
  readonly sizes?: Shape;
  readonly scalars?: readonly Scalar[];
  /** For each element of the first operand. */
  readonly cost?: number;
}

export const cpuFacts: TargetFacts = { kind: 'cpu' };

export class CpuPlanner extends Planner {
  /** Pointwise results that the graph's caller takes, and counts on to be contiguous. */
  readonly results = new Set<NodeWith<unknown>>();
  private library: CppLibrary | undefined;

  /** `isWeight` says whether a product's right operand is worth packing for good. */
  constructor(readonly isWeight: (right: Place) => boolean) {
    super();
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

  addFused(kernel: FusedKernel, placement: Placement): void {
    const { matmul } = kernel;
    const core = matmul && productCore(matmul, (operand) => placement.placeOf(operand), this.isWeight);
    const { body, parameters, work } = printKernel(
      kernel,
      matmul && core && { operands: core.operands.length, sizes: core.sizes.length, aligned: hasAlignedBlocks(matmul) },
    );
    this.launches.push({
      kernel: (this.library ??= new CppLibrary()).add(body),
      operands: [...(core?.operands ?? []), ...parameters.places],
      sizes: [...(core?.sizes ?? []), ...parameters.sizes],
      scalars: parameters.scalars,
      work: plus(work, core?.work ?? 0),
      multiplyAdds: core?.multiplyAdds,
      points: product(Object.values(kernel.domain)),
    });
  }

  finish(places: readonly Place[]): Program {
    const { library } = this;
    const { launches, outputs, updates } = updatingInPlace({ launches: this.launches, outputs: places });
    const modules = library ? [{ source: library.source, names: library.names }] : [];
    return { target: cpuFacts, guards: [], modules, preparations: [], launches, outputs, updates };
  }

  protected addScalar(value: Scalar, output: Place): void {
    this.launch('scalar', [], output, { scalars: [value] });
  }
}

export type CpuRule<Attrs = unknown> = KernelRule<CpuPlanner, Attrs>;

export function cpuRule<Attrs>(
  op: Op<Attrs>,
  plan: CpuRule<Attrs>['plan'],
  more?: Pick<CpuRule<Attrs>, 'whenEager' | 'place'>,
): CpuRule {
  return { op, plan, ...more };
}

/** For `whenEager`. */
export const always = (): boolean => true;

export function allFloat32({ inputs }: NodeWith<unknown>): boolean {
  return inputs.every(({ dtype, kind }) => dtype === 'float32' || kind === 'scalar');
}
