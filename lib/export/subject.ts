// The function that is being exported, and ways to trace it at any symbolic sizes.
import { range } from '../support/collections.js';
import { describeDifference, firstDifference } from './compare.js';
import type { Parameter, StoredGraph } from './graph.js';
import { interpret } from './interpret.js';
import { describeArguments, parametersFor, typeAt } from './parameters.js';
import type { Dimension, Examples } from './parameters.js';
import type { Sizes } from './probes.js';
import { varyingNumbers } from './solve.js';
import type { Sample } from './solve.js';
import { calledName, ExportError, placeOf, refusal, Tracer } from './trace.js';
import type { Trace, TracedOp, TraceRequest } from './trace.js';
import { fillTree, leavesOf } from './tree.js';
import type { Tree } from './tree.js';

export type AnyFunction = (...args: never[]) => unknown;

/** The function, with one choice of which dimensions share a symbolic size. */
export class Subject {
  readonly parameters: Tree<Parameter>;
  readonly leaves: readonly Parameter[];
  readonly exampleSizes: readonly Sizes[];

  constructor(
    private readonly fn: AnyFunction,
    private readonly examples: Examples,
    readonly groups: readonly (readonly Dimension[])[],
  ) {
    this.parameters = parametersFor(examples, groups);
    this.leaves = leavesOf(this.parameters).map(({ leaf }) => leaf);
    this.exampleSizes = examples.tensors.map((given) =>
      groups.map(([{ tensor, dim }]) => given[tensor].type.shape[dim]),
    );
  }

  trace(sizes: Sizes, options?: Partial<TraceRequest>): Trace {
    return this.tracer(sizes, options).run((tensors) => {
      let next = 0;
      return Reflect.apply(this.fn, undefined, fillTree(this.parameters, () => tensors[next++]) as unknown[]);
    });
  }

  traceExample(at: number): Sample {
    const sizes = this.exampleSizes[at];
    return { sizes, trace: this.trace(sizes, { given: this.examples.tensors[at], withSites: true }) };
  }

  /** What the function itself throws is given back. */
  tryTrace(sizes: Sizes): Trace | { readonly thrown: unknown } {
    try {
      return this.trace(sizes);
    } catch (thrown) {
      if (thrown instanceof ExportError) throw new ExportError(`${thrown.message}. That was ${this.when(sizes)}`);
      return { thrown };
    }
  }

  /** Whether the graph's ops take these sizes. */
  takes(graph: Pick<StoredGraph, 'nodes'>, sizes: Sizes): boolean {
    try {
      this.tracer(sizes).run((tensors) => void interpret(graph.nodes, tensors, sizes, this.examples.device));
      return true;
    } catch (error) {
      if (error instanceof RangeError || error instanceof TypeError) return false;
      throw error;
    }
  }

  when(sizes: Sizes): string {
    return `with ${describeArguments(this.parameters, sizes)}`;
  }

  /** Traces again, for the lines. */
  difference(one: Sizes, other: Sizes): ExportError {
    const [a, b] = [one, other].map((sizes) => this.trace(sizes, { withSites: true }));
    return refusal(describeDifference([a, b], [this.when(one), this.when(other)]));
  }

  private tracer(sizes: Sizes, options?: Partial<TraceRequest>): Tracer {
    return new Tracer({
      device: this.examples.device,
      types: this.leaves.map((leaf) => typeAt(leaf, sizes)),
      ...options,
    });
  }
}

/** A first call may make tables and keep them. After that, the same arguments must give the same trace. */
export function checkHasNoState(subject: Subject): Sample[] {
  const examples = range(subject.exampleSizes.length);
  for (const at of examples) subject.traceExample(at);
  const samples = examples.map((at) => subject.traceExample(at));
  const [first, again] = [samples[0].trace, subject.traceExample(0).trace];
  if (firstDifference(first, again) !== undefined)
    throw refusal(describeDifference([first, again], ['in one call', 'in a later call with the same arguments']));
  const [changed] = varyingNumbers([first, again]);
  if (changed === undefined) return samples;
  const node = first.nodes[changed.node] as TracedOp;
  throw refusal(
    `a number that ${calledName(node)} takes ${placeOf(node)} changes between calls with the same arguments. ` +
      'An export has no state: pass it as a tensor',
  );
}

/** Gives a symbol of its own to each dimension, or else each axis, that the function lets differ from the rest of its group. */
export function separate(fn: AnyFunction, examples: Examples, tied: Subject, { sizes, trace }: Sample): Dimension[][] {
  const mayDiffer = (symbol: number, part: readonly Dimension[]): boolean => {
    const groups = [
      ...tied.groups.with(
        symbol,
        tied.groups[symbol].filter((each) => !part.includes(each)),
      ),
      part,
    ];
    const subject = new Subject(fn, examples, groups);
    return [sizes[symbol] + 1, 2 * sizes[symbol] + 2].some((size) => {
      const other = subject.tryTrace([...sizes, size]);
      return 'nodes' in other && firstDifference(trace, other) === undefined;
    });
  };
  return tied.groups.flatMap((group, symbol) => {
    const parts: Dimension[][] = [];
    let rest = [...group];
    const byAxis = [...new Set(group.map(({ dim }) => dim))].map((axis) => group.filter(({ dim }) => dim === axis));
    for (const candidate of [...group.map((each) => [each]), ...byAxis]
      .toReversed()
      .toSorted((a, b) => a.length - b.length)) {
      const part = candidate.filter((each) => rest.includes(each));
      if (part.length === 0 || part.length === rest.length || !mayDiffer(symbol, part)) continue;
      parts.unshift(part);
      rest = rest.filter((each) => !part.includes(each));
    }
    return [rest, ...parts];
  });
}
