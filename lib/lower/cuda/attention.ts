// The launches of attention. Queries come in tiles, unless they are few or their heads too wide.
import { dtypeName } from '../../codegen/cpp-names.js';
import { CudaParameters } from '../../codegen/cuda-parameters.js';
import { printScoreLambda } from '../../codegen/cuda-scores.js';
import { ceilDiv, exceeds, floorDiv } from '../../ir/derived.js';
import { minus, plus, product, times } from '../../ir/size.js';
import type { Size } from '../../ir/size.js';
import { assumeLess, hintOf } from '../../ir/symbols.js';
import { tiledAttention } from '../../ops/tiled-attention.js';
import type { Choice } from '../../program/abi.js';
import type { Place } from '../../program/place.js';
import { attentionPlace, keyCount, planAttention } from '../attention.js';
import type { AttentionArguments, PlannedAttention } from '../attention.js';
import { KernelArguments } from './arguments.js';
import { cudaRule } from './planner.js';
import type { CudaPlanner, CudaRule } from './planner.js';

/** A class of native/cuda/device, with its block's threads and queries. */
interface Method {
  readonly header: string;
  readonly type: string;
  readonly threads: number;
  readonly queries: number;
}

/** With more, a tile is faster, though most of its rows are idle. */
const fewQueries = 4;

/** The most that a block's registers and shared memory hold. */
const widestTile = 128;

/** The power of two that holds the features. It is guarded. */
function widthFor(features: readonly Size[]): number {
  const width = 2 ** Math.ceil(Math.log2(Math.max(32, ...features.map(hintOf))));
  for (const size of features) assumeLess(size, width + 1);
  return width;
}

function tiles(width: number): Method {
  const each = width === widestTile ? 2 : 4;
  return {
    header: 'tiled_attention.h',
    type: `AttentionTile<${width}, ${each}, ${each}>`,
    threads: 128,
    queries: 16 * each,
  };
}

function singly(width: number): Method {
  const [warps, keys] = width <= widestTile ? [16, 4] : [4, 1];
  return {
    header: 'single_query.h',
    type: `SingleQuery<${width / 32}, ${warps}, ${keys}>`,
    threads: 32 * warps,
    queries: 1,
  };
}

function maskingOf({ mask, written }: AttentionArguments): Choice<'Masking'> {
  if (mask === undefined) return 'none';
  if (mask.allocation.dtype !== 'bool') return 'add';
  return written === 'no' || written === 'add' ? 'hideWhereFalse' : written;
}

/** The fields of `Attention` in native/cuda/device/attention.h, up to its functions. `scalars` names the first two. */
function problemFields(given: AttentionArguments, scalars: string, args: KernelArguments): string {
  const { query, key, value, output, mask, bias, blockTable } = given;
  const headsOf = (place: Place | undefined): string =>
    place ? `{${args.pointer(place)}, ${args.list(...place.strides)}}` : '{}';
  const [q, k, v] = [query.shape, key.shape, value.shape];
  return [
    scalars,
    ...[query, key, value, output, mask, bias].map(headsOf),
    args.list(q[1], k[1], v[1], q[2], k[2], q[3], v[3], given.before, given.after),
    given.lowerRight,
    blockTable ? `{faults, ${listOf(blockTable, args)}, ${args.list(k[0], k[2], blockTable.shape[1])}}` : '{}',
  ].join(', ');
}

function listOf(place: Place, args: KernelArguments): string {
  const [stride, columnStride = 0] = place.strides;
  return `{${args.pointer(place)}, ${place.allocation.dtype === 'int64'}, ${args.list(stride, columnStride)}}`;
}

/** `call` spells the function that takes `problem`. */
function launch(
  planner: CudaPlanner,
  { args: given, functions, effort }: PlannedAttention,
  { header, threads }: Method,
  blocks: Size,
  call: (args: KernelArguments) => string,
): void {
  if (blocks === 0) return;
  const parameters = new CudaParameters(planner.general);
  parameters.scalars.push(given.scale, given.fill);
  const names = ['maskMod', 'scoreMod'] as const;
  const lambdas = names.flatMap((name) => {
    const values = functions[name];
    return values ? printScoreLambda(name, values, parameters) : `const NoFunction ${name} = {};`;
  });
  const args = new KernelArguments(!planner.general);
  args.operands.push(...parameters.places);
  args.sizes.push(...parameters.sizes);
  const traits = [
    ...[given.key, given.value].map(({ allocation }) => dtypeName(allocation.dtype)),
    `Masking::${maskingOf(given)}`,
    given.written !== 'no',
    ...names.map((name) => `decltype(${name})`),
  ];
  const problem = `Attention<${traits.join(', ')}> problem = {${problemFields(given, 'float(c0), float(c1)', args)}, ${names.join(', ')}};`;
  const body = [...lambdas, problem, call(args)].join('\n');
  const { operands, sizes } = args;
  planner.call({ header, body, operands, sizes, scalars: parameters.scalars, grid: { threads, blocks }, ...effort });
}

function planDense(planner: CudaPlanner, planned: PlannedAttention, width: number): void {
  const [batch, heads, queries] = planned.args.query.shape;
  const add = (method: Method, serves: Size): void => {
    const blocks = product([serves, batch, heads, ceilDiv(queries, method.queries)]);
    launch(planner, planned, method, blocks, () => `attend<${method.type}>(problem);`);
  };
  // Where the number of queries changes, as a decoder's does, both are there and one gets no blocks.
  const tiled = width <= widestTile ? exceeds(queries, fewQueries) : 0;
  add(tiles(width), tiled);
  add(singly(width), minus(1, tiled));
}

function planRagged(planner: CudaPlanner, planned: PlannedAttention, width: number, queryEnds: Place): void {
  const { query, keyEnds, keyLengths, lowerRight } = planned.args;
  const [[, heads, tokens], [count]] = [query.shape, queryEnds.shape];
  const add = (method: Method, driver: string, perHead: Size): void =>
    launch(planner, planned, method, times(heads, perHead), (args) => {
      const lists = [queryEnds, keyEnds ?? keyLengths].map((list) => listOf(list as Place, args));
      return `${driver}(problem, {faults, ${lists.join(', ')}, ${args.list(count)}});`;
    });
  const method = width <= widestTile ? tiles(width) : singly(width);
  // A decoder's batch has single tokens beside parts of prompts, and each kind gets the kernel that suits it.
  const few = lowerRight && method.queries > 1 ? fewQueries : 0;
  add(method, `attendRagged<${method.type}, ${few}>`, plus(floorDiv(tokens, method.queries), plus(count, 1)));
  add(singly(width), `attendFew<${singly(width).type}, ${few}>`, times(count, few));
}

const rule = cudaRule(tiledAttention, (planner, node, output) => {
  const planned = planAttention(planner, node, output);
  const { query, value, queryEnds } = planned.args;
  const width = widthFor([query.shape[3], value.shape[3]]);
  if (queryEnds) planRagged(planner, planned, width, queryEnds);
  else planDense(planner, planned, width);
});

export const attentionRules: readonly CudaRule[] = [{ ...rule, place: attentionPlace, termsOf: keyCount }];
