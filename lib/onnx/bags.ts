// ONNX has no embedding bag, so PyTorch exports one as a loop over the bags, which would break the graph at each.
// These are the loops of its two exporters. Each becomes one call of `embeddingBag`, with PyTorch's meaning.
import { getKnown, sameItems } from '../support/collections.js';
import { arange, embeddingBag } from '../tensor/index.js';
import type { DType, EmbeddingBagOptions, Tensor } from '../tensor/index.js';
import { castTo } from '../tensor/promotion.js';
import type { Graph, GraphNode, Variable } from './graph.js';
import type { ModelContext } from './node-info.js';
import { number, operator, optional, storedTensor, tensor } from './operators/operator.js';
import type { Operator } from './operators/operator.js';
import {
  anything,
  branch,
  constant,
  constantWhere,
  counting,
  either,
  infoOf,
  named,
  numbersOf,
  op,
  opOnAxis,
  stacking,
} from './patterns.js';
import type { Match, Pattern } from './patterns.js';

/** `bounds` has each bag's start, and then the last one's end. */
const [indices, weight, samples, bounds, count, bag] = ['indices', 'weight', 'samples', 'bounds', 'count', 'bag'].map(
  (name) => named(name),
);

const [zero, one] = [constant(0), constant(1)];
const anyConstant = constantWhere(() => true);

function boundNumbers(name: string, match: Match): number[] | undefined {
  return numbersOf(match.bound.get(name), match);
}

function filledWith(value: number): Pattern {
  const filled = constantWhere((numbers) => numbers.every((each) => each === value));
  const expanded = op('Expand', [filled, anything]);
  return either(filled, expanded, op('CastLike', [expanded, anything]), op('Cast', [expanded]));
}

function sliced(vector: Pattern, start: Pattern, end: Pattern): Pattern {
  const inputs = [vector, start, end];
  return either(op('Slice', inputs), op('Slice', [...inputs, zero]), op('Slice', [...inputs, zero, one]));
}

function firstSizeOf(vector: Pattern): Pattern {
  return op('Gather', [op('Shape', [vector]), zero]);
}

/** As a vector of one number. */
function lengthOf(vector: Pattern): Pattern {
  return either(
    op('Shape', [vector]),
    op('Shape', [vector], { end: 1 }),
    op('Reshape', [op('Size', [vector]), constant(-1)]),
    opOnAxis('Unsqueeze', firstSizeOf(vector), 0),
  );
}

const reductions = { sum: 'ReduceSum', mean: 'ReduceMean', max: 'ReduceMax' } as const;

const modes = ['sum', 'mean', 'max'] as const;

/** The match has the mode's name bound. */
function pooled(rows: Pattern, keepdims = 1): Pattern {
  return either(...modes.map((mode) => named(mode, opOnAxis(reductions[mode], rows, 0, { keepdims }))));
}

function tailOf(start: Pattern): Pattern {
  return sliced(
    bounds,
    start,
    constantWhere(([end]) => end >= 2 ** 31 - 1),
  );
}

function scriptedLoop(): Pattern {
  const constantTail = constantWhere((ends, match) =>
    sameItems(ends, boundNumbers('bounds', match)?.slice(1) ?? [NaN]),
  );
  const start = opOnAxis('Unsqueeze', op('Gather', [either(tailOf(zero), bounds), bag]), 0);
  const end = opOnAxis('Unsqueeze', op('Gather', [either(tailOf(one), constantTail), bag]), 0);
  const rows = op('Gather', [weight, sliced(indices, start, end)]);
  const scaled = op('Mul', [rows, opOnAxis('Unsqueeze', sliced(samples, start, end), 1)]);
  return stacking('bag', count, pooled(either(rows, scaled), 0));
}

/** Every index's row is looked up, and scaled, before the loop. */
function allRows(): Pattern {
  const rows = op('Gather', [weight, indices]);
  const scaled = either(
    op('Mul', [rows, either(filledWith(1), opOnAxis('Unsqueeze', filledWith(1), 1))]),
    op('Mul', [rows, opOnAxis('Unsqueeze', samples, 1)]),
    rows,
  );
  return either(scaled, named('cast', op('Cast', [scaled])));
}

/** The last bag is spelled out on its own for a mean and for a maximum. */
function slicedBag(): Pattern {
  const position = op('Reshape', [bag, constant(-1)]);
  const [second, third] = [one, constant(2)].map((step) => op('Add', [position, step]));
  const [start, end] = [sliced(bounds, position, second), sliced(bounds, second, third)];
  const rows = sliced(allRows(), start, end);
  const lastPosition = constantWhere(([last], match) => boundNumbers('count', match)?.[0] === last + 1);
  const isLast = op('Equal', [bag, either(op('Sub', [count, one]), lastPosition)]);
  const length = either(lengthOf(anything), anyConstant);
  const [sum, size] = [opOnAxis('ReduceSum', rows, 0), op('Sub', [length, start])];
  const divisor = either(op('Cast', [size]), op('CastLike', [size, anything]));
  const lastMean = branch(op('Greater', [size, zero]), op('Div', [sum, divisor]), sum);
  const lastRows = branch(isLast, sliced(allRows(), start, length), rows);
  const row = either(
    pooled(either(rows, lastRows)),
    named('mean', branch(isLast, lastMean, opOnAxis('ReduceMean', rows, 0))),
  );
  return branch(op('Equal', [start, end]), filledWith(0), row);
}

