import { dtypeName } from '../../codegen/cpp-names.js';
import { minOf } from '../../ir/derived.js';
import { sliceLayout } from '../../ir/layout.js';
import type { Node } from '../../ir/node.js';
import { product, times } from '../../ir/size.js';
import type { Size } from '../../ir/size.js';
import { bagGroups, embeddingBags } from '../../ops/embedding-bag.js';
import type { BagAttrs, BagOperands } from '../../ops/embedding-bag.js';
import { placeIn } from '../../program/place.js';
import type { Place } from '../../program/place.js';
import { scalarOf } from '../planner.js';
import { cudaRule, gridFor, maxBlocks } from './planner.js';
import type { CudaPlanner } from './planner.js';

/** A table takes up to 11 of a kernel's 512 parameters. */
const tablesInLaunch = 44;

function poolTables(planner: CudaPlanner, tables: readonly BagOperands<Node>[], attrs: BagAttrs, output: Place): void {
  const [, bags, features] = output.shape;
  const operands: Place[] = [];
  const sizes: Size[] = [bags, features];
  const pointer = (place: Place): string => `p${operands.push(place) - 1}`;
  const size = (value: Size): string => `s${sizes.push(value) - 1}`;
  const dense = (node: Node): string => pointer(planner.densePlaceOf(node));
  const indices = (node: Node): string => `{${dense(node)}, ${node.dtype === 'int64'}, ${size(product(node.shape))}}`;

  const cases = tables.map(({ input, weight, offsets, samples, scales }, at) => {
    const table = planner.placeOf(weight);
    const fields = [
      indices(input),
      offsets ? indices(offsets) : '{}',
      pointer(table),
      samples ? dense(samples) : 'nullptr',
      scales ? dense(scales) : 'nullptr',
      ...[table.shape[0], ...table.strides].map(size),
      `c${at}`,
    ];
    return `  case ${at}: table = {${fields.join(', ')}}; break;`;
  });
  const count = tables.length;
  const options = [`BagMode::${attrs.mode}`, attrs.hasOffsets, attrs.weighted].join(', ');
  const body = [
    `BagTable<${dtypeName(tables[0].weight.dtype)}, ${dtypeName(output.allocation.dtype)}> table = {};`,
    `switch (blockIdx.x % ${count}) {`,
    ...cases,
    '}',
    `poolBags<${options}>(faults, table, ${count}, ${pointer(output)}, s0, s1);`,
  ].join('\n');
  const { threads, blocks } = gridFor(times(bags, features));
  planner.call({
    header: 'embedding_bags.h',
    body,
    operands,
    sizes,
    scalars: tables.map(({ padding }) => scalarOf(padding)),
    grid: { threads, blocks: times(minOf(blocks, Math.floor(maxBlocks / count)), count) },
  });
}

export const bagsRule = cudaRule(embeddingBags, (planner, { inputs, attrs }, output) => {
  const tables = bagGroups(inputs, attrs);
  for (let first = 0; first < tables.length; first += tablesInLaunch) {
    const some = tables.slice(first, first + tablesInLaunch);
    poolTables(planner, some, attrs, placeIn(output.allocation, sliceLayout(output, 0, [first, some.length, 1])));
  }
});
