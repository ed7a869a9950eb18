// Makes graphs from traces: symbolic ones to compile, and ones of known sizes to run at once on the eager kernels.
import type { Backend } from '../backend/backend.js';
import { inputFor } from '../backend/eager.js';
import type { RunResult } from '../execute/executable.js';
import type { View } from '../execute/view.js';
import * as build from '../ir/build.js';
import { makeGraph } from '../ir/graph.js';
import { makeNode } from '../ir/node.js';
import type { Node, Scalar } from '../ir/node.js';
import { outlined, positionsWithoutValue } from '../ir/region.js';
import { byteLengthOf } from '../ir/shape.js';
import type { Size } from '../ir/size.js';
import { range } from '../support/collections.js';
import { scalarDType } from '../tensor/apply.js';
import { scalarOperand } from './trace-tree.js';
import type { Step } from './trace-tree.js';

/** What to put in place of each of a trace's numbers. */
export interface Substitution {
  size(slot: number): Size;
  scalar(slot: number): Scalar;
}

export function scalarCount({ operands }: Step): number {
  return operands.reduce((count, operand) => count + Number(operand === scalarOperand), 0);
}

/** Where each step's numbers start. */
export function firstSlots(steps: readonly Step[]): number[] {
  let end = 0;
  return steps.map((step) => {
    const first = end;
    end += scalarCount(step) + step.sizeCount;
    return first;
  });
}

/** `nodes` holds those of earlier positions. */
export function replayOp(step: Step, firstSlot: number, nodes: readonly Node[], substitution: Substitution): Node {
  const dtype = scalarDType(step.op, nodes[step.operands.find((operand) => operand !== scalarOperand) ?? -1]?.dtype);
  let slot = firstSlot;
  const inputs = step.operands.map((operand) =>
    operand === scalarOperand ? build.scalar(substitution.scalar(slot++), dtype) : nodes[operand],
  );
  const sizes = range(step.sizeCount, slot).map((sizeSlot) => substitution.size(sizeSlot));
  const node = outlined(makeNode(step.op, inputs, step.attrs, sizes));
  node.origin = step.origin ?? node.origin;
  return node;
}

/** One call's trace. `values` has a view at the position of each input, and of whatever was computed and kept. */
export interface Recording {
  readonly steps: readonly Step[];
  readonly numbers: readonly number[];
  readonly values: readonly (View | undefined)[];
}

/** A trace's inputs, each at its position. */
export function valuesOf(steps: readonly Step[], inputs: readonly View[]): (View | undefined)[] {
  let input = 0;
  return steps.map((step) => (step.entry ? inputs[input++] : undefined));
}

/** The positions that these depend on and that have no value yet, themselves included. */
function missingFor({ steps, values }: Recording, wanted: readonly number[]): number[] {
  const missing = new Set(wanted);
  for (const position of missing) {
    for (const operand of steps[position].operands) {
      if (operand !== scalarOperand && values[operand] === undefined) missing.add(operand);
    }
  }
  return [...missing].sort((a, b) => a - b);
}

export interface Evaluation extends RunResult {
  /** Of the outputs. */
  readonly positions: readonly number[];
}

/** Computes the wanted values, and also gives the latest of those on the way that fit in `spareBytes`. */
export function evaluateEagerly(
  backend: Backend,
  recording: Recording,
  wanted: readonly number[],
  spareBytes = -1,
): Evaluation {
  const { steps, numbers, values } = recording;
  const slots = firstSlots(steps);
  const literal = (slot: number): number => numbers[slot];
  const missing = missingFor(recording, wanted);
  const nodes: Node[] = [];
  const inputs: Node[] = [];
  const views: View[] = [];
  for (const position of missing) {
    for (const operand of steps[position].operands) {
      const view = values[operand];
      if (view === undefined || nodes[operand] !== undefined) continue;
      inputs.push((nodes[operand] = inputFor(view)));
      views.push(view);
    }
    nodes[position] = replayOp(steps[position], slots[position], nodes, { size: literal, scalar: literal });
  }

  const kept = new Set(wanted);
  let room = spareBytes;
  const valueless = spareBytes < 0 ? undefined : positionsWithoutValue(steps);
  for (const position of missing.toReversed()) {
    if (valueless?.has(position) === true) continue;
    room -= byteLengthOf(nodes[position]);
    if (room < 0) break;
    kept.add(position);
  }
  const positions = [...kept];
  const outputs = positions.map((position) => nodes[position]);
  return { positions, ...backend.runEager(makeGraph(inputs, outputs), views) };
}
