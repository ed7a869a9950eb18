import { dtypeName } from '../../codegen/cpp-names.js';
import { ceilDiv, exceeds, floorDiv, minOf } from '../../ir/derived.js';
import { matrixShape } from '../../ir/shape.js';
import { minus, plus, product, times } from '../../ir/size.js';
import type { Size } from '../../ir/size.js';
import { freshPlace } from '../../program/place.js';
import type { Place } from '../../program/place.js';
import { bytesPerElement } from '../../support/dtype.js';
import { gridFor, maxBlocks } from './planner.js';
import type { CudaPlanner } from './planner.js';

const tile = 2048;
const tileThreads = 512;
const mergeThreads = 256;
const mergedAtOnce = 8;
const maxSortedLength = 2 ** 32;

/** What a row keeps when each of its runs is cut to `wanted` items. A row of one run needs no more passes. */
function itemsToMerge(length: Size, wanted: Size, run: number): Size {
  const runs = floorDiv(length, run);
  const kept = plus(times(runs, minOf(wanted, run)), minOf(wanted, minus(length, times(runs, run))));
  return times(exceeds(length, run), kept);
}

/** Fills `positions` with where the first elements of a stable sort lie along the last dimension. */
export function planSort(planner: CudaPlanner, input: Place, positions: Place, descending: boolean): void {
  const { dtype } = input.allocation;
  const [rows, length] = matrixShape(input.shape);
  const sizes = [rows, length, positions.shape[positions.shape.length - 1]];
  const [, , wanted] = sizes;
  const [key, wordsInItem] = bytesPerElement[dtype] === 8 ? ['u64', 2] : ['u32', 1];
  const workspaceFor = (run: number): Place => {
    const known = typeof length === 'number';
    const items: Size = known ? itemsToMerge(length, typeof wanted === 'number' ? wanted : length, run) : length;
    return freshPlace({ shape: [product([rows, items, wordsInItem])], dtype: 'int64' });
  };

  let sorted = workspaceFor(tile);
  planner.call({
    header: 'sort.h',
    callee: `sortTiles<${dtypeName(dtype)}, ${key}, ${tile}>`,
    operands: [planner.dense(input, [rows, length]), sorted, positions],
    sizes: [...sizes, Number(descending)],
    work: times(product(input.shape), 64),
    grid: {
      threads: tileThreads,
      blocks: minOf(ceilDiv(product([2, rows, length]), tile), maxBlocks),
    },
  });
  // A length that changes gets every pass that it could need. Those that a call does not need have no blocks.
  for (let run = tile; run < (typeof length === 'number' ? length : maxSortedLength); run *= mergedAtOnce) {
    const merged = workspaceFor(run * mergedAtOnce);
    planner.call({
      header: 'sort.h',
      callee: `mergeRuns<${key}, ${mergedAtOnce}>`,
      operands: [sorted, merged, positions],
      sizes: [...sizes, run],
      grid: gridFor(times(rows, itemsToMerge(length, wanted, run)), mergeThreads),
    });
    sorted = merged;
  }
}
