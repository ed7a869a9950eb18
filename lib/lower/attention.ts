// What the CPU's and the GPU's attention kernels share.
import type { ScoreFunctions, ScoreValues } from '../codegen/cpp-scores.js';
import { ceilDiv, maxOf, minOf } from '../ir/derived.js';
import { permuteLayout } from '../ir/layout.js';
import type { Node, NodeWith } from '../ir/node.js';
import { plus, product, times } from '../ir/size.js';
import type { Size } from '../ir/size.js';
import { lowerElement } from '../loops/element.js';
import { parametersOf } from '../ops/score-function.js';
import type { FunctionName } from '../ops/score-function.js';
import { partsOf, unbounded } from '../ops/tiled-attention.js';
import type { AttentionParts, TiledAttrs } from '../ops/tiled-attention.js';
import type { CoreCall } from '../program/arguments.js';
import { expandPlace, freshPlace, placeIn } from '../program/place.js';
import type { Place } from '../program/place.js';
import type { Effort } from '../program/program.js';
import { scalarOf } from './planner.js';
import type { Planner } from './planner.js';

/** Heads are stored inside positions, so that the usual transpose and reshape that follow are free. */
export function attentionPlace({ shape: [batch, heads, queries, features], dtype }: NodeWith<unknown>): Place {
  const stored = freshPlace({ shape: [batch, queries, heads, features], dtype });
  return placeIn(stored.allocation, permuteLayout(stored, [0, 2, 1, 3]));
}

export type AttentionArguments = Omit<Extract<CoreCall, { core: 'attention' }>['args'], 'captured'>;

export interface PlannedAttention {
  readonly args: AttentionArguments;
  readonly functions: ScoreFunctions;
  readonly effort: Effort;
}

/** The lengths of ragged sequences are data. They are taken to be equal, and to fill the rows of a table of blocks. */
function typicalKeys({ key, queryEnds, blockTable }: AttentionParts): Size {
  if (blockTable) return times(blockTable.shape[1], key.shape[2]);
  return queryEnds ? ceilDiv(key.shape[2], maxOf(queryEnds.shape[0], 1)) : key.shape[2];
}

function effortOf(parts: AttentionParts): Effort {
  const { query, value, window } = parts;
  const keys =
    window[0] === unbounded
      ? typicalKeys(parts)
      : minOf(typicalKeys(parts), plus(plus(window[0], parts.causal === 'none' ? window[1] : 0), 1));
  const scores = product(query.shape.with(3, keys));
  return { work: times(scores, 16), multiplyAdds: times(scores, plus(query.shape[3], value.shape[3])) };
}

export function planAttention(planner: Planner, node: NodeWith<TiledAttrs>, output: Place): PlannedAttention {
  const parts = partsOf(node);
  const { key, mask, bias, fill, causal, window } = parts;
  const placeOf = (input: Node | undefined): Place | undefined => input && planner.placeOf(input);
  const overScores = (input: Node | undefined): Place | undefined =>
    input && expandPlace(planner.placeOf(input), node.shape.with(3, key.shape[2]));
  const lower = (name: FunctionName): ScoreValues | undefined => {
    const { region, captured = [] } = parts[name] ?? {};
    const parameters = parametersOf[name].map((each) => ({ name: each, varies: each === 'score' || each === 'key' }));
    return (
      region &&
      lowerElement(
        region.graph,
        parameters,
        captured.map((input) => planner.placeOf(input)),
      )
    );
  };
  const [maskMod, scoreMod] = [lower('maskMod'), lower('scoreMod')];
  const readsHead = [...(maskMod?.parameters.values() ?? [])].includes('head');
  const args: AttentionArguments = {
    query: planner.placeOf(parts.query),
    key: planner.placeOf(key),
    value: planner.placeOf(parts.value),
    mask: overScores(mask),
    bias: overScores(bias),
    queryEnds: placeOf(parts.queryEnds),
    keyEnds: placeOf(parts.keyEnds),
    keyLengths: placeOf(parts.keyLengths),
    blockTable: placeOf(parts.blockTable),
    output,
    lowerRight: causal === 'lowerRight',
    before: window[0],
    after: causal === 'none' ? window[1] : 0,
    written: parts.written ?? 'no',
    maskFunction: maskMod === undefined ? 'none' : readsHead ? 'byHead' : 'forAllHeads',
    scoreFunction: scoreMod !== undefined,
    scale: scalarOf(parts.scale),
    fill: fill ? scalarOf(fill) : 0,
  };
  return { args, functions: { maskMod, scoreMod }, effort: effortOf(parts) };
}

/** A query that has no keys gets zeros. Ragged and paged keys come with positions that the kernel has to check. */
export function keyCount({ inputs: [, key], attrs }: NodeWith<TiledAttrs>): Size {
  return attrs.optional.every((name) => ['mask', 'fill', 'bias'].includes(name)) ? key.shape[2] : 1;
}
