// The symbolic sizes at which a function is traced besides its examples, to catch what it does with a size in JavaScript.
import { range } from '../support/collections.js';

export type Sizes = readonly number[];

const round = [77, 96, 100, 192, 224, 384, 768, 1000, 10_000];

/** Every small size, both sides of each power of two, and round numbers. A threshold shows in any size past it. */
const thorough = [
  ...range(65, 2),
  ...range(14, 7).flatMap((power) => [2 ** power - 1, 2 ** power, 2 ** power + 1]),
  ...round,
].sort((a, b) => a - b);

const brief = [2, 3, 4, 5, 7, 8, 16, 33, 64, 1024, 65_537];

/** For sizes that vary together. */
const mixed = [2, 3, 5, 4, 7, 12, 8, 17, 32, 6, 11, 64, 9, 129, 96, 520, 13];

/**
 * Around `base`, with the symbols in `ones` left at 1 and all others above 1. Lines through the examples keep any sum
 * that their sizes obey, such as a mask's length being that of a cache plus that of a query.
 */
export function probesAround(
  base: Sizes,
  examples: readonly Sizes[],
  ones: readonly number[],
  isBrief = false,
): Sizes[] {
  const free = range(base.length).filter((symbol) => !ones.includes(symbol));
  const values = isBrief ? brief : thorough;
  const points = [
    base,
    ...values.flatMap((value) => free.map((symbol) => base.with(symbol, value))),
    ...brief.map((value) => base.map(() => value)),
    ...mixed.map((_, turn) => base.map((__, symbol) => mixed[(turn * (2 * symbol + 1) + 5 * symbol) % mixed.length])),
    ...examples
      .slice(1)
      .flatMap((example) =>
        [-2, -1, 2, 3, 4, 7, 16, 100, 5000].flatMap((far) => [
          example.map((size, symbol) => examples[0][symbol] + far * (size - examples[0][symbol])),
          example.map((size) => size * far),
        ]),
      ),
  ].map((point) => point.map((size, symbol) => (ones.includes(symbol) ? 1 : size)));
  const fitting = points.filter((point) => free.every((symbol) => point[symbol] > 1));
  return [...new Map(fitting.map((point) => [point.join(), point])).values()];
}

/** Up to here, every choice of the symbols that are 1 is traced. */
export const maxSymbolsForCases = 4;

export function choicesOfOnes(count: number): number[][] {
  const symbols = range(count);
  if (count > maxSymbolsForCases) return [...symbols.map((symbol) => [symbol]), symbols];
  return range(2 ** count - 1, 1).map((bits) => symbols.filter((symbol) => (bits >> symbol) & 1));
}
