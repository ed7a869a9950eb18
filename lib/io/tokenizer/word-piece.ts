import type { Config } from '../json.js';

/** The library's own tries every end of a word for every piece, which takes seconds on a text of long words. */
export function wordPiece(config: Config, vocabulary: ReadonlyMap<string, number>): (words: string[]) => string[] {
  const unknown = config.string('unk_token');
  if (!vocabulary.has(unknown)) throw config.error(`the unk_token "${unknown}" is not in the vocabulary`);
  const continuation = config.string('continuing_subword_prefix', '##');
  const maxWordCharacters = config.count('max_input_chars_per_word', 100);
  let longestPiece = 0;
  for (const piece of vocabulary.keys()) longestPiece = Math.max(longestPiece, piece.length);

  function isTooLong(word: string): boolean {
    if (word.length <= maxWordCharacters) return false;
    return word.length > 2 * maxWordCharacters || Array.from(word).length > maxWordCharacters;
  }

  function piecesOf(word: string): string[] {
    const pieces: string[] = [];
    for (let start = 0, end = 0; start < word.length; start = end) {
      const prefix = start === 0 ? '' : continuation;
      end = Math.min(word.length, start + longestPiece);
      while (end > start && !vocabulary.has(prefix + word.slice(start, end))) end--;
      if (end === start) return [unknown];
      pieces.push(prefix + word.slice(start, end));
    }
    return pieces;
  }

  return (words) => words.flatMap((word) => (isTooLong(word) ? unknown : piecesOf(word)));
}
