import { range } from '../support/collections.js';
import { describeValue } from '../support/describe.js';
import { isFloat } from '../support/dtype.js';
import { checkTensor } from '../tensor/apply.js';
import {
  checkArity,
  checkChoice,
  checkFlag,
  checkInteger,
  checkIntegers,
  checkNumber,
  checkOptions,
} from '../tensor/arguments.js';
import { cat, stack, Tensor, tensor, zeros } from '../tensor/index.js';
import { elman, gru, lstm, recur } from '../tensor/recurrent.js';
import type { Recurrence, RecurrentWeights } from '../tensor/recurrent.js';
import { noteModule } from '../tensor/weights.js';
import { uniform } from './initial.js';
import { biasFor, Module } from './module.js';

export interface RecurrentOptions {
  /** The default is 1. */
  numLayers?: number;
  bias?: boolean;
  /** The input and the output are `[batch, steps, features]`. States still have their layers first. */
  batchFirst?: boolean;
  /** It has no effect in inference. */
  dropout?: number;
  bidirectional?: boolean;
}

export interface RNNOptions extends RecurrentOptions {
  nonlinearity?: 'tanh' | 'relu';
}

export interface LSTMOptions extends RecurrentOptions {
  /** The width that `h` is projected down to. The default, 0, projects nothing. */
  projSize?: number;
}

export interface SequenceOptions {
  /**
   * The steps of each sequence in a padded batch, as with PyTorch's packed sequences. Outputs past them are zero, and
   * the last state is that of a sequence's own last step.
   */
  lengths?: Tensor | readonly number[];
}

const sharedOptions = ['numLayers', 'bias', 'batchFirst', 'dropout', 'bidirectional'] as const;

function checkPositive(op: string, name: string, value: number): number {
  if (checkInteger(op, name, value) < 1) throw new RangeError(`${op}: ${name} must be at least 1, not ${value}`);
  return value;
}

const formatShape = (shape: readonly (number | string)[]): string => `[${shape.join(', ')}]`;

/** What `RNN`, `GRU` and `LSTM` share. Its fields have PyTorch's names, such as `weight_ih_l0` and `bias_hh_l1_reverse`. */
export abstract class RNNBase extends Module {
  [field: `${'weight' | 'bias'}_${string}`]: Tensor | undefined;
  readonly inputSize: number;
  readonly hiddenSize: number;
  readonly numLayers: number;
  readonly batchFirst: boolean;
  readonly bidirectional: boolean;
  readonly #name: string;
  /** Of each tensor in a state. */
  readonly #widths: readonly number[];

