import { printKernel } from '../../codegen/cpp-kernel.js';
import type { PrintedKernel } from '../../codegen/cpp-kernel.js';
import { CppLibrary } from '../../codegen/cpp-library.js';
import { costlyConstantsOf } from '../../codegen/kernel-set.js';
import type { NodeWith, Op, Scalar } from '../../ir/node.js';
import { plus, product } from '../../ir/size.js';
import type { Size } from '../../ir/size.js';
import type { Placement } from '../../loops/placement.js';
import type { FusedKernel } from '../../loops/schedule.js';
import { coreArguments, prebuilt } from '../../program/arguments.js';
import type { ArgumentsOf, KernelName } from '../../program/arguments.js';
import type { Place } from '../../program/place.js';
import type { Program, TargetFacts } from '../../program/program.js';
import { updatingInPlace } from '../in-place.js';
import { Planner } from '../planner.js';
import type { KernelRule } from '../target.js';
import { hasAlignedBlocks, productCore } from './products.js';

export const cpuFacts: TargetFacts = { kind: 'cpu' };

export class CpuPlanner extends Planner {
  /** Pointwise results that the graph's caller takes, and counts on to be contiguous. */
  readonly results = new Set<NodeWith<unknown>>();
  readonly writesUnaligned = true;
  private library: CppLibrary | undefined;

  /** `isWeight` says whether a product's right operand is worth packing for good. An eager program `generates` no code. */
  constructor(
    readonly isWeight: (right: Place) => boolean,
    readonly generates = false,
  ) {
    super();
  }

  launch<Kernel extends KernelName>(kernel: Kernel, args: ArgumentsOf<Kernel>, work: Size, multiplyAdds?: Size): void {
    this.add(prebuilt(kernel, args, work, multiplyAdds));
  }

  addFused(kernel: FusedKernel, placement: Placement): void {
    const { matmul } = kernel;
    const core = matmul && productCore(matmul, (operand) => placement.placeOf(operand), this.isWeight);
    const { operands, sizes } = core ? coreArguments(core) : { operands: [], sizes: [] };
    const printed = printKernel(
      kernel,
      matmul &&
        core && { name: core.core, operands: operands.length, sizes: sizes.length, aligned: hasAlignedBlocks(matmul) },
    );
    const { parameters, work } = printed;
    this.launches.push({
      kernel: this.addKernel(printed, costlyConstantsOf(kernel)),
      core: core?.core,
      operands: [...operands, ...parameters.places],
      sizes: [...sizes, ...parameters.sizes],
      scalars: parameters.scalars,
      work: plus(work, core?.work ?? 0),
      multiplyAdds: core?.multiplyAdds,
      points: product(Object.values(kernel.domain)),
    });
  }

  /** Returns the number that launches call a generated kernel by. */
  addKernel(printed: PrintedKernel, costlyConstants = ''): number {
    return (this.library ??= new CppLibrary()).add(printed, costlyConstants);
  }

  finish(places: readonly Place[]): Program {
    const { library } = this;
    const { launches, outputs, updates } = updatingInPlace({ launches: this.launches, outputs: places });
    const modules = library ? [library.toModule()] : [];
    return { target: cpuFacts, guards: [], modules, preparations: [], launches, outputs, updates };
  }

  protected addScalar(value: Scalar, output: Place): void {
    this.launch('scalar', { output, value }, 1);
  }
}

export type CpuRule<Attrs = unknown> = KernelRule<CpuPlanner, Attrs>;

export function cpuRule<Attrs>(
  op: Op<Attrs>,
  plan: CpuRule<Attrs>['plan'],
  more?: Omit<CpuRule<Attrs>, 'op' | 'plan'>,
): CpuRule {
  return { op, plan, ...more };
}

/** For `whenEager`. */
export const always = (): boolean => true;

export function allFloat32({ inputs }: NodeWith<unknown>): boolean {
  return inputs.every(({ dtype, kind }) => dtype === 'float32' || kind === 'scalar');
}
