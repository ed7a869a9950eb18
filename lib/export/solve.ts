// Finds what the numbers that vary between traces are, in terms of the inputs' sizes. While it is traced, user code gets
// sizes as plain numbers, so each number that it passes to an op is an unknown. The shape rules give the equations: the
// length of a slice that is added to an input is that input's length. No formula is ever fitted to the values.
import { derive, Derived, leavesOf, quotientOf, substituteLeaves } from '../ir/derived.js';
import type { TensorType } from '../ir/shape.js';
import { isSizeRule } from '../ir/signature.js';
import { fromAtom, fromTerms, plus, product, splitMultiple, substitute, termsOf, times } from '../ir/size.js';
import type { Atom, Size, Term } from '../ir/size.js';
import { Assumptions, evaluate, hintOf, slotsIn } from '../ir/symbols.js';
import type { SlotAtom } from '../ir/symbols.js';
import { getOrAdd } from '../support/collections.js';
import { scalarDType } from '../tensor/apply.js';
import type { SizeTerm } from '../tensor/size-terms.js';
import { isSameNumber, numbersOf } from './compare.js';
import { expressionOf } from './graph.js';
import type { Expression, OpNode, Parameter } from './graph.js';
import type { Trace } from './trace.js';

export interface Sample {
  /** The symbolic sizes. */
  readonly sizes: readonly number[];
  readonly trace: Trace;
}

export interface Unknown {
  readonly node: number;
  /** Among the node's numbers. */
  readonly index: number;
  /** One for each sample. */
  readonly values: readonly number[];
  solution?: Expression;
}

/** A size that is longer than this when written out is of no use, and each op could double it. */
const maxKeyLength = 600;

const maxTermDepth = 64;

/** Collects what the shape rules assume, and solves nothing itself. */
class Equations extends Assumptions {
  zeros: Size[] = [];

  override assumeZero(size: Size): void {
    this.zeros.push(size);
  }

  override assumePositive(): void {}
}

/** One walk over a sample's ops. The first slots are the symbolic sizes, and then come the unknowns. */
class Walk {
  private readonly hints: number[];
  private readonly equations: Equations;
  private readonly symbolCount: number;
  private readonly solved = new Map<number, Size>();
  /** The first size with each list of values. Taking it for later ones keeps them short. */
  private readonly knownSizes = new Map<string, Size>();

  constructor(
    private readonly samples: readonly Sample[],
    private readonly sample: number,
    private readonly unknowns: readonly Unknown[],
  ) {
    this.symbolCount = samples[sample].sizes.length;
    this.hints = [...samples[sample].sizes, ...unknowns.map(({ values }) => values[sample])];
    this.equations = new Equations(this.hints);
  }

  run(parameters: readonly Parameter[]): void {
    for (let before = -1; before < this.solved.size && this.solved.size < this.unknowns.length;) {
      before = this.solved.size;
      try {
        this.pass(parameters);
      } catch (error) {
        // A number is no mere size, such as one that is -1 in some samples. It stays unsolved.
        if (!(error instanceof RangeError)) throw error;
      }
    }
    for (const [slot, size] of this.solved) this.unknowns[slot - this.symbolCount].solution ??= expressionOf(size);
  }

  private pass(parameters: readonly Parameter[]): void {
    const { equations, unknowns } = this;
    const types: TensorType[] = [];
    const add = ({ dtype, shape }: TensorType): unknown =>
      types.push({ dtype, shape: shape.map((size, dim) => this.shortened(size, types.length, dim)) });
    for (const { dtype, shape } of parameters)
      add({ dtype, shape: shape.map((size) => (typeof size === 'number' ? size : equations.sizeAt(size[1]))) });
    let next = 0;
    equations.zeros = [];
    for (const [at, node] of this.samples[this.sample].trace.nodes.entries()) {
      if (node.kind !== 'op') {
        add(node.tensor.type);
        continue;
      }
      const numbers: Size[] = [...numbersOf(node)];
      for (; unknowns[next]?.node === at; next++) {
        const slot = this.symbolCount + next;
        numbers[unknowns[next].index] = equations.sizeAt(slot);
        if (!this.solved.has(slot)) this.takeOffer(slot, node.offers, types);
      }
      const sizes = numbers.slice(numbers.length - node.sizes.length);
      let type = this.infer(node, types, sizes);
      // With its unknowns gone, a -1 is a plain quotient.
      if (this.solvePending()) type = this.infer(node, types, sizes);
      add(type);
    }
  }

  private infer(
    { op, operands, attrs }: OpNode<number>,
    types: readonly TensorType[],
    given: readonly Size[],
  ): TensorType {
    const sizes = given.map((size) => this.resolved(size));
    const tensors = operands.map((operand) =>
      typeof operand === 'number'
        ? { ...types[operand], shape: types[operand].shape.map((size) => this.resolved(size)) }
        : operand.scalar,
    );
    const scalar: TensorType = { dtype: 'float64', shape: [] };
    const inputs = tensors.map((each) => (typeof each === 'number' ? scalar : each));
    const call = isSizeRule(op)
      ? op.resolve(tensors, inputs, attrs, sizes, op.name)
      : { op, operands: tensors, attrs, sizes };
    const dtype = scalarDType(call.op, call.operands.find((each) => typeof each !== 'number')?.dtype);
    const callInputs = call.operands.map((each) => (typeof each === 'number' ? { dtype, shape: [] } : each));
    return call.op.infer(callInputs, call.attrs, call.sizes);
  }

