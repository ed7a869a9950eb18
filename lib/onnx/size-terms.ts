// While a model is being exported, each element that the host computes from shapes is followed as a term of them.
import { range } from '../support/collections.js';
import { Tensor } from '../tensor/index.js';
import { activeRecorder } from '../tensor/recorder.js';
import type { SizeListener, SizeTerm } from '../tensor/size-terms.js';
import type { Results } from './operators/operator.js';
import { Known } from './values.js';
import type { Value } from './values.js';

type Inputs = readonly (Value | undefined)[];

export function sizeListener(): SizeListener | undefined {
  return activeRecorder()?.sizeListener;
}

const negated = (term: SizeTerm): SizeTerm => ['mul', term, -1];

const minus = (left: SizeTerm, right: SizeTerm): SizeTerm => ['add', left, negated(right)];

const folding =
  (operator: 'add' | 'mul' | 'min' | 'max') =>
  (terms: readonly SizeTerm[]): SizeTerm =>
    terms.reduce((left, right) => [operator, left, right]);

/** From the terms of an element's operands, and their values. The export drops one that does not give the real number. */
const elementwise: Readonly<Record<string, ((terms: SizeTerm[], values: number[]) => SizeTerm) | undefined>> = {
  Abs: ([term]) => ['max', term, negated(term)],
  Add: folding('add'),
  Cast: ([term], [value]) => (Number.isInteger(value) ? term : ['floorDiv', term, 1]),
  Ceil: ([term]) =>
    typeof term === 'object' && 'length' in term && term[0] === 'floorDiv'
      ? negated(['floorDiv', negated(term[1]), term[2]])
      : negated(['floorDiv', negated(term), 1]),
  Div: ([left, right]) => ['floorDiv', left, right],
  Floor: ([term]) => ['floorDiv', term, 1],
  Max: folding('max'),
  Min: folding('min'),
  Mod: ([left, right]) => minus(left, ['mul', ['floorDiv', left, right], right]),
  Mul: folding('mul'),
  Neg: ([term]) => negated(term),
  Sub: ([left, right]) => minus(left, right),
  Where: ([, ifTrue, ifFalse], [condition]) => (condition === 0 ? ifFalse : ifTrue),
};

const reductions: Readonly<Record<string, ((terms: readonly SizeTerm[]) => SizeTerm) | undefined>> = {
  ReduceMax: folding('max'),
  ReduceMin: folding('min'),
  ReduceProd: folding('mul'),
  ReduceSum: folding('add'),
};

/** They move the elements of their first input. `Concat` moves those of all. */
const moving = [
  'Concat',
  'Expand',
  'Flatten',
  'Gather',
  'Reshape',
  'Slice',
  'Split',
  'Squeeze',
  'Tile',
  'Transpose',
  'Unsqueeze',
];

function termsOf(known: Known): readonly SizeTerm[] {
  return known.terms ?? known.elements.map(Number);
}

function dimensionsOf(listener: SizeListener, tensor: Tensor): SizeTerm[] {
  return range(tensor.type.shape.length).map((dim) => listener.sizeOf(tensor, dim));
}

/** The operator runs once more, on the positions of the elements. */
function followMoves(
  op: string,
  inputs: Inputs,
  results: readonly Known[],
  compute: (inputs: Inputs) => Results,
): void {
  const all: SizeTerm[] = [];
  const numbered = inputs.map((input) =>
    input instanceof Known && (input === inputs[0] || op === 'Concat')
      ? input.with(
          termsOf(input).map((term) => all.push(term) - 1),
          input.type.shape,
        )
      : input,
  );
  const moved = [compute(numbered)].flat() as Known[];
  results.forEach((result, at) => (result.terms = moved[at].elements.map((position) => all[Number(position)])));
}

function follow(op: string, inputs: readonly Known[], [result]: readonly Known[]): void {
  const [combine, reduce] = [elementwise[op], reductions[op]];
  if (reduce !== undefined) result.terms = [reduce(termsOf(inputs[0]))];
  if (combine === undefined) return;
  const at = <T>(items: readonly T[], element: number): T => items[items.length === 1 ? 0 : element];
  result.terms = result.elements.map((_, element) =>
    combine(
      inputs.map((input) => at(termsOf(input), element)),
      inputs.map((input) => Number(at(input.elements, element))),
    ),
  );
}

/** Runs a node. Its ops are offered its inputs' sizes and known elements, and what stays on the host gets its terms. */
export function withSizeTerms(
  listener: SizeListener,
  { op, label }: { readonly op: string; readonly label: string },
  inputs: Inputs,
  compute: (inputs: Inputs) => Results,
): Results {
  const offered = inputs.flatMap((input) =>
    Tensor.is(input) ? dimensionsOf(listener, input) : input instanceof Known ? (input.terms ?? []) : [],
  );
  listener.enter(label);
  listener.offer([...offered, ...offered.map(negated)]);
  const computed = compute(inputs);
  listener.enter(undefined);

  const [first] = inputs;
  const results = [computed].flat().filter((result) => result instanceof Known && !inputs.includes(result)) as Known[];
  if (results.length === 0) return computed;
  if (Tensor.is(first) && op === 'Size') results[0].terms = [folding('mul')([1, ...dimensionsOf(listener, first)])];
  if (!inputs.some((input) => input instanceof Known && input.terms !== undefined)) return computed;
  // One that is also the indices could not be numbered.
  if (moving.includes(op)) {
    if (op === 'Concat' || inputs.lastIndexOf(first) === 0) followMoves(op, inputs, results, compute);
  } else if (inputs.every((input) => input === undefined || input instanceof Known))
    follow(op, inputs as Known[], results);
  return computed;
}

/** Of the dimensions that `Shape` gives. */
export function sizeTermsOf(value: Value, start: number, end: number): SizeTerm[] | undefined {
  const listener = Tensor.is(value) ? sizeListener() : undefined;
  return listener && dimensionsOf(listener, value as Tensor).slice(start, end);
}
