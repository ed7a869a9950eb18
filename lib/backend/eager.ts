// Runs a graph of known sizes on the CPU's prebuilt kernels, as one plan.
import { bind } from '../execute/bind.js';
import type { RunResult } from '../execute/executable.js';
import { execute } from '../execute/execute.js';
import { hasPackedForm, packedForm } from '../execute/packed.js';
import type { View } from '../execute/view.js';
import * as build from '../ir/build.js';
import type { Graph } from '../ir/graph.js';
import type { Node } from '../ir/node.js';
import { lowerEager } from '../lower/cpu/eager.js';
import type { WeightAdvice } from '../lower/cpu/eager.js';
import type { Storage } from '../runtime/storage.js';

const multipliedBefore = new WeakSet<Storage>();
const lookedUp = new WeakSet<Storage>();

/** A right operand that is multiplied a second time is taken for a weight, unless it is a table too. */
class PastUses implements WeightAdvice {
  constructor(private readonly inputs: readonly View[]) {}

  noteTable(input: number): void {
    lookedUp.add(this.inputs[input].storage);
  }

  isWeight(input: number): boolean {
    const { storage } = this.inputs[input];
    if (hasPackedForm(storage)) return true;
    if (multipliedBefore.has(storage)) return !lookedUp.has(storage);
    multipliedBefore.add(storage);
    return false;
  }
}

export function inputFor({ shape, dtype, strides, contiguous }: View): Node {
  return build.input({ shape, dtype, strides: contiguous ? undefined : strides });
}

export function runEager(graph: Graph, inputs: readonly View[]): RunResult {
  const program = lowerEager(graph, new PastUses(inputs));
  return { outputs: execute(bind(program, []), inputs, [], { pack: packedForm }), launches: program.launches.length };
}
