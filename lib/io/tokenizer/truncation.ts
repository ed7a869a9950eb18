// Truncation that reads only as much of a text as it needs.
import type { EncodeTask, Tokens } from './protocol.js';

/** Yields each task for the tokenizer process, and goes on with its answer. A caller may wait for that, or block. */
export type Reading<Result> = Generator<EncodeTask, Result, Tokens | undefined>;

export type ReadOptions = Pick<EncodeTask, 'fromEnd' | 'withOffsets' | 'withWords' | 'guard'>;

/** The most UTF-16 code units of a text that are tokenized. The library needs some hundred bytes for each. */
export const maxReadLength = 1 << 21;

/** A cut changes the tokens near it, so this many must lie between it and those that are used. */
export const unsettledTokens = 64;

const typicalTokenLength = 6;

/** The first `count` tokens, or the last. */
export function* keptTokens(op: string, text: string, count: number, options: ReadOptions): Reading<Tokens> {
  const needsAll = options.fromEnd === true || options.guard !== undefined;
  for (let length = needsAll ? Infinity : typicalTokenLength * (count + unsettledTokens); ; length *= 4) {
    const isCut = length < text.length;
    if (Math.min(length, text.length) > maxReadLength) {
      throw new RangeError(
        `${op}: a text of ${text.length} UTF-16 code units is too long: its tokens must come from the first ${maxReadLength}`,
      );
    }
    const tokens = yield { kind: 'encode', text: isCut ? text.slice(0, length) : text, count, isCut, ...options };
    if (tokens !== undefined) return tokens;
    if (length < maxReadLength) length = Math.min(length, maxReadLength / 4);
  }
}

function sliceTokens({ ids, offsets, words }: Tokens, start: number, end: number): Tokens {
  return {
    ids: ids.slice(start, end),
    offsets: offsets?.subarray(2 * start, 2 * end),
    words: words?.slice(start, end),
  };
}

function keep(tokens: Tokens, count: number, fromEnd: boolean | undefined): Tokens {
  const start = fromEnd ? tokens.ids.length - count : 0;
  return sliceTokens(tokens, start, start + count);
}

/** Runs of `room` tokens that cover a text, of which each repeats `stride` tokens of the one before. */
export function* windowsOf(tokens: Tokens, room: number, stride: number, fromEnd: boolean): Generator<Tokens> {
  const { length } = tokens.ids;
  for (let start = 0, end = -1; end < length; start += room - stride) {
    end = Math.min(start + room, length);
    yield fromEnd ? sliceTokens(tokens, length - end, length - start) : sliceTokens(tokens, start, end);
  }
}

/** Python's `longest_first`: the shorter keeps up to half of the room, and the longer has the rest. */
export function* keptTokensOfPair(
  op: string,
  texts: readonly string[],
  room: number,
  options: ReadOptions,
): Reading<Tokens[]> {
  for (let count = room; ; count *= 8) {
    const first = yield* keptTokens(op, texts[0], count, options);
    const second = yield* keptTokens(op, texts[1], count, options);
    const lengths = [first.ids.length, second.ids.length];
    if (lengths[0] + lengths[1] <= room) return [first, second];
    // Where both overflow, the odd token goes to the one that is longer in full.
    if (room % 2 === 1 && lengths[0] === count && lengths[1] === count) continue;
    const shorter = Math.min(...lengths, Math.floor(room / 2));
    const firstLength = lengths[0] > lengths[1] ? room - shorter : shorter;
    return [keep(first, firstLength, options.fromEnd), keep(second, room - firstLength, options.fromEnd)];
  }
}

/** Python's `only_first`: the second text stays whole. */
export function* keptTokensBesideSecond(
  op: string,
  texts: readonly string[],
  room: number,
  options: ReadOptions,
): Reading<Tokens[]> {
  const second = yield* keptTokens(op, texts[1], room, options);
  if (second.ids.length >= room) {
    throw new RangeError(`${op}: the second text of a pair leaves none of the model's ${room} tokens to the first`);
  }
  return [yield* keptTokens(op, texts[0], room - second.ids.length, options), second];
}
