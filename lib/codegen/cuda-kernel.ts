// Prints one fused kernel for a GPU. The arithmetic and the reductions across threads are in native/cuda/device.
import { ceilDiv } from '../ir/derived.js';
import { product } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { vectorAxisOf } from '../loops/loops.js';
import { axes } from '../loops/position.js';
import type { FusedKernel } from '../loops/schedule.js';
import { constants } from '../program/abi.js';
import { fitsNarrowIndex, noVectors, vectorsOf } from './cuda-access.js';
import type { Vectors } from './cuda-access.js';
import { isInParts, LoopPrinter, totalsFor } from './cuda-loops.js';
import type { LoopPlan } from './cuda-loops.js';
import { CudaParameters } from './cuda-parameters.js';
import { teamsFor } from './cuda-teams.js';
import type { CudaOptions } from './cuda-teams.js';
import { CudaValuePrinter } from './cuda-values.js';
import { Scope } from './scope.js';
import { walksOf } from './walks.js';

export interface PrintedLaunch {
  readonly body: string;
  readonly parameters: CudaParameters;
  readonly threads: number;
  /** A kernel that gets fewer blocks loops. */
  readonly blocks: Size;
}

const { gpuTileSide, gpuTileThreads } = constants;

/** With fewer points, a thread for each is faster than vectors. */
const vectorsFromPoints = 4096;

function opening(kernel: FusedKernel, parameters: CudaParameters): Scope {
  const scope = new Scope();
  const [height, length, width] = Object.entries(kernel.domain).map(([axis, size]) =>
    size === 1 ? '1' : parameters.sizeFor(axis, size),
  );
  scope.lines.push(
    `using Index = ${fitsNarrowIndex(kernel) ? 'u32' : 'u64'};`,
    `const Index height = ${height}, length = ${length}, width = ${width};`,
  );
  return scope;
}

/** Each block takes a square of the middle and inner loops, so that a transposed operand is read along its rows too. */
function printTiled(kernel: FusedKernel, { general }: CudaOptions): PrintedLaunch {
  const parameters = new CudaParameters(general);
  const top = opening(kernel, parameters);
  const tile = new Scope(top, axes.outer);
  const point = new Scope(tile, axes.reduced | axes.inner);
  const printer = new CudaValuePrinter(parameters, 'inner', 1);
  printer.transposeInto(tile);
  tile.lines.push(
    'const Index outer = task / across / down;',
    'const Index firstRow = task / across % down * gpuTileSide, firstColumn = task % across * gpuTileSide;',
  );
  for (const store of kernel.stores) printer.store(store, point);
  tile.lines.push('__syncthreads();', '#pragma unroll');
  tile.addBlock(
    'for (int step = 0; step < gpuTileSide; step += gpuTileThreads / gpuTileSide) {',
    [
      'const Index reduced = firstRow + step + threadIdx.x / gpuTileSide, inner = firstColumn + threadIdx.x % gpuTileSide;',
      'if (reduced >= length || inner >= width) continue;',
      ...point.lines,
    ],
    '}',
  );
  top.lines.push('const Index down = ceilDiv(length, gpuTileSide), across = ceilDiv(width, gpuTileSide);');
  const loop = 'for (Index task = blockIdx.x; task < height * down * across; task += gridDim.x) {';
  top.addBlock(loop, [...tile.lines, '__syncthreads();'], '}');
  const { outer, reduced, inner } = kernel.domain;
  return {
    body: top.lines.join('\n'),
    parameters,
    threads: gpuTileThreads,
    blocks: product([outer, ceilDiv(reduced, gpuTileSide), ceilDiv(inner, gpuTileSide)]),
  };
}

function conditionsOf({ lanes, multiples, inputs }: Vectors, parameters: CudaParameters): string[] {
  const conditions = [
    ...multiples.map((size) => `(${parameters.size(size)}) % ${lanes} == 0`),
    ...inputs.map(({ allocation, position }) => `holdsPacks<${lanes}>(${parameters.address(allocation, position)[0]})`),
  ];
  return [...new Set(conditions)];
}

/** Where only the launch can tell whether vectors fit, the same loops follow with a single lane. */
function printLoops(kernel: FusedKernel, plan: LoopPlan, vectors: Vectors, { general }: CudaOptions): PrintedLaunch {
  const { domain, teams, split } = plan;
  const axis = vectorAxisOf(domain);
  const parameters = new CudaParameters(general);
  const top = opening(kernel, parameters);
  if (split) top.lines.push(`const Index parts = ${parameters.sizeFor('parts', teams.parts)};`);
  const loops = (lanes: number, mayUnroll: boolean): string[] =>
    new LoopPrinter(plan, new CudaValuePrinter(parameters, axis, lanes), mayUnroll).print();
  const fast = loops(vectors.lanes, !general);
  const conditions = conditionsOf(vectors, parameters);
  if (conditions.length > 0) {
    top.addBlock(`if (${conditions.join(' && ')}) {`, [...fast, 'return;'], '}');
    top.lines.push(...loops(1, false));
  } else {
    top.lines.push(...fast);
  }
  const cells = product([domain.outer, domain.inner]);
  const perBlock = (teams.threads / teams.members) * (axis === 'inner' ? vectors.lanes : 1);
  const parts = isInParts(plan) ? teams.parts : 1;
  const blocks = product([ceilDiv(cells, perBlock), parts]);
  return { body: top.lines.join('\n'), parameters, threads: teams.threads, blocks };
}

/** One launch, unless its reductions are too few to fill the GPU. Then each walk is a launch, with more blocks. */
export function printCudaKernel(kernel: FusedKernel, options: CudaOptions): PrintedLaunch[] {
  if (kernel.tiled) return [printTiled(kernel, options)];
  const { domain } = kernel;
  const points = product(Object.values(domain));
  const isSmall = typeof points === 'number' && points < vectorsFromPoints;
  const vectors = isSmall ? noVectors : vectorsOf(kernel);
  const walks = walksOf(kernel);
  const teams = teamsFor(domain, vectors.lanes, domain.reduced !== 1, options);
  if (teams.parts === 1) return [printLoops(kernel, { domain, walks, teams, split: undefined }, vectors, options)];
  const totals = totalsFor(domain, walks, teams.parts);
  return walks.roots.map((_, walk) =>
    printLoops(kernel, { domain, walks, teams, split: { walk, totals } }, vectors, options),
  );
}