/** With a padding index, an inner loop collects the positions of the other indices. */
function filteredBag(): Pattern {
  const [position, kept] = [named('position'), named('kept')];
  const index = op('Gather', [indices, position]);
  const fromStart = branch(op('Less', [index, zero]), op('Add', [index, anything]), index);
  const isKept = op('Not', [op('Equal', [either(index, fromStart), named('padding', anyConstant)])]);
  const positions = counting({
    counter: 'position',
    from: op('Gather', [bounds, bag]),
    below: op('Gather', [bounds, op('Add', [bag, one])]),
    state: 'kept',
    first: either(constant(), op('Shape', [anything], { end: 0 })),
    next: branch(isKept, op('Concat', [kept, op('Reshape', [position, constant(-1)])]), kept),
  });
  return branch(
    op('Equal', [op('Size', [positions]), zero]),
    filledWith(0),
    pooled(op('Gather', [allRows(), positions])),
  );
}

function sequenceLoop(): Pattern {
  const next = op('SequenceInsert', [named('results'), either(slicedBag(), filteredBag())]);
  const loop = counting({
    counter: 'bag',
    from: zero,
    below: count,
    state: 'results',
    first: op('SequenceEmpty', []),
    next,
  });
  return op('ConcatFromSequence', [loop]);
}

const bagLoop = either(scriptedLoop(), sequenceLoop());

/** The bounds are the offsets and then the number of indices, and there is a bag for each offset. */
const closedOffsets = op('Concat', [named('offsets'), lengthOf(indices)]);
const countOfOffsets = either(op('Size', [named('offsets')]), firstSizeOf(tailOf(one)));

/** How a matrix of indices is exported. */
const evenOffsets = op('Range', [zero, named('limit'), named('step')]);

type Pool = (
  weight: Tensor,
  indices: Tensor,
  samples?: Tensor,
  offsets?: Tensor,
  includeLastOffset?: boolean,
) => Tensor;

const common = [storedTensor, tensor, optional(tensor)] as const;

function betweenBounds(pool: Pool): Operator {
  return operator(
    [...common, tensor, number],
    () => (table, ids, scales, edges, bags) => pool(table, ids, scales, edges.narrow(0, 0, bags + 1), true),
  );
}

function atOffsets(pool: Pool): Operator {
  return operator([...common, tensor], () => pool);
}

function evenly(pool: Pool): Operator {
  return operator(
    [...common, number, number],
    ({ device }) =>
      (table, ids, scales, limit, step) =>
        limit === ids.size(0) && step > 0 && limit % step === 0
          ? pool(table, ids.reshape([-1, step]), scales?.reshape([-1, step]))
          : pool(table, ids, scales, arange(0, limit, step, { device })),
  );
}

/** The simplest form leaves the least to compute. The names are those of its further inputs. */
function formOf(match: Match): [(pool: Pool) => Operator, ...string[]] {
  const holds = (name: string, pattern: Pattern): boolean => pattern(getKnown(match.bound, name), match);
  if (!holds('bounds', closedOffsets) || !holds('count', countOfOffsets)) return [betweenBounds, 'bounds', 'count'];
  return holds('offsets', evenOffsets) ? [evenly, 'limit', 'step'] : [atOffsets, 'offsets'];
}

function poolOf(options: EmbeddingBagOptions, dtype: DType | undefined): Pool {
  return (table, ids, samples, offsets, includeLastOffset) => {
    const perSampleWeights = samples && castTo(samples, table.dtype);
    const pooled = embeddingBag(ids, table, offsets, { ...options, perSampleWeights, includeLastOffset });
    return castTo(pooled, dtype ?? table.dtype);
  };
}

/** `outer`: the variables that do not change from bag to bag. */
function asBag(node: GraphNode, context: ModelContext, outer: ReadonlySet<Variable>): GraphNode | undefined {
  const match: Match = { context, bound: new Map() };
  if (node.op === 'Identity' || node.outputs.length !== 1 || !bagLoop(node.outputs[0], match)) return undefined;
  const mode = modes.find((each) => match.bound.has(each));
  if (match.bound.has('samples') && mode !== 'sum') return undefined;
  const cast = match.bound.get('cast')?.producer;
  const pool = poolOf(
    { mode, paddingIdx: boundNumbers('padding', match)?.[0] },
    cast && infoOf(cast, match).dtype('to'),
  );
  const [form, ...names] = formOf(match);
  const inputs = ['weight', 'indices', 'samples', ...names].map((name) => match.bound.get(name));
  if (!inputs.every((input) => input === undefined || input.constant !== undefined || outer.has(input)))
    return undefined;
  return { ...node, op: 'EmbeddingBag', operator: form(pool), inputs, attributes: new Map(), subgraphs: new Map() };
}

export function recogniseBags(graph: Graph, context: ModelContext): void {
  if (!graph.nodes.some((node) => node.op === 'Loop')) return;
  const outer = new Set([...graph.inputs, ...graph.nodes.flatMap(({ outputs }) => outputs)]);
  graph.nodes = graph.nodes.map((node) => asBag(node, context, outer) ?? node);
}
