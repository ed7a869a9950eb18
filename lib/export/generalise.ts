// From a function and its examples to graphs that are right at other sizes. A graph is made from a few traces, and then
// held against many more. One that it does not match joins the few, or is the reason for a refusal.
import { sameItems } from '../support/collections.js';
import { messageOf } from '../support/describe.js';
import type { Tensor } from '../tensor/tensor.js';
import { firstDifference, isSameNumber, numbersOf } from './compare.js';
import { graphFor, isSizeName, limits, onesIn, valueOf } from './graph.js';
import type { ExportedFunction, Expression, OpNode, StoredGraph, StoredNode } from './graph.js';
import { varyingDimensions } from './parameters.js';
import type { Dimension, Examples } from './parameters.js';
import { choicesOfOnes, maxSymbolsForCases, probesAround } from './probes.js';
import type { Sizes } from './probes.js';
import { solve } from './solve.js';
import type { Sample, Unknown } from './solve.js';
import { checkHasNoState, separate, Subject } from './subject.js';
import type { AnyFunction } from './subject.js';
import { calledName, ExportError, placeOf, refusal } from './trace.js';
import type { Trace, TracedOp } from './trace.js';

export interface Generalised {
  readonly exported: ExportedFunction;
  /** The symbolic sizes at which it was seen to do what the function does. */
  readonly checked: readonly Sizes[];
}

/** Each has probes of its own. Past this, dimensions that are equal in all examples stay so. */
const maxSeparatedSymbols = 8;

interface Candidate extends Omit<StoredGraph, 'examples'> {
  readonly samples: readonly Sample[];
}

function nodesOf({ nodes }: Trace, unknowns: readonly Unknown[]): StoredNode[] {
  const solutions = new Map(unknowns.map(({ node, index, solution }) => [`${node} ${index}`, solution]));
  return nodes.map((node, at): StoredNode => {
    if (node.kind !== 'op') return node.kind === 'key' ? { kind: 'key' } : { kind: 'weight', tensor: node.tensor };
    let index = 0;
    const stored = (value: number): Expression => solutions.get(`${at} ${index++}`) ?? value;
    const operands = node.operands.map((each) => (typeof each === 'number' ? each : { scalar: stored(each.scalar) }));
    return { kind: 'op', op: node.op, operands, attrs: node.attrs, sizes: node.sizes.map(stored) };
  });
}

/** The graph's samples, and a place where all that may differ does. */
function examplesOf({ samples, ones }: Candidate, checked: readonly Sizes[]): Sizes[] {
  const [base, ...others] = samples.map(({ sizes }) => sizes);
  const far = checked.find((sizes) =>
    sizes.every((size, symbol) => (ones.includes(symbol) ? size === 1 : size > 2 * base[symbol])),
  );
  const all = [base, far ?? base, ...others];
  return [...new Map(all.map((sizes) => [sizes.join(), sizes])).values()].slice(0, limits.examples);
}

class Generaliser {
  private readonly checked: Sizes[] = [];
  /** Where the function throws, and its graph would not. */
  private readonly rejected: { readonly sizes: Sizes; readonly thrown: unknown }[] = [];
  private readonly graphs: Candidate[] = [];

  constructor(
    private readonly subject: Subject,
    private readonly examples: readonly Sample[],
  ) {}

  run(nameOf: (group: readonly Dimension[]) => string | undefined): Generalised {
    const { subject, graphs } = this;
    const { groups, parameters } = subject;
    const base = this.findBase();
    graphs.push(this.fit([], base));
    const choices = [...choicesOfOnes(groups.length), ...this.examples.map(({ sizes }) => onesIn(sizes))];
    for (const ones of new Map(choices.map((choice) => [choice.join(), choice])).values())
      if (ones.length > 0) this.cover(ones, base.sizes);

    const ranges = this.ranges(this.emptiesTaken());
    const names = groups.map(nameOf);
    const sizes = ranges.map((limits, symbol) => {
      const name = names[symbol];
      return {
        name: name !== undefined && isSizeName(name) && names.indexOf(name) === symbol ? name : `s${symbol}`,
        ...limits,
      };
    });
    const stored = graphs.map((graph) => ({ ...graph, examples: examplesOf(graph, this.checked) }));
    return { exported: { sizes, parameters, graphs: stored }, checked: this.checked };
  }

