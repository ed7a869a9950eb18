import type { Steps } from '../../support/steps.js';

/** Text past this many UTF-16 code units is dropped unread, where there is a maximum length. */
const maxScannedLength = 1 << 18;

/** A cut changes the tokens of the word that it falls in. WordPiece makes at most 100 of a word. */
const unsettledTokens = 128;

const typicalTokenLength = 6;

/** Two texts that both have this many tokens count as equally long. */
const maxComparedTokens = 4096;

type Tokenize = (text: string) => number[];

/** The first `count` tokens. It reads only as much of the text as they need. */
export function* leadingTokens(text: string, count: number, tokenize: Tokenize): Steps<number[]> {
  const wanted = count + unsettledTokens;
  const limit = Math.min(text.length, Math.max(maxScannedLength, 4 * typicalTokenLength * wanted));
  for (let length = typicalTokenLength * wanted; ; length *= 2) {
    const tokens = tokenize(text.slice(0, Math.min(length, limit)));
    if (length >= limit || tokens.length >= wanted) return tokens.slice(0, count);
    yield;
  }
}

/** Python's `longest_first`: the shorter keeps up to half of the room, and the longer has the rest. */
export function* leadingTokensOfPair(texts: readonly string[], room: number, tokenize: Tokenize): Steps<number[][]> {
  function* leadingOfBoth(count: number): Steps<number[][]> {
    return [yield* leadingTokens(texts[0], count, tokenize), yield* leadingTokens(texts[1], count, tokenize)];
  }
  let [first, second] = yield* leadingOfBoth(room);
  if (first.length + second.length <= room) return [first, second];
  // Where both overflow, the odd token goes to the one that is longer in full.
  if (room % 2 === 1 && first.length === room && second.length === room) {
    [first, second] = yield* leadingOfBoth(Math.max(room, maxComparedTokens));
  }
  const shorter = Math.min(first.length, second.length, Math.floor(room / 2));
  const firstLength = first.length > second.length ? room - shorter : shorter;
  return [first.slice(0, firstLength), second.slice(0, room - firstLength)];
}