  /** An imported model has said what it computed its numbers from. */
  private takeOffer(slot: number, offers: readonly SizeTerm[], types: readonly TensorType[]): void {
    const sizes = new Map<SizeTerm, Size | undefined>();
    const sizeOf = (term: SizeTerm, depth: number): Size | undefined => {
      if (typeof term === 'number') return Number.isFinite(term) ? term : undefined;
      if ('dim' in term) return this.resolved(types[term.value].shape[term.dim]);
      if (sizes.has(term) || depth > maxTermDepth) return sizes.get(term);
      const [operator, left, right] = [term[0], sizeOf(term[1], depth + 1), sizeOf(term[2], depth + 1)];
      let size: Size | undefined;
      if (left !== undefined && right !== undefined)
        size =
          operator === 'add'
            ? plus(left, right)
            : operator === 'mul'
              ? times(left, right)
              : derive(operator, left, right);
      return sizes.set(term, String(size).length > maxKeyLength ? undefined : size).get(term);
    };
    for (const offer of offers) {
      const size = sizeOf(offer, 0);
      if (size !== undefined && this.unknownsIn(size).length === 0 && this.accept(slot, size)) return;
    }
  }

  private resolved(size: Size): Size {
    if (!slotsIn(size).some((slot) => this.solved.has(slot))) return size;
    return substituteLeaves(size, (atom) => this.solved.get((atom as SlotAtom).slot) ?? fromAtom(atom));
  }

  private unknownsIn(size: Size): number[] {
    return leavesOf(size).flatMap((atom) =>
      (atom as SlotAtom).slot < this.symbolCount ? [] : (atom as SlotAtom).slot,
    );
  }

  private shortened(size: Size, value: number, dim: number): Size {
    if (typeof size === 'number') return size;
    // A slot that nothing solves.
    if (size.key.length > maxKeyLength) return this.equations.sizeAt(this.hints.push(hintOf(size)) - 1);
    if (this.unknownsIn(size).length > 0) return size;
    const values = this.samples.map(({ trace }) => trace.types[value].shape[dim]);
    return getOrAdd(this.knownSizes, values.join(), () => size);
  }

  /** A bound that is unknown is taken not to be clipped, unless it is in this sample. */
  private unclipped(size: Size): Size {
    return substitute(size, (atom: Atom) => {
      if (!(atom instanceof Derived) || atom.operator === 'floorDiv' || this.unknownsIn(fromAtom(atom)).length === 0)
        return fromAtom(atom);
      const value = hintOf(fromAtom(atom));
      const sides = [atom.left, atom.right].filter((side) => hintOf(side) === value);
      return this.unclipped(sides.find((side) => this.unknownsIn(side).length > 0) ?? sides[0]);
    });
  }

  private solvePending(): boolean {
    const { equations, solved } = this;
    const before = solved.size;
    for (const zero of equations.zeros.splice(0)) {
      // One unknown may lead to the next.
      while (this.solve(this.unclipped(this.resolved(zero))));
    }
    return solved.size > before;
  }

  private solve(zero: Size): boolean {
    const unknownsOf = ({ factors }: Term): number[] => this.unknownsIn(product(factors.map(fromAtom)));
    const slots = [...new Set(this.unknownsIn(zero))];
    if (slots.length === 0) return false;
    const open = termsOf(zero).filter((term) => unknownsOf(term).length > 0);
    const known = times(fromTerms(termsOf(zero).filter((term) => !open.includes(term))), -1);
    const { quotient: factor, rest } = splitMultiple(fromTerms(open), this.equations.sizeAt(slots[0]));
    if (slots.length === 1 && rest === 0 && this.unknownsIn(factor).length === 0) {
      const sign = Math.sign(hintOf(factor));
      return sign !== 0 && this.accept(slots[0], quotientOf(times(known, sign), times(factor, sign)));
    }
    // A reshape that undoes a flatten: `rows * columns` is a product of known sizes, and each factor is one of them.
    if (known === 0 || !open.every((term) => unknownsOf(term).length > 1)) return false;
    const factors = [...this.knownSizes.values()].filter((size) => splitMultiple(known, size).rest === 0);
    return slots.some((slot) => factors.some((size) => this.accept(slot, size)));
  }

  /** Two sizes may be equal by chance in one sample, and then an equation says too much. */
  private accept(slot: number, size: Size): boolean {
    const unknown = this.unknowns.at(slot - this.symbolCount);
    if (unknown === undefined) return false;
    const holds = this.samples.every(({ sizes, trace }, at) =>
      isSameNumber(evaluate(size, sizes) + 0, unknown.values[at], trace.nodes[unknown.node]),
    );
    if (holds) this.solved.set(slot, size);
    return holds;
  }
}

/** In order. The traces differ in nothing else. */
export function varyingNumbers(traces: readonly Trace[]): Unknown[] {
  return traces[0].nodes.flatMap((node, at): Unknown[] => {
    if (node.kind !== 'op') return [];
    const all = traces.map(({ nodes }) => numbersOf(nodes[at] as OpNode<number>));
    return all[0].flatMap((first, index) =>
      all.every((numbers) => Object.is(numbers[index], first))
        ? []
        : { node: at, index, values: all.map((numbers) => numbers[index]) },
    );
  });
}

/** The numbers that vary between the samples, each with its solution if it has one. */
export function solve(parameters: readonly Parameter[], samples: readonly Sample[]): Unknown[] {
  const unknowns = varyingNumbers(samples.map(({ trace }) => trace));
  for (let sample = 0; sample < samples.length && unknowns.some(({ solution }) => solution === undefined); sample++) {
    // Shape rules take no symbolic size to be 0.
    if (!samples[sample].trace.types.some(({ shape }) => shape.includes(0)) || sample === 0)
      new Walk(samples, sample, unknowns).run(parameters);
  }
  return unknowns;
}
