// Where the special tokens go, and which type each position has.
import type { Tokens } from './protocol.js';

export interface Encoding {
  ids: number[];
  /** Which text of a pair each token belongs to, as the model numbers them. */
  typeIds: number[];
  /**
   * With the option `offsets`: `text.slice(start, end)` is what each token came from, in its own text of a pair. The
   * special tokens that were added have `[0, 0]`.
   */
  offsets?: [start: number, end: number][];
  /** With the option `wordIds`: the number of each token's word in its own text, or null for an added special token. */
  wordIds?: (number | null)[];
  /** With the option `sequenceIds`: 0 for a token of the first text, 1 for the second, or null for an added special token. */
  sequenceIds?: (number | null)[];
}

/** Which optional fields an `Encoding` is to have. */
export interface EncodingDetails {
  offsets?: boolean;
  wordIds?: boolean;
  sequenceIds?: boolean;
}

/** A special token's id, or the place of the first or second text. */
export type TemplatePart = { readonly type: number } & ({ readonly special: number } | { readonly text: number });

export function specialCount(template: readonly TemplatePart[]): number {
  return template.filter((part) => 'special' in part).length;
}

export function fill(template: readonly TemplatePart[], texts: readonly Tokens[], details: EncodingDetails): Encoding {
  const encoding: Encoding = { ids: [], typeIds: [] };
  if (details.offsets) encoding.offsets = [];
  if (details.wordIds) encoding.wordIds = [];
  if (details.sequenceIds) encoding.sequenceIds = [];
  for (const part of template) {
    const { ids, offsets, words }: Tokens = 'special' in part ? { ids: [part.special] } : texts[part.text];
    for (let at = 0; at < ids.length; at++) {
      encoding.ids.push(ids[at]);
      encoding.typeIds.push(part.type);
      encoding.offsets?.push(offsets ? [offsets[2 * at], offsets[2 * at + 1]] : [0, 0]);
      encoding.wordIds?.push(words?.[at] ?? null);
      encoding.sequenceIds?.push('text' in part ? part.text : null);
    }
  }
  return encoding;
}
