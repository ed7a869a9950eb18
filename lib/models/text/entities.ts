// From the labels of tokens to entities, as transformers' pipeline joins them with `aggregation_strategy="first"`.
import type { Tokenizer } from '../../io/tokenizer/tokenizer.js';
import type { WindowResult } from './windows.js';

export interface Entity {
  /** Without its `B-` or `I-`. */
  label: string;
  /** The mean of its words' probabilities. */
  score: number;
  /** In UTF-16 code units, so that `slice(start, end)` of the whole text is `text`. */
  start: number;
  end: number;
  text: string;
}

/** A word has the label and the score of its first token. */
type Word = Omit<Entity, 'text'>;

function countCodePoints(text: string): number {
  return text.length - (text.match(/[\ud800-\udbff][\udc00-\udfff]/g)?.length ?? 0);
}

function continuesWord(tokenizer: Tokenizer, text: string, id: number, [start, end]: readonly number[]): boolean {
  const token = tokenizer.idToToken(id) ?? '';
  if (token === tokenizer.namedTokens.unk_token) return false;
  // A prefix such as `##` makes a token longer than its text. With no prefixes, only spaces part words.
  if (tokenizer.marksSubwords) return countCodePoints(token) !== countCodePoints(text.slice(start, end));
  return start > 0 && text[start - 1] !== ' ' && text[start] !== ' ';
}

function wordsOf(tokenizer: Tokenizer, labels: readonly string[], text: string, window: WindowResult): Word[] {
  const { ids, offsets, sequenceIds } = window.encoding;
  const words: Word[] = [];
  ids.forEach((id, at) => {
    if (sequenceIds[at] === null) return;
    const [start, end] = offsets[at];
    const last = words.at(-1);
    if (last !== undefined && continuesWord(tokenizer, text, id, offsets[at])) {
      last.end = end;
      return;
    }
    const scores = window.values.subarray(at * labels.length, (at + 1) * labels.length);
    const best = scores.reduce((leader, score, label) => (score > scores[leader] ? label : leader), 0);
    words.push({ label: labels[best], score: scores[best], start, end });
  });
  return words;
}

/** @internal The entities of one window, whose values are each token's probabilities. Those labelled `O` are left out. */
export function entitiesOf(
  tokenizer: Tokenizer,
  labels: readonly string[],
  text: string,
  window: WindowResult,
): Entity[] {
  const kindOf = ({ label }: Word): string => label.replace(/^[BI]-/, '');
  const groups: Word[][] = [];
  for (const word of wordsOf(tokenizer, labels, text, window)) {
    const open = groups.at(-1);
    if (open !== undefined && kindOf(open[0]) === kindOf(word) && !word.label.startsWith('B-')) open.push(word);
    else groups.push([word]);
  }
  return groups.flatMap((words) => {
    const [{ label: whole, start }, { end }] = [words[0], words[words.length - 1]];
    const label = whole.slice(whole.indexOf('-') + 1);
    const score = words.reduce((sum, word) => sum + word.score, 0) / words.length;
    return label === 'O' ? [] : { label, score, start, end, text: text.slice(start, end) };
  });
}

/** @internal Of entities from several windows that overlap, the longest stays, and of equally long ones the likeliest. */
export function withoutOverlaps(entities: readonly Entity[]): Entity[] {
  const kept: Entity[] = [];
  for (const entity of entities.toSorted((first, second) => first.start - second.start)) {
    const last = kept.at(-1);
    if (last === undefined || entity.start >= last.end) kept.push(entity);
    else if ((countCodePoints(entity.text) - countCodePoints(last.text) || entity.score - last.score) > 0)
      kept[kept.length - 1] = entity;
  }
  return kept;
}
