// A run of a trace in a form that can be cut down, compiled again and written out: each step has its own numbers.
import type { Backend } from '../../backend/backend.js';
import type { View } from '../../execute/view.js';
import type { Op } from '../../ir/node.js';
import { unknownSite } from '../../support/site.js';
import { Context } from '../context.js';
import type { TracedRun } from '../diagnosis.js';
import { slotsOf } from '../guards.js';
import { settingsFrom } from '../options.js';
import type { Settings } from '../options.js';
import { firstSlots, valuesOf } from '../replay.js';
import type { Dynamism, Specialisation } from '../specialise.js';
import { scalarOperand, Step } from '../trace-tree.js';
import { Variant } from '../variant.js';
import { differenceFromEager } from './compare.js';

export interface SampleStep {
  readonly op: Op;
  readonly operands: readonly number[];
  readonly attrs: unknown;
  readonly numbers: readonly number[];
  /** Those of the call that the variant was compiled for. A missing guard shows only where the two differ. */
  readonly compiledFor: readonly number[];
  readonly dynamism: readonly Dynamism[];
  /** Of an input. */
  readonly view?: View;
  /** An input's elements were drawn from this seed, so they are nobody's data. */
  readonly seed?: number;
}

export interface Sample {
  readonly backend: Backend;
  readonly steps: readonly SampleStep[];
  readonly outputs: readonly number[];
  readonly admitsEmpty: boolean;
}

export function sampleOf({ backend, steps, numbers, inputs }: TracedRun, variant: Variant): Sample {
  const [slots, views] = [firstSlots(steps), valuesOf(steps, inputs)];
  const sampled = steps.map(({ op, operands, attrs, entry }, at): SampleStep => {
    const own = <T>(all: readonly T[]): T[] => all.slice(slots[at], slots[at + 1]);
    return {
      op,
      operands,
      attrs: variant.unstable.has(at) ? { ...entry, captured: false } : attrs,
      numbers: own(numbers),
      compiledFor: own(variant.numbers),
      dynamism: own(variant.dynamism),
      view: views[at],
    };
  });
  return { backend, steps: sampled, outputs: variant.outputs, admitsEmpty: variant.admitsEmpty };
}

export function runOf({ backend, steps }: Sample): TracedRun {
  return {
    backend,
    steps: steps.map(({ op, operands, attrs, numbers }) => {
      const sizeCount = numbers.length - operands.filter((operand) => operand === scalarOperand).length;
      return new Step(undefined, op, operands, attrs, sizeCount, unknownSite, false);
    }),
    numbers: steps.flatMap(({ numbers }) => numbers),
    inputs: steps.flatMap(({ view }) => view ?? []),
  };
}

export function requestOf(sample: Sample): Specialisation {
  const { steps, outputs, admitsEmpty } = sample;
  const [numbers, dynamism] = [steps.flatMap((step) => step.compiledFor), steps.flatMap((step) => step.dynamism)];
  return { steps: runOf(sample).steps, numbers, dynamism, outputs, unstable: new Set(), admitsEmpty };
}

/** Compiles it and waits. Gives how the results differ from eager code's, if they do, and throws if it cannot tell. */
export function differenceIn(sample: Sample, backend: Settings['backend']): string | undefined {
  const [run, request] = [runOf(sample), requestOf(sample)];
  const context = new Context(settingsFrom({ background: false, fullgraph: true, backend }));
  const variant = new Variant(context, run.backend, request, slotsOf(run.steps), 0, () => {});
  if (!variant.guards.pass(run.numbers)) throw new Error(variant.guards.describeFailure(run.numbers));
  const result = variant.run(run.inputs, run.numbers);
  if (result === undefined) throw new Error(variant.failure?.message);
  return differenceFromEager(run, variant.outputs, result.outputs);
}

/** With only the steps that these outputs need. */
export function pruned(sample: Sample, outputs = sample.outputs): Sample {
  const needed = new Set(outputs);
  for (const position of needed)
    for (const operand of sample.steps[position].operands) if (operand !== scalarOperand) needed.add(operand);
  const kept = [...needed].sort((a, b) => a - b);
  const moved = new Map(kept.map((position, at) => [position, at]));
  const move = (position: number): number => moved.get(position) ?? scalarOperand;
  const steps = kept
    .map((position) => sample.steps[position])
    .map((step) => ({ ...step, operands: step.operands.map(move) }));
  return { ...sample, steps, outputs: outputs.map(move) };
}
