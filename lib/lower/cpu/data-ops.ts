// The launches of ops that move or order elements according to the data.
import type { Op } from '../../ir/node.js';
import { matrixShape } from '../../ir/shape.js';
import type { Shape } from '../../ir/shape.js';
import { plus, product, times } from '../../ir/size.js';
import type { Size } from '../../ir/size.js';
import { knownEqual } from '../../ir/symbols.js';
import { runningSum } from '../../ops/cumsum.js';
import { bagGroups, bagModes, embeddingBags } from '../../ops/embedding-bag.js';
import { countNonzero, nonzero } from '../../ops/masks.js';
import { pickCategories, probabilityTotals } from '../../ops/multinomial.js';
import { scatterValues } from '../../ops/scatter.js';
import { sortedPositions } from '../../ops/sorting.js';
import { freshPlace, placeIn } from '../../program/place.js';
import type { Place } from '../../program/place.js';
import { bytesPerElement } from '../../support/dtype.js';
import { faultKinds } from '../../support/fault.js';
import { scalarOf } from '../planner.js';
import { cpuRule } from './planner.js';
import type { CpuRule } from './planner.js';

/** For a kernel that takes the op's operands, each contiguous, and its sizes. */
function direct(op: Op<undefined>, cost: number): CpuRule {
  return cpuRule(op, (planner, { inputs, sizes }, output) => {
    const operands = inputs.map((input) => planner.densePlaceOf(input));
    planner.launch(op.name, operands, output, { sizes, cost });
  });
}

const bags = cpuRule(embeddingBags, (planner, { inputs, attrs, shape }, output) => {
  const groups = bagGroups(inputs, attrs.count);
  const lookups = groups.reduce<Size>((total, [indices]) => plus(total, product(indices.shape)), 0);
  planner.add({
    kernel: 'embeddingBags',
    operands: [...groups.flatMap((group) => group.toSpliced(2, 1).map((input) => planner.placeOf(input))), output],
    sizes: [bagModes.indexOf(attrs.mode), Number(attrs.hasOffsets), Number(attrs.weighted)],
    scalars: groups.map((group) => scalarOf(group[2])),
    work: plus(product(shape), times(lookups, shape[2])),
  });
});

/** The kernel indexes the rows of matrices, so `dim` moves to the last place but one. */
const scatter = cpuRule(scatterValues, (planner, { inputs, attrs: { dim, adds, origin } }, output) => {
  const [input, index, source] = inputs.map((operand) => planner.placeOf(operand));
  const arrange = (sizes: Shape): Shape =>
    dim === sizes.length - 1 ? [...sizes, 1] : sizes.toSpliced(dim, 1).toSpliced(-1, 0, sizes[dim]);
  const matrices = ({ allocation, strides, offset }: Place, shape: Shape): Place =>
    placeIn(allocation, { shape: arrange(shape), strides: arrange(strides), offset });
  planner.launch('cast', [input], output);
  planner.launch(
    'scatter',
    [matrices(index, index.shape), matrices(source, index.shape)],
    matrices(output, index.shape.with(dim, output.shape[dim])),
    { sizes: [Number(adds), faultKinds.indexOf(origin)], cost: 4 },
  );
});

const cumsum = cpuRule(runningSum, (planner, { inputs: [input], attrs: { dim }, shape }, output) => {
  const sections = [product(shape.slice(0, dim)), shape[dim], product(shape.slice(dim + 1))];
  planner.launch('cumsum', [planner.densePlaceOf(input, sections)], planner.dense(output, sections), { cost: 4 });
});

/** Room past 2k items: the kernel needs a block more, and threads that share a row gather their winners there. */
const spareItems = 2048;

const sorting = cpuRule(sortedPositions, (planner, { inputs: [input], attrs, sizes: [count], shape }, output) => {
  const strided = planner.reshaped(planner.placeOf(input), matrixShape(input.shape));
  const rows = knownEqual(strided.strides[1], 1) ? strided : planner.dense(strided, strided.shape);
  const items = knownEqual(count, rows.shape[1]) ? count : plus(times(count, 2), spareItems);
  const workspace = freshPlace({ shape: [times(items, bytesPerElement[input.dtype] === 8 ? 4 : 2)], dtype: 'int64' });
  planner.add({
    kernel: 'sortedPositions',
    operands: [rows, workspace, planner.dense(output, matrixShape(shape))],
    sizes: [Number(attrs.descending)],
    scalars: [],
    work: plus(product(input.shape), times(product(shape), 64)),
  });
});

export const dataRules: readonly CpuRule[] = [
  bags,
  scatter,
  cumsum,
  sorting,
  direct(countNonzero, 1),
  direct(nonzero, 4),
  direct(probabilityTotals, 4),
  cpuRule(pickCategories, (planner, { inputs, shape }, output) => {
    const operands = [...inputs.map((input) => planner.densePlaceOf(input)), output];
    planner.add({ kernel: 'pickCategories', operands, sizes: [], scalars: [], work: times(product(shape), 64) });
  }),
];
