// Spells the functions of attention's scores as steps, which native/prebuilt/score_steps.cc interprets.
import type { ScoreValues } from '../../codegen/cpp-scores.js';
import type { Scalar } from '../../ir/node.js';
import { fromAtom, termsOf } from '../../ir/size.js';
import type { Atom, Size } from '../../ir/size.js';
import { Division } from '../../loops/position.js';
import type { Position } from '../../loops/position.js';
import { Indirect } from '../../loops/value.js';
import type { Value } from '../../loops/value.js';
import { constants, enums, pointwiseKernels } from '../../program/abi.js';
import type { Choice } from '../../program/abi.js';
import { flatPlace } from '../../program/place.js';
import type { Place } from '../../program/place.js';
import { getOrAdd } from '../../support/collections.js';
import type { DType } from '../../support/dtype.js';

const pointwiseNames = Object.keys(pointwiseKernels);

/** What the steps of a launch's functions refer to. */
export interface StepTables {
  readonly captured: Place[];
  readonly numbers: Scalar[];
}

class StepWriter {
  readonly sizes: Size[] = [];
  private readonly steps = new Map<Value, number>();

  constructor(
    private readonly parameters: ScoreValues['parameters'],
    private readonly tables: StepTables,
  ) {}

  /** Returns the number of the step that gives the value. */
  write(value: Value): number {
    return getOrAdd(this.steps, value, () => this.stepFor(value));
  }

  add(
    kind: Choice<'ScoreStep'>,
    dtype: DType,
    detail: Size = 0,
    [a = 0, b = 0, c = 0]: readonly number[] = [],
  ): number {
    const { scoreStepSizes, maxScoreSteps } = constants;
    const count =
      this.sizes.push(enums.ScoreStep.indexOf(kind), enums.DType.indexOf(dtype), detail, a, b, c) / scoreStepSizes;
    if (count > maxScoreSteps)
      throw new RangeError(`flexAttention: a function takes more steps than the limit of ${maxScoreSteps}`);
    return count - 1;
  }

  private stepFor(value: Value): number {
    const { dtype } = value;
    const argument = this.parameters.get(value);
    if (argument !== undefined) return this.add(argument, dtype);
    const operands = value.operands.map((operand) => this.write(operand));
    switch (value.kind) {
      case 'scalar':
        return this.cast(this.add('number', 'float64', this.tables.numbers.push(value.value) - 1), 'float64', dtype);
      case 'position':
        return this.position(value.position);
      case 'load': {
        const source = this.tables.captured.push(flatPlace(value.allocation, 0)) - 1;
        return this.add('load', dtype, source, [this.position(value.position)]);
      }
      case 'cast':
        return this.cast(operands[0], value.operands[0].dtype, dtype);
      case 'pointwise':
        return this.pointwise(value.name, operands, dtype);
      case 'checkedIndex': {
        const index = this.cast(operands[0], value.operands[0].dtype, 'int64');
        return this.add('checkedIndex', dtype, enums.Fault.indexOf(value.origin), [index, this.size(value.limit)]);
      }
      case 'product':
      case 'reduce':
        break;
    }
    throw new Error(`a function of scores cannot have a ${value.kind}`);
  }

  private cast(step: number, from: DType, to: DType): number {
    return from === to ? step : this.add('cast', to, 0, [step]);
  }

  private pointwise(name: string, operands: readonly number[], dtype: DType = 'int64'): number {
    return this.add('pointwise', dtype, pointwiseNames.indexOf(name), operands);
  }

  private size(size: Size): number {
    return this.add('size', 'int64', size);
  }

  private atom(atom: Atom): number {
    if (atom instanceof Indirect) return this.write(atom.value);
    if (!(atom instanceof Division)) return this.size(fromAtom(atom));
    return this.pointwise(atom.operator === '/' ? 'truncDiv' : 'fmod', [
      this.position(atom.dividend),
      this.size(atom.divisor),
    ]);
  }

  private position(position: Position): number {
    const terms = termsOf(position).map(({ coefficient, factors }) => {
      const steps = factors.map((atom) => this.atom(atom));
      if (coefficient !== 1 || steps.length === 0) steps.push(this.size(coefficient));
      return steps.reduce((left, right) => this.pointwise('mul', [left, right]));
    });
    return terms.length === 0 ? this.size(0) : terms.reduce((left, right) => this.pointwise('add', [left, right]));
  }
}

export function stepsOf(values: ScoreValues | undefined, tables: StepTables): Size[] {
  if (values === undefined) return [];
  const writer = new StepWriter(values.parameters, tables);
  const result = writer.write(values.result);
  // The last step is the result, and an index may have been checked after it.
  if ((result + 1) * constants.scoreStepSizes < writer.sizes.length)
    writer.add('cast', values.result.dtype, 0, [result]);
  return writer.sizes;
}