  /** Sizes that are all above 1, since a 1 broadcasts and is squeezed. */
  private findBase(): Sample {
    const { subject, examples } = this;
    const usual = examples.find(({ sizes }) => sizes.every((size) => size > 1));
    if (usual !== undefined) return usual;
    const largest = subject.groups.map((_, symbol) => Math.max(2, ...examples.map(({ sizes }) => sizes[symbol])));
    for (const sizes of probesAround(largest, subject.exampleSizes, [])) {
      const trace = subject.tryTrace(sizes);
      if ('nodes' in trace) return { sizes, trace };
    }
    throw refusal('needs an example in which every size that differs between the examples is at least 2');
  }

  private examplesWith(ones: readonly number[]): Sample[] {
    return this.examples.filter(({ sizes }) => !sizes.includes(0) && sameItems(onesIn(sizes), ones));
  }

  private graphFrom(ones: readonly number[], samples: readonly Sample[]): Candidate {
    const { subject } = this;
    const [{ sizes, trace }] = samples;
    const odd = samples.find((sample) => firstDifference(trace, sample.trace) !== undefined);
    if (odd !== undefined) throw subject.difference(sizes, odd.sizes);
    const unknowns = solve(subject.leaves, samples);
    const open = unknowns.find(({ solution }) => solution === undefined);
    if (open === undefined) return { ones, samples, nodes: nodesOf(trace, unknowns), result: trace.result };

    const node = subject.trace(sizes, { withSites: true }).nodes[open.node] as TracedOp;
    const shown = [
      ...new Map(open.values.map((value, at) => [value, samples[at].sizes] as const).toReversed()),
    ].toReversed();
    const seen = (shown.length > 3 ? [...shown.slice(0, 2), shown[shown.length - 1]] : shown).map(
      ([value, at]) => `${value} ${subject.when(at)}`,
    );
    throw refusal(
      `a number that ${calledName(node)} takes ${placeOf(node)} was computed in JavaScript, and the inputs' shapes do not ` +
        `determine it: it is ${seen.join(', and ')}. ` +
        (node.part === undefined
          ? 'Let an op work it out, as with -1, a negative index, chunk, mean or zerosLike, or pass it as a tensor'
          : 'Fix the sizes that it depends on'),
    );
  }

  private matches({ nodes, samples }: Candidate, { sizes, trace }: Sample): boolean {
    if (firstDifference(samples[0].trace, trace) !== undefined) return false;
    return nodes.every((node, at) => {
      if (node.kind !== 'op') return true;
      const numbers = numbersOf(trace.nodes[at] as OpNode<number>);
      return numbersOf(node).every((expression, index) =>
        isSameNumber(valueOf(expression, sizes), numbers[index], trace.nodes[at]),
      );
    });
  }

  /** The first probe at which the graph would give a wrong result. Where it throws instead, it is only of less use. */
  private check(graph: Candidate, probes: readonly Sizes[], mayThrow: boolean): Sample | undefined {
    const { subject } = this;
    const [checked, rejected] = [[] as Sizes[], [] as typeof this.rejected];
    for (const sizes of probes) {
      const trace = subject.tryTrace(sizes);
      if ('thrown' in trace) {
        if (subject.takes(graph, sizes)) rejected.push({ sizes, thrown: trace.thrown });
      } else if (this.matches(graph, { sizes, trace })) {
        checked.push(sizes);
      } else if (
        !mayThrow ||
        firstDifference(graph.samples[0].trace, trace) === undefined ||
        subject.takes(graph, sizes)
      ) {
        return { sizes, trace };
      }
    }
    this.checked.push(...checked);
    this.rejected.push(...rejected);
    return undefined;
  }

  private fit(ones: readonly number[], base: Sample): Candidate {
    const samples = [...new Set([base, ...this.examplesWith(ones)])];
    const probes = probesAround(base.sizes, this.subject.exampleSizes, ones);
    for (;;) {
      const graph = this.graphFrom(ones, [...samples]);
      const wrong = this.check(graph, probes, true);
      if (wrong === undefined) {
        this.checked.unshift(...samples.map(({ sizes }) => sizes));
        return graph;
      }
      // A graph matches its own samples, unless the function has changed its mind since.
      if (samples.some(({ sizes }) => sameItems(sizes, wrong.sizes)))
        throw refusal(
          `the function does different things in two calls ${this.subject.when(wrong.sizes)}. An export has no state`,
        );
      samples.push(wrong);
    }
  }

  /** Adds a graph for these symbols being 1, unless the general one serves. */
  private cover(ones: readonly number[], around: Sizes): void {
    const { subject, graphs } = this;
    const examples = this.examplesWith(ones);
    const probes = [...examples.map(({ sizes }) => sizes), ...probesAround(around, subject.exampleSizes, ones, true)];
    const wrong = this.check(graphs[0], probes, false);
    if (wrong === undefined) return;
    if (subject.groups.length > maxSymbolsForCases) throw subject.difference(around, wrong.sizes);
    graphs.push(this.fit(ones, examples.at(0) ?? wrong));
  }

