import { formatType } from '../../ir/shape.js';
import { attention } from '../../ops/attention.js';
import * as flex from '../../ops/flex-attention.js';
import { dtypeOf, parametersOf, resultOf } from '../../ops/score-function.js';
import type { FunctionName } from '../../ops/score-function.js';
import { unbounded } from '../../ops/tiled-attention.js';
import type { Causality } from '../../ops/tiled-attention.js';
import { describeValue } from '../../support/describe.js';
import { apply, checkTensor } from '../apply.js';
import { checkArity, checkBound, checkChoice, checkFlag, checkNumber, checkOptions } from '../arguments.js';
import { shapeOf } from '../dimensions.js';
import { asOneGraph } from '../one-graph.js';
import { castTo } from '../promotion.js';
import { applyOwner, traceRegion } from '../regions.js';
import type { TracedRegion } from '../regions.js';
import { Tensor } from '../tensor.js';

export interface AttentionOptions {
  /** A bool mask is true where a query may look. A float one is added to the scores. */
  attnMask?: Tensor;
  /** `true` lines the first query up with the first key, and `'lowerRight'` the last with the last. */
  isCausal?: boolean | 'lowerRight';
  /** By default, one over the square root of the number of features. */
  scale?: number;
  /** Lets groups of query heads share a head of the keys and values. */
  enableGqa?: boolean;
}

/** Gives the score to use in place of `score`. Each argument has one element: a float32, and then int32 positions. */
export type ScoreMod = (score: Tensor, batch: Tensor, head: Tensor, queryIndex: Tensor, keyIndex: Tensor) => Tensor;

/** Gives a bool that is true where the query may look at the key. Each argument is one int32. */
export type MaskMod = (batch: Tensor, head: Tensor, queryIndex: Tensor, keyIndex: Tensor) => Tensor;

export interface FlexAttentionOptions extends Omit<AttentionOptions, 'attnMask'> {
  /** Pointwise tensor code, which may index other tensors. It is applied only where a query sees a key. */
  scoreMod?: ScoreMod;
  /** The same kind of code. Tiles of scores that it hides are not computed. */
  maskMod?: MaskMod;
  /**
   * A query sees the keys that are less than this far from its own position, or with `[before, after]`, up to that many
   * on each side.
   */
  window?: number | readonly [before: number, after: number];
  /** Where each sequence ends, in a batch that lies end to end as [tokens, heads, features]. */
  queryEnds?: Tensor;
  /** The same for keys and values whose sequences have other lengths than the queries'. */
  keyEnds?: Tensor;
  /** [sequences, blocks]: which blocks hold each sequence's keys and values, [blocks, positions, heads, features]. */
  blockTable?: Tensor;
  /** How many keys each sequence has in its blocks. */
  keyLengths?: Tensor;
}

function causalityOf(op: string, isCausal: AttentionOptions['isCausal'] = false): Causality {
  if (checkChoice(op, 'isCausal', isCausal, [false, true, 'lowerRight']) === false) return 'none';
  return isCausal === true ? 'upperLeft' : 'lowerRight';
}

function scaleOf(op: string, query: Tensor, scale: number | undefined): number {
  return checkNumber(op, 'scale', scale ?? 1 / Math.sqrt(shapeOf(op, query).at(-1) || 1));
}

function groupOf(op: string, heads: number, sharedHeads: number): number {
  if (heads === sharedHeads) return 1;
  if (heads > 0 && heads % sharedHeads === 0) return heads / sharedHeads;
  throw new RangeError(`${op}: ${heads} query heads do not form groups for ${sharedHeads} heads`);
}

/**
 * `softmax(query · keyᵀ * scale + mask) · value`. Operands are [...batch, heads, positions, features]. Beside a float32
 * query, the keys and values may have 16 bits.
 */
export function scaledDotProductAttention(
  query: Tensor,
  key: Tensor,
  value: Tensor,
  options?: AttentionOptions,
): Tensor {
  checkArity('scaledDotProductAttention', arguments, 4);
  const op = 'scaledDotProductAttention';
  const {
    attnMask,
    isCausal,
    scale,
    enableGqa = false,
  } = checkOptions(op, options, ['attnMask', 'isCausal', 'scale', 'enableGqa']);
  const [keyGroup, valueGroup] = [key, value].map((shared) => {
    const [heads = 1, sharedHeads = 1] = [shapeOf(op, query).at(-3), shapeOf(op, shared).at(-3)];
    return checkFlag(op, 'enableGqa', enableGqa) && sharedHeads !== 1 ? groupOf(op, heads, sharedHeads) : 1;
  });
  const attrs = { causal: causalityOf(op, isCausal), keyGroup, valueGroup };
  const operands = [query, key, value, scaleOf(op, query, scale)];
  if (attnMask !== undefined) operands.push(checkTensor(op, attnMask));
  return apply(attention, operands, attrs);
}

