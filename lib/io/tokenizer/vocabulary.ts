// Puts the tables into a model that the library made without them. Its constructors would do the same in one step.
import type { Steps } from '../../support/steps.js';
import { entriesPerStep } from './definition.js';
import type { Tables } from './definition.js';

/** The fields of the library's WordPiece, BPE and Unigram that come from the tables. */
export interface LibraryModel {
  readonly tokens_to_ids: Map<string, number>;
  readonly vocab: string[];
  unk_token: string;
  unk_token_id: number | undefined;
  readonly bpe_ranks?: Map<string, number>;
  readonly scores?: number[];
  readonly trie?: { push(token: string): void };
  unk_score?: number;
}

/** How much worse than the worst token Unigram scores an unknown character. */
const unknownPenalty = 10;

export function* fillModel(
  model: LibraryModel,
  { vocabulary, hasScores, merges }: Tables,
  added: readonly { readonly content: string; readonly id: number }[],
): Steps<void> {
  const { tokens_to_ids: ids, vocab: tokens, scores, trie, bpe_ranks: ranks } = model;
  if (hasScores !== (scores !== undefined)) throw new Error('its vocab does not have the form that its type needs');
  ids.clear();
  let worstScore = Infinity;
  for (let at = 0; at < vocabulary.length; at++) {
    if (at % entriesPerStep === 0) yield;
    const entry = vocabulary[at];
    const id = scores ? at : entry[1];
    ids.set(entry[0], id);
    tokens[id] = entry[0];
    trie?.push(entry[0]);
    if (scores) worstScore = Math.min(worstScore, (scores[at] = entry[1]));
  }
  if (scores === undefined) {
    model.unk_token_id = ids.get(model.unk_token);
  } else {
    model.unk_score = worstScore - unknownPenalty;
    if (typeof model.unk_token_id === 'number') {
      model.unk_token = tokens[model.unk_token_id];
      scores[model.unk_token_id] = model.unk_score;
    }
  }
  for (const [rank, merge] of merges.entries()) {
    if (rank % entriesPerStep === 0) yield;
    ranks?.set(JSON.stringify(typeof merge === 'string' ? merge.split(' ', 2) : merge), rank);
  }
  for (const { content, id } of added) {
    ids.set(content, id);
    tokens[id] = content;
  }
}
