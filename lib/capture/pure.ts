// A function of our own with no state, such as an ONNX graph, records the same ops whenever its arguments have the same
// shapes, unless it looks at their elements. So once such a call has run on generated kernels, the next like it need
// not run the function at all. That is never known of a user's function.
import type { Device } from '../backend/devices.js';
import type { View } from '../execute/view.js';
import type { TensorType } from '../ir/shape.js';
import { activeRecorder } from '../tensor/recorder.js';
import type { Demand } from '../tensor/recorder.js';
import { nextSerial, Tensor } from '../tensor/tensor.js';
import { Call } from './call.js';
import { trace } from './compile.js';
import { Context } from './context.js';
import { GraphStore } from './graph-store.js';
import { settingsFrom } from './options.js';
import { isPrecompiling } from './precompile.js';
import type { CompiledRun } from './segment.js';
import type { Variant } from './variant.js';

/** Each holds a number for every size and scalar of its trace. */
const maxRepeats = 256;

/** Notices any use of its elements, other than as an operand of a recorded op. */
class Argument extends Tensor {
  isRead = false;

  override get view(): View | undefined {
    this.isRead = true;
    return super.view;
  }

  override materialise(demand: Demand): View {
    this.isRead ||= demand !== 'eagerUse' || activeRecorder() === undefined;
    return super.materialise(demand);
  }
}

class WatchedCall extends Call {
  readonly runs: CompiledRun[] = [];

  onCompiledRun(run: CompiledRun): void {
    this.runs.push(run);
  }
}

interface Repeat {
  readonly variant: Variant;
  readonly device: Device;
  readonly numbers: readonly number[];
  /** A weight, or the position of an argument. */
  readonly inputs: readonly (View | number)[];
  /** Each result's type, and its position among the variant's outputs. */
  readonly results: readonly { readonly type: TensorType<number>; readonly output: number }[];
}

/** Nothing if the graph took in a tensor that the call made, or if a result is none of its outputs. */
function repeatOf(call: WatchedCall, args: readonly Tensor[], returned: readonly Tensor[]): Repeat | undefined {
  const [{ variant, device, numbers, inputs: views, inputPositions, tensors }] = call.runs;
  const inputs = inputPositions.map((position, at) =>
    call.isCaptured(tensors[position]) ? views[at] : args.indexOf(tensors[position]),
  );
  const results = returned.map((result) => ({
    type: result.type,
    output: variant.outputs.findIndex((position) => tensors[position] === result),
  }));
  return inputs.includes(-1) || results.some(({ output }) => output < 0)
    ? undefined
    : { variant, device, numbers, inputs, results };
}

export class PureFunction {
  readonly context = new Context(settingsFrom(undefined));
  private readonly store = new GraphStore(this.context);
  /** By the arguments' types, the oldest first. */
  private readonly repeats = new Map<string, Repeat>();

  constructor(private readonly fn: (args: readonly Tensor[]) => Tensor[]) {}

  /** Does what the compiled function would. */
  call(args: readonly Tensor[]): Tensor[] {
    this.context.stats.calls++;
    if (activeRecorder() !== undefined) return this.fn(args);
    const views = args.map((arg) => arg.materialise('eagerUse'));
    const isRepeatable = !isPrecompiling() && views.every(({ contiguous }) => contiguous);
    const key = isRepeatable
      ? views.map(({ dtype, shape }, at) => `${args[at].device} ${dtype} ${shape.join()}`).join()
      : undefined;
    const repeat = key === undefined ? undefined : this.repeats.get(key);
    return (repeat && this.repeat(repeat, views)) ?? this.trace(args, views, key);
  }

  /** Lets go of the weights. */
  forget(): void {
    this.repeats.clear();
  }

  private repeat({ variant, numbers, inputs, results, device }: Repeat, views: readonly View[]): Tensor[] | undefined {
    const run = variant.run(
      inputs.map((input) => (typeof input === 'number' ? views[input] : input)),
      numbers,
    );
    if (run === undefined) return undefined;
    const { stats } = this.context;
    stats.compiledRuns++;
    stats.kernelLaunches += run.launches;
    return results.map(({ type, output }) => new Tensor(type, device, run.outputs[output]));
  }

  private trace(given: readonly Tensor[], views: readonly View[], key: string | undefined): Tensor[] {
    const { stats } = this.context;
    const breaks = stats.graphBreaks;
    const args = given.map(({ type, device }, at) => new Argument(type, device, views[at]));
    const call = new WatchedCall(this.store, args, nextSerial());
    const results = trace(call, this.fn, undefined, [args]) as Tensor[];
    const isBlind = stats.graphBreaks === breaks && !args.some(({ isRead }) => isRead);
    const repeat = isBlind && call.runs.length === 1 ? repeatOf(call, args, results) : undefined;
    if (key !== undefined && repeat !== undefined) {
      this.repeats.set(key, repeat);
      const [oldest] = this.repeats.keys();
      if (this.repeats.size > maxRepeats) this.repeats.delete(oldest);
    }
    return results;
  }
}