const op = 'flexAttention';

const flexOptions = [
  'scoreMod',
  'maskMod',
  'scale',
  'enableGqa',
  'isCausal',
  'window',
  'queryEnds',
  'keyEnds',
  'blockTable',
  'keyLengths',
] as const;

function windowOf(window: FlexAttentionOptions['window'] = Infinity): number[] {
  const checked = (name: string, size: number, least: number): number => {
    if (checkBound(op, name, size) < least)
      throw new RangeError(`${op}: ${name} must be at least ${least}, not ${size}`);
    return Math.min(size - least, unbounded) + 0;
  };
  if (!Array.isArray(window)) return Array<number>(2).fill(checked('window', window as number, 1));
  if (window.length !== 2)
    throw new TypeError(`${op}: window must be a number or [before, after], not ${window.length} items`);
  return Array.from(window as readonly number[], (side) => checked("a window's side", side, 0));
}

function layoutOf(options: FlexAttentionOptions): [flex.FlexAttrs['layout'], Tensor[]] {
  const { queryEnds, keyEnds, blockTable, keyLengths } = options;
  const needs = (name: keyof FlexAttentionOptions, other: keyof FlexAttentionOptions): void => {
    if (options[name] !== undefined && options[other] === undefined)
      throw new TypeError(`${op}: ${name} needs ${other}`);
  };
  needs('keyEnds', 'queryEnds');
  needs('blockTable', 'queryEnds');
  needs('blockTable', 'keyLengths');
  needs('keyLengths', 'blockTable');
  if (queryEnds === undefined) return ['dense', []];
  if (blockTable === undefined) return ['ragged', [queryEnds, keyEnds === undefined ? queryEnds : keyEnds]];
  if (keyEnds !== undefined) throw new TypeError(`${op}: takes keyEnds or blockTable, not both`);
  if (options.isCausal === true)
    throw new TypeError(
      `${op}: the queries are the last positions of a cache, so with blockTable pass isCausal: 'lowerRight'`,
    );
  return ['paged', [queryEnds, keyLengths as Tensor, blockTable]];
}

function trace(name: FunctionName, callback: (...args: Tensor[]) => Tensor, { device }: Tensor): TracedRegion {
  return traceRegion({ op, name, device }, (make) => {
    const result = callback(...parametersOf[name].map((argument) => make.scalar(dtypeOf(argument))));
    const isOne = Tensor.is(result) && result.type.shape.every((size) => size === 1);
    if (!isOne || (result.dtype === 'bool') !== (name === 'maskMod')) {
      const found = Tensor.is(result) ? formatType(result.type) : describeValue(result);
      throw new TypeError(
        `${op}: ${name} must return a tensor of one ${name === 'maskMod' ? 'bool' : 'number'}, not ${found}`,
      );
    }
    return [castTo(result.type.shape.length > 0 ? result.reshape([]) : result, resultOf[name])];
  });
}

/**
 * Attention with your own changes to the scores, over batches that are padded, ragged or in a paged cache. The scores
 * are never stored. Operands are [batch, heads, positions, features], unless `queryEnds` is given.
 */
export function flexAttention(query: Tensor, key: Tensor, value: Tensor, options?: FlexAttentionOptions): Tensor {
  checkArity(op, arguments, 4);
  const given = checkOptions(op, options, flexOptions);
  const [layout, lists] = layoutOf(given);
  for (const operand of [query, key, value, ...lists]) checkTensor(op, operand);
  const callbacks = (['maskMod', 'scoreMod'] as const).flatMap((name) => {
    const callback = given[name];
    if (callback !== undefined && typeof callback !== 'function')
      throw new TypeError(`${op}: ${name} must be a function, not ${describeValue(callback)}`);
    return callback === undefined ? [] : [{ name, callback }];
  });
  const [heads = 1, sharedHeads = 1] = [query.type.shape.at(1), key.type.shape.at(layout === 'paged' ? 2 : 1)];
  const { enableGqa = false } = given;
  const attrs = {
    layout,
    causal: causalityOf(op, given.isCausal),
    group: checkFlag(op, 'enableGqa', enableGqa) || sharedHeads === 1 ? groupOf(op, heads, sharedHeads) : 1,
    maskMod: given.maskMod !== undefined,
    scoreMod: given.scoreMod !== undefined,
  };
  const [operands, window] = [[query, key, value, scaleOf(op, query, given.scale), ...lists], windowOf(given.window)];
  return asOneGraph(() => {
    const regions = callbacks.map(({ name, callback }) => trace(name, callback, query));
    return [applyOwner(flex.flexAttention, operands, regions, attrs, window)];
  })[0];
}
