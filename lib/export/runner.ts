// An exported function at work: its graph's ops are called under `compile`, as any other pure function's are.
import { backendOf } from '../backend/devices.js';
import type { Device } from '../backend/devices.js';
import { compileIn } from '../capture/compile.js';
import type { Compiled } from '../capture/compile.js';
import { Context } from '../capture/context.js';
import type { Observer, ShippedVariants } from '../capture/context.js';
import { settingsFrom } from '../capture/options.js';
import { precompile, rehearse } from '../capture/precompile.js';
import { wholeView } from '../execute/view.js';
import { messageOf } from '../support/describe.js';
import { contiguousForm } from '../tensor/host.js';
import { activeRecorder, withRecorder } from '../tensor/recorder.js';
import { Tensor } from '../tensor/tensor.js';
import { graphFor } from './graph.js';
import type { ExportedFunction } from './graph.js';
import { interpret } from './interpret.js';
import { ArgumentCheck, describeArguments, typeAt } from './parameters.js';
import { fillTree, leavesOf } from './tree.js';

/** Of one graph. Sizes that no stored variant serves may still get their own. */
export const maxStoredVariants = 8;

export class Runner {
  readonly context: Context;
  readonly check: ArgumentCheck;
  readonly compiled: Compiled<(...tensors: Tensor[]) => Tensor[]>;

  constructor(
    readonly exported: ExportedFunction,
    /** It starts each error. */
    private readonly name: string,
    readonly device: Device,
    { observer, shipped }: { observer?: Observer; shipped?: ShippedVariants | undefined } = {},
  ) {
    const recompileLimit = observer === undefined ? 2 * maxStoredVariants : maxStoredVariants;
    this.context = new Context(settingsFrom({ recompileLimit, pure: true }), observer);
    this.context.shipped = shipped;
    this.context.maxOpsPerSegment = Infinity;
    this.check = new ArgumentCheck(exported, name, device);
    this.compiled = compileIn(this.context, (...tensors: Tensor[]) => this.compute(tensors));
  }

  call(args: readonly unknown[]): unknown {
    const given = this.check.tensorsIn(args);
    const { result } = graphFor(this.exported.graphs, this.check.sizesOf(given));
    const results = this.compiled(...(activeRecorder() === undefined ? given.map(asStoredProgramsTake) : given));
    let next = 0;
    return fillTree(result, () => results[next++]);
  }

  /** Notes which numbers change between these sizes, so that the first variant has them symbolic. Gives the results' types. */
  rehearse(sizes: readonly number[]): Tensor[] {
    return this.withoutElements(rehearse, sizes);
  }

  precompile(sizes: readonly number[]): void {
    this.withoutElements(precompile, sizes);
  }

  private withoutElements(mode: typeof precompile, sizes: readonly number[]): Tensor[] {
    const { device, context } = this;
    // Nothing is run, so nothing reads it.
    const { storage } = backendOf(device).copyIn(new Uint8Array(1), { dtype: 'uint8', shape: [1] });
    const types = this.check.leaves.map(({ leaf }) => typeAt(leaf, sizes));
    const { calls } = context.stats;
    let results: Tensor[] = [];
    withRecorder(null, () =>
      mode(() => (results = this.compiled(...types.map((type) => new Tensor(type, device, wholeView(storage, type)))))),
    );
    context.stats.calls = calls;
    return results;
  }

  private compute(tensors: readonly Tensor[]): Tensor[] {
    const sizes = this.check.sizesOf(tensors);
    const { nodes, result } = graphFor(this.exported.graphs, sizes);
    let values: Tensor[];
    try {
      values = interpret(nodes, tensors, sizes, this.device);
    } catch (cause) {
      if (!(cause instanceof RangeError || cause instanceof TypeError)) throw cause;
      const message = `${this.name}: cannot run with ${describeArguments(this.exported.parameters, sizes)}: ${messageOf(cause)}`;
      throw cause instanceof RangeError ? new RangeError(message, { cause }) : new TypeError(message, { cause });
    }
    // The caller must be free to dispose of a result that is a weight or an argument.
    return leavesOf(result).map(({ leaf }) =>
      nodes.at(leaf - tensors.length)?.kind === 'op' && leaf >= tensors.length
        ? values[leaf]
        : values[leaf].to(values[leaf].dtype),
    );
  }
}

/** Each contiguous, and no two the same tensor. */
function asStoredProgramsTake(tensor: Tensor, at: number, all: readonly Tensor[]): Tensor {
  const view = tensor.materialise('eagerUse');
  if (view.contiguous && all.indexOf(tensor) === at) return tensor;
  return new Tensor(tensor.type, tensor.device, contiguousForm(tensor.device, view));
}