  /** @internal */
  constructor(name: string, gates: number, inputSize: number, widths: readonly number[], options: RecurrentOptions) {
    super();
    const { numLayers = 1, bias = true, batchFirst = false, dropout = 0, bidirectional = false } = options;
    [this.#name, this.#widths] = [name, widths];
    this.inputSize = checkPositive(name, 'inputSize', inputSize);
    const hiddenSize = (this.hiddenSize = checkPositive(name, 'hiddenSize', widths[widths.length - 1]));
    this.numLayers = checkPositive(name, 'numLayers', numLayers);
    this.batchFirst = checkFlag(name, 'batchFirst', batchFirst);
    this.bidirectional = checkFlag(name, 'bidirectional', bidirectional);
    checkFlag(name, 'bias', bias);
    if (!(checkNumber(name, 'dropout', dropout) >= 0 && dropout <= 1))
      throw new RangeError(`${name}: dropout must be from 0 to 1, not ${dropout}`);

    const initial = (...shape: number[]): Tensor => uniform(name, shape, 1 / Math.sqrt(hiddenSize));
    const [rows, [width]] = [gates * hiddenSize, widths];
    for (const layer of range(numLayers)) {
      const suffixes = this.#suffixes(layer);
      for (const suffix of suffixes) {
        this[`weight_ih_${suffix}`] = initial(rows, layer === 0 ? inputSize : suffixes.length * width);
        this[`weight_hh_${suffix}`] = initial(rows, width);
        if (bias) [this[`bias_ih_${suffix}`], this[`bias_hh_${suffix}`]] = [initial(rows), initial(rows)];
        if (width !== hiddenSize) this[`weight_hr_${suffix}`] = initial(width, hiddenSize);
      }
    }
  }

  /** @internal */
  override takesHalfFloats(field: string): boolean {
    return field.startsWith('weight');
  }

  /** @internal */
  protected run(
    recurrenceOf: (weights: RecurrentWeights, suffix: string) => Recurrence,
    input: Tensor,
    given: readonly Tensor[] | undefined,
    options: SequenceOptions | undefined,
  ): [Tensor, Tensor[]] {
    noteModule(this);
    const isBatch = this.#checkInput(input);
    const swaps = isBatch && this.batchFirst;
    let steps = swaps ? input.transpose(0, 1) : isBatch ? input : input.unsqueeze(1);
    const lengths = this.#lengths(checkOptions(this.#name, options, ['lengths']).lengths, steps);
    const initial = given?.map((state, at) => this.#checkState(state, at, steps, isBatch));
    const { dtype, device } = input;

    const last: (readonly Tensor[])[] = [];
    for (const layer of range(this.numLayers)) {
      const layerInput = steps;
      const outputs = this.#suffixes(layer).map((suffix, direction) => {
        const weights = {
          inputWeight: this[`weight_ih_${suffix}`] as Tensor,
          hiddenWeight: this[`weight_hh_${suffix}`] as Tensor,
          inputBias: biasFor(input, this[`bias_ih_${suffix}`]),
          hiddenBias: biasFor(input, this[`bias_hh_${suffix}`]),
        };
        const first =
          initial?.map((state) => state.select(0, last.length)) ??
          this.#widths.map((width) => zeros([layerInput.size(1), width], { dtype, device }));
        const reverse = direction === 1;
        const [output, state] = recur(recurrenceOf(weights, suffix), layerInput, first, { reverse, lengths });
        last.push(state);
        return output;
      });
      steps = outputs.length === 1 ? outputs[0] : cat(outputs, 2);
    }
    const states = this.#widths.map((_, at) => stack(last.map((state) => state[at])));
    if (!isBatch) return [steps.squeeze(1), states.map((state) => state.squeeze(1))];
    return [swaps ? steps.transpose(0, 1) : steps, states];
  }

