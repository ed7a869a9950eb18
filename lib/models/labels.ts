// What a config.json says of a classifier's labels and scores.
import type { Config } from '../io/json.js';
import type { Activation } from './blocks/settings.js';

export interface Prediction {
  label: string;
  /** From 0 to 1, except for a regression model. */
  score: number;
}

const maxLabels = 1 << 20;

/** In the order of the logits. The defaults are those of transformers. */
export function readLabels(config: Config): string[] {
  const names = config.object('id2label');
  const named = Object.keys(names.fields).length;
  if (named > maxLabels) throw config.error(`${named} labels are over the limit of ${maxLabels}`);
  if (named > 0) return Array.from({ length: named }, (_, id) => names.string(String(id)));
  return Array.from({ length: config.count('num_labels', 2, maxLabels) }, (_, id) => `LABEL_${id}`);
}

/** What turns logits into scores, as in transformers' pipelines. */
export function readScoringKind(config: Config, labels: number): 'identity' | 'sigmoid' | 'softmax' {
  const kinds = ['single_label_classification', 'multi_label_classification', 'regression'] as const;
  const kind = config.oneOf('problem_type', kinds, kinds[0]);
  if (kind === 'regression') return 'identity';
  return kind === 'multi_label_classification' || labels === 1 ? 'sigmoid' : 'softmax';
}

/** From logits, [batch, labels], to scores. */
export function readScoring(config: Config, labels: number): Activation {
  const kind = readScoringKind(config, labels);
  if (kind === 'identity') return (logits) => logits;
  return kind === 'sigmoid' ? (logits) => logits.sigmoid() : (logits) => logits.softmax(1);
}

/** The likeliest labels, best first. */
export function bestLabels(labels: readonly string[], scores: ArrayLike<number>, topK: number): Prediction[] {
  const predictions = labels.map((label, id) => ({ label, score: scores[id] }));
  return predictions.sort((first, second) => second.score - first.score).slice(0, topK);
}
