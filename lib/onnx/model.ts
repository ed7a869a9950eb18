import { compile } from '../capture/index.js';
import type { CompileStats } from '../capture/index.js';
import { precompile } from '../capture/precompile.js';
import { checkSignal, untilAborted } from '../support/signal.js';
import { messageOf } from '../support/describe.js';
import { isHalf } from '../support/dtype.js';
import { checkArity, checkOptions } from '../tensor/arguments.js';
import type { Device, Tensor } from '../tensor/index.js';
import { whenComputed } from '../tensor/raw-bytes.js';
import { weightsChanged } from '../tensor/weights.js';
import { located, quote } from './errors.js';
import { exampleFeeds, guesses } from './examples.js';
import type { Program } from './program.js';
import { checkFeeds, findClash } from './signature.js';
import type { NamedTensors, OnnxValue } from './signature.js';
import { toTensor } from './values.js';
import type { Value } from './values.js';

export interface OnnxRunOptions {
  /** Makes the call reject with the signal's reason. Kernels that have been queued still finish. */
  signal?: AbortSignal;
}

export interface OnnxWarmupOptions {
  /** Feeds like those to come. A size that differs between two of them becomes symbolic. */
  examples?: readonly Readonly<NamedTensors>[];
  signal?: AbortSignal;
}

/** What is not being traced may be a feed or a constant, which the caller must be free to dispose of. */
function ownHandle({ name, dtype }: OnnxValue, value: Value): Tensor {
  try {
    const result = toTensor(value);
    // A 16-bit float has been computed in float32, and is rounded only here.
    if (isHalf(dtype) && result.dtype === 'float32') return result.to(dtype);
    return result.recipe === undefined ? result.to(result.dtype) : result;
  } catch (error) {
    throw located(`the output ${quote(name)}`, error);
  }
}

/** An ONNX graph as plain tensor code. Get one from `loadOnnx`. */
export class OnnxModel {
  readonly inputs: readonly OnnxValue[];
  readonly outputs: readonly OnnxValue[];
  readonly device: Device;
  readonly #compiled = compile((given: readonly Tensor[]) => this.#compute(given), { pure: true });
  #program: Program | undefined;

  /** @internal */
  constructor(inputs: OnnxValue[], outputs: OnnxValue[], device: Device, program: Program) {
    this.inputs = Object.freeze(inputs);
    this.outputs = Object.freeze(outputs);
    this.device = device;
    this.#program = program;
    // So that `compile(model.forward)` works.
    this.forward = this.forward.bind(this);
  }

  /** Calls the model's ops. That is eager, unless the caller is compiled: they then join its graph. */
  forward(feeds: Readonly<NamedTensors>): NamedTensors {
    checkArity('forward', arguments, 1);
    return this.#named(this.#compute(this.#check(feeds)));
  }

  /** `forward`, compiled. It resolves when the outputs are computed, and leaves the event loop free meanwhile. */
  async run(feeds: Readonly<NamedTensors>, options?: OnnxRunOptions): Promise<NamedTensors> {
    checkArity('run', arguments, 2);
    const { signal } = checkOptions('run', options, ['signal']);
    checkSignal('run', signal);
    const results = this.#compiled(this.#check(feeds));
    for (const result of results) await untilAborted(whenComputed(result), signal);
    return this.#named(results);
  }

  /** Compiles `run` and prepares the weights. By default it makes up examples that vary every symbolic size. */
  async warmup(options?: OnnxWarmupOptions): Promise<void> {
    checkArity('warmup', arguments, 1);
    const { examples, signal } = checkOptions('warmup', options, ['examples', 'signal']);
    checkSignal('warmup', signal);
    if (examples !== undefined && !Array.isArray(examples))
      throw new TypeError('warmup: examples must be an array of feeds');
    const traced = examples === undefined ? this.#traceMadeUp() : this.#trace(examples);
    await untilAborted(this.#compiled.ready(), signal);
    for (const feeds of traced) await this.run(feeds, { signal });
  }

  /** The totals of `run`. */
  stats(): CompileStats {
    checkArity('stats', arguments, 0);
    return this.#compiled.stats();
  }

  /** Lets go of the weights now. Never required. */
  dispose(): void {
    this.#program = undefined;
    weightsChanged();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #check(feeds: Readonly<NamedTensors>): Tensor[] {
    if (this.#program === undefined) throw new TypeError('the ONNX model is used after dispose()');
    return checkFeeds(this.inputs, feeds, this.device);
  }

  #compute(given: readonly Tensor[]): Tensor[] {
    let results: Value[];
    try {
      results = (this.#program as Program)(given);
    } catch (cause) {
      const clash = cause instanceof RangeError && findClash(this.inputs, given);
      throw clash ? new RangeError(`${clash}: ${messageOf(cause)}`, { cause }) : cause;
    }
    return this.outputs.map((output, at) => ownHandle(output, results[at]));
  }

  #named(results: readonly Tensor[]): NamedTensors {
    return Object.fromEntries(this.outputs.map(({ name }, at) => [name, results[at]]));
  }

  #trace(examples: readonly Readonly<NamedTensors>[]): readonly Readonly<NamedTensors>[] {
    for (const feeds of examples) precompile(() => this.#compiled(this.#check(feeds)));
    return examples;
  }

  #traceMadeUp(): readonly Readonly<NamedTensors>[] {
    let refusal: RangeError | undefined;
    for (const guess of guesses) {
      try {
        return this.#trace([0, 1].map((round) => exampleFeeds(this.inputs, this.device, round, guess)));
      } catch (error) {
        if (!(error instanceof RangeError)) throw error;
        refusal ??= error;
      }
    }
    throw located('warmup: the model refuses made-up sizes, so give it examples', refusal);
  }
}
