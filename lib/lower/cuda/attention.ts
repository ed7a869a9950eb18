// The launches of attention. Queries come in tiles, unless they are few or their heads too wide.
import { ceilDiv, exceeds, floorDiv } from '../../ir/derived.js';
import { permuteLayout } from '../../ir/layout.js';
import type { NodeWith } from '../../ir/node.js';
import { minus, plus, product, times } from '../../ir/size.js';
import type { Size } from '../../ir/size.js';
import { assumeLess, hintOf } from '../../ir/symbols.js';
import { tiledAttention } from '../../ops/attention.js';
import type { AttentionAttrs } from '../../ops/attention.js';
import { packedAttention } from '../../ops/packed-attention.js';
import type { Choice } from '../../program/abi.js';
import { expandPlace, placeIn } from '../../program/place.js';
import type { Place } from '../../program/place.js';
import { attentionArguments, attentionEffort, attentionPlace } from '../attention.js';
import { KernelArguments } from './arguments.js';
import { cudaRule } from './planner.js';
import type { CudaRule } from './planner.js';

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
const widestHead = 2048;

/** The power of two that holds the features. It is guarded. */
function widthFor(features: readonly Size[]): number {
  const width = 2 ** Math.ceil(Math.log2(Math.max(32, ...features.map(hintOf))));
  if (width > widestHead) throw new RangeError(`attention: on a GPU, a head has at most ${widestHead} features`);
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

function headsOf(place: Place, args: KernelArguments): string {
  return `{${args.pointer(place)}, ${args.list(...place.strides)}}`;
}

/** The fields of `Attention` in native/cuda/device/attention.h, up to `lead`. */
function problemFields(places: readonly Place[], lead: Size, args: KernelArguments): string {
  const [query, key, value] = places.map(({ shape }) => shape);
  const sizes = args.list(query[1], key[1], value[1], query[2], key[2], query[3], value[3], lead);
  return [...places.map((place) => headsOf(place, args)), sizes].join(', ');
}

function maskingOf({ inputs, attrs: { written } }: NodeWith<AttentionAttrs>): Choice<'Masking'> {
  const mask = inputs.at(4);
  if (mask === undefined) return 'none';
  if (mask.dtype !== 'bool') return 'add';
  return written === undefined || written === 'add' ? 'hideWhereFalse' : written;
}

const whole = cudaRule(tiledAttention, (planner, node, output) => {
  const { query, key, value, mask, lead, scale, fill } = attentionArguments(
    node,
    (input) => planner.placeOf(input),
    output,
  );
  const [batch, heads, queries, valueFeatures] = node.shape;
  const factors = [query, key, value].map((place) => expandPlace(place, place.shape.with(0, batch)));
  const width = widthFor([factors[0].shape[3], valueFeatures]);
  const { causal, written } = node.attrs;
  const scalars = written ? [scale, fill] : [scale];
  const type = `Attention<Masking::${maskingOf(node)}, ${causal !== 'none'}, ${written !== undefined}>`;

  const launch = ({ header, threads, ...method }: Method, serves: Size): void => {
    if (serves === 0) return;
    const args = new KernelArguments(!planner.general);
    const fields = [
      problemFields([...factors, output], lead, args),
      `float(c0), ${written ? 'float(c1)' : 0}`,
      mask ? headsOf(mask, args) : '{}',
    ];
    const blocks = product([serves, batch, heads, ceilDiv(queries, method.queries)]);
    const body = `attend<${method.type}>(${type}{${fields.join(', ')}});`;
    const grid = { threads, blocks };
    planner.call({ header, body, operands: args.operands, sizes: args.sizes, scalars, grid, ...attentionEffort(node) });
  };
  // Where the number of queries changes, as a decoder's does, both are there and one gets no blocks.
  const tiled = width <= widestTile ? exceeds(queries, fewQueries) : 0;
  launch(tiles(width), tiled);
  launch(singly(width), minus(1, tiled));
});

/** From [tokens, heads, features]. */
function asHeads(place: Place): Place {
  const { shape, strides, offset } = permuteLayout(place, [1, 0, 2]);
  return placeIn(place.allocation, { shape: [1, ...shape], strides: [0, ...strides], offset });
}

const packed = cudaRule(packedAttention, (planner, { inputs, shape }, output) => {
  const [query, key, value, ends] = inputs.map((input) => planner.placeOf(input));
  const [[tokens, heads, features], [sequences]] = [shape, ends.shape];
  const width = widthFor([features]);
  const { header, type, threads, queries } = width <= widestTile ? tiles(width) : singly(width);
  const args = new KernelArguments(!planner.general);
  const problem = `Attention<Masking::none, false, false>{${problemFields([query, key, value, output].map(asHeads), 0, args)}}`;
  const body = `attendPacked<${type}>(${problem}, ${args.pointer(planner.dense(ends, ends.shape))}, ${args.list(sequences)});`;
  const blocks = times(heads, plus(floorDiv(tokens, queries), sequences));
  planner.call({
    header,
    body,
    operands: args.operands,
    sizes: args.sizes,
    grid: { threads, blocks },
    work: product(shape),
  });
});

export const attentionRules: readonly CudaRule[] = [{ ...whole, place: attentionPlace }, packed];