  private isRight(sizes: Sizes): boolean {
    const [graph, trace] = [graphFor(this.graphs, sizes), this.subject.tryTrace(sizes)];
    return 'nodes' in trace && this.matches(graph, { sizes, trace });
  }

  /** For each symbol, whether it may be 0. */
  private emptiesTaken(): boolean[] {
    const { subject, examples } = this;
    const isSafe = (sizes: Sizes): boolean =>
      this.isRight(sizes) || !subject.takes(graphFor(this.graphs, sizes), sizes);
    const [base] = this.checked;
    const around = [base, base.map(() => 0), base.map(() => 1), ...examples.map(({ sizes }) => sizes)];
    const taken = subject.groups.map((_, symbol) => around.every((sizes) => isSafe(sizes.with(symbol, 0))));
    for (const { sizes } of examples) {
      if (sizes.includes(0) && !(this.isRight(sizes) && sizes.every((size, symbol) => size > 0 || taken[symbol])))
        throw refusal(`the function takes another path ${subject.when(sizes)}: leave out the examples that are empty`);
    }
    return taken;
  }

  /** Where the function refuses all sizes past some limit, so does the export. */
  private ranges(mayBeEmpty: readonly boolean[]): { min: number; max: number }[] {
    const { checked, rejected } = this;
    const seen = mayBeEmpty.map((_, symbol) => checked.map((sizes) => sizes[symbol]));
    const [lowest, highest] = [seen.map((all) => Math.min(...all)), seen.map((all) => Math.max(...all))];
    const ranges = mayBeEmpty.map((isTaken) => ({ min: Number(!isTaken), max: Infinity }));
    const outside = (sizes: Sizes): number[] =>
      sizes.flatMap((size, symbol) => (size < lowest[symbol] || size > highest[symbol] ? [symbol] : []));
    for (const { sizes, thrown } of rejected.toSorted((a, b) => outside(a.sizes).length - outside(b.sizes).length)) {
      if (sizes.some((size, symbol) => size < ranges[symbol].min || size > ranges[symbol].max)) continue;
      const symbol = outside(sizes).at(0);
      if (symbol === undefined) {
        throw new ExportError(
          `exportCompiled: the function throws ${this.subject.when(sizes)}, though not at smaller and larger sizes, and ` +
            `an export can keep only a smallest and a largest size: ${messageOf(thrown)}`,
          { cause: thrown },
        );
      }
      const isAbove = sizes[symbol] > highest[symbol];
      let [good, bad] = [(isAbove ? highest : lowest)[symbol], sizes[symbol]];
      const others = checked.find((point) => point[symbol] === good) as Sizes;
      while (Math.abs(bad - good) > 1) {
        const middle = Math.floor((good + bad) / 2);
        if (this.isRight(others.with(symbol, middle))) good = middle;
        else bad = middle;
      }
      ranges[symbol][isAbove ? 'max' : 'min'] = good;
    }
    return ranges;
  }
}

export function generalise(
  fn: AnyFunction,
  examples: Examples,
  nameOf: (tensor: Tensor, dim: number) => string | undefined = () => undefined,
): Generalised {
  const tied = new Subject(fn, examples, varyingDimensions(examples));
  if (tied.groups.length > limits.symbols)
    throw refusal(`${tied.groups.length} symbolic sizes are over the limit of ${limits.symbols}`);
  const samples = checkHasNoState(tied);
  const nameAt = ({ tensor, dim }: Dimension): string | undefined => nameOf(examples.tensors[0][tensor], dim);
  const run = (subject: Subject): Generalised => {
    const renumbered = samples.map(({ trace }, at) => ({ sizes: subject.exampleSizes[at], trace }));
    return new Generaliser(subject, renumbered).run(([first]) => nameAt(first));
  };
  const usual = samples.find(({ sizes }) => sizes.every((size) => size > 1)) ?? samples[0];
  // A model that names its sizes has said which are one.
  const isNamed = tied.groups.some((group) => nameAt(group[0]) !== undefined);
  const groups = isNamed ? tied.groups : separate(fn, examples, tied, usual);
  if (groups.length === tied.groups.length || groups.length > maxSeparatedSymbols) return run(tied);
  try {
    return run(new Subject(fn, examples, groups));
  } catch (error) {
    if (error instanceof ExportError) return run(tied);
    throw error;
  }
}
