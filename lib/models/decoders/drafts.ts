// Guesses the next tokens from an earlier place where the text ended as it does now. A step checks them all at once.

/** The longer the two places agree, the more tokens are guessed. Each count makes a step of another size. */
const tiers = [
  { matched: 20, drafts: 15 },
  { matched: 8, drafts: 7 },
  { matched: 3, drafts: 3 },
];

export const mostDrafts = tiers[0].drafts;

/** Each miss in a row asks for one more token that agrees, up to this many more. */
const mostCaution = 6;

/** Where the latest of the longest earlier copies of the text's end stops, and its length, up to `enough`. */
function longestMatch(tokens: readonly number[], enough: number): [end: number, length: number] {
  const { length } = tokens;
  let [found, longest] = [0, 0];
  for (let end = length - 1; end > longest && longest < enough; end--) {
    let matched = 0;
    while (matched < enough && matched < end && tokens[end - 1 - matched] === tokens[length - 1 - matched]) matched++;
    if (matched > longest) [found, longest] = [end, matched];
  }
  return [found, longest];
}

/** Up to `most` tokens that follow the `unknown` ones, which come after `tokens` and are still being drawn. */
export function draftsFor(tokens: readonly number[], unknown: number, most: number, misses: number): number[] {
  const caution = Math.min(misses, mostCaution);
  const [end, length] = longestMatch(tokens, tiers[0].matched + caution);
  const count = tiers.find(({ matched, drafts }) => length >= matched + caution && drafts <= most)?.drafts ?? 0;
  // A copy that reaches the end of the text repeats.
  return Array.from({ length: count }, (_, at) => tokens[end + ((unknown + at) % (tokens.length - end))]);
}