  #suffixes(layer: number): string[] {
    return this.bidirectional ? [`l${layer}`, `l${layer}_reverse`] : [`l${layer}`];
  }

  /** Gives whether it has a batch dimension. */
  #checkInput(input: Tensor): boolean {
    const { shape } = checkTensor(this.#name, input);
    if ((shape.length === 2 || shape.length === 3) && shape.at(-1) === this.inputSize) return shape.length === 3;
    const expected = formatShape([...(this.batchFirst ? ['batch', 'steps'] : ['steps', 'batch']), this.inputSize]);
    throw new RangeError(`${this.#name}: expected an input of ${expected}, not ${formatShape(shape)}`);
  }

  #checkState(state: Tensor, at: number, steps: Tensor, isBatch: boolean): Tensor {
    const [name, { shape, dtype }] = [`${this.#name}: the initial ${'hc'[at]}`, checkTensor(this.#name, state)];
    const layers = this.numLayers * (this.bidirectional ? 2 : 1);
    const expected = formatShape([layers, ...(isBatch ? [steps.size(1)] : []), this.#widths[at]]);
    if (formatShape(shape) !== expected) throw new RangeError(`${name} must be ${expected}, not ${formatShape(shape)}`);
    if (dtype !== steps.dtype) throw new TypeError(`${name} is ${dtype}, and the input ${steps.dtype}`);
    return isBatch ? state : state.unsqueeze(1);
  }

  #lengths(given: SequenceOptions['lengths'], steps: Tensor): Tensor | undefined {
    if (given === undefined) return undefined;
    const [name, [longest, batch]] = [this.#name, steps.shape];
    if (!Tensor.is(given)) {
      const numbers = checkIntegers(name, 'lengths', given);
      const wrong = numbers.find((length) => length < 0 || length > longest);
      if (wrong !== undefined) throw new RangeError(`${name}: a length of ${wrong} does not fit ${longest} steps`);
      return this.#lengths(tensor(numbers, { dtype: 'int64', device: steps.device }), steps);
    }
    if (isFloat(given.dtype) || given.dtype === 'bool')
      throw new TypeError(`${name}: lengths must be integers, not ${given.dtype}`);
    if (given.shape.length !== 1 || given.size(0) !== batch)
      throw new RangeError(`${name}: lengths must be [${batch}], not ${formatShape(given.shape)}`);
    return given;
  }
}

/** Elman's recurrent network. */
export class RNN extends RNNBase {
  readonly nonlinearity: 'tanh' | 'relu';

  constructor(inputSize: number, hiddenSize: number, options?: RNNOptions) {
    checkArity('RNN', arguments, 3);
    const { nonlinearity = 'tanh', ...shared } = checkOptions('RNN', options, [...sharedOptions, 'nonlinearity']);
    super('RNN', 1, inputSize, [hiddenSize], shared);
    this.nonlinearity = checkChoice('RNN', 'nonlinearity', nonlinearity, ['tanh', 'relu']);
  }

  /** Gives the last layer's output at each step, and the last `h`, which is `[layers * directions, batch, hiddenSize]`. */
  forward(input: Tensor, h?: Tensor, options?: SequenceOptions): [output: Tensor, h: Tensor] {
    checkArity('RNN', arguments, 3);
    const recurrence = (weights: RecurrentWeights): Recurrence => elman(weights, (sums) => sums[this.nonlinearity]());
    const [output, [last]] = this.run(recurrence, input, h === undefined ? h : [h], options);
    return [output, last];
  }
}

/** Gated recurrent units. */
export class GRU extends RNNBase {
  constructor(inputSize: number, hiddenSize: number, options?: RecurrentOptions) {
    checkArity('GRU', arguments, 3);
    super('GRU', 3, inputSize, [hiddenSize], checkOptions('GRU', options, sharedOptions));
  }

  /** Gives the last layer's output at each step, and the last `h`, which is `[layers * directions, batch, hiddenSize]`. */
  forward(input: Tensor, h?: Tensor, options?: SequenceOptions): [output: Tensor, h: Tensor] {
    checkArity('GRU', arguments, 3);
    const [output, [last]] = this.run(gru, input, h === undefined ? h : [h], options);
    return [output, last];
  }
}

/** Long short-term memory. */
export class LSTM extends RNNBase {
  constructor(inputSize: number, hiddenSize: number, options?: LSTMOptions) {
    checkArity('LSTM', arguments, 3);
    const { projSize = 0, ...shared } = checkOptions('LSTM', options, [...sharedOptions, 'projSize']);
    if (checkInteger('LSTM', 'projSize', projSize) < 0 || (projSize > 0 && projSize >= hiddenSize))
      throw new RangeError(`LSTM: projSize must be from 0 to less than hiddenSize, not ${projSize}`);
    super('LSTM', 4, inputSize, [projSize || hiddenSize, hiddenSize], shared);
  }

  /** Gives the last layer's output at each step, and the last `h` and `c`, each `[layers * directions, batch, width]`. */
  forward(
    input: Tensor,
    state?: readonly [h: Tensor, c: Tensor],
    options?: SequenceOptions,
  ): [output: Tensor, state: [h: Tensor, c: Tensor]] {
    checkArity('LSTM', arguments, 3);
    if (state !== undefined && (!Array.isArray(state) || (state.length as number) !== 2))
      throw new TypeError(`LSTM: the initial state must be [h, c], not ${describeValue(state)}`);
    const recurrence = (weights: RecurrentWeights, suffix: string): Recurrence =>
      lstm(weights, this[`weight_hr_${suffix}`]);
    const [output, [h, c]] = this.run(recurrence, input, state, options);
    return [output, [h, c]];
  }
}
