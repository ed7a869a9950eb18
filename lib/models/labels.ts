// What a config.json says of a classifier's head.
import type { Config } from '../io/json.js';
import { describeValue } from '../support/describe.js';

const maxLabels = 1 << 20;

/** Refuses a checkpoint that was saved with another head, or with none. A suffix ends the name of transformers' class. */
export function checkHead(config: Config, ...suffixes: readonly string[]): void {
  const classes = [config.get('architectures') ?? []].flat();
  const fits = (name: unknown): boolean => typeof name === 'string' && suffixes.some((suffix) => name.endsWith(suffix));
  if (classes.length === 0 || classes.some(fits)) return;
  throw config.error(
    `the architecture ${describeValue(classes[0])} is not supported, only one with a head ${suffixes[0]}`,
  );
}

/** In the order of the logits. The defaults are those of transformers. */
export function readLabels(config: Config): string[] {
  const names = config.object('id2label');
  const named = Object.keys(names.fields).length;
  if (named > maxLabels) throw config.error(`${named} labels are over the limit of ${maxLabels}`);
  if (named > 0) return Array.from({ length: named }, (_, id) => names.string(String(id)));
  return Array.from({ length: config.count('num_labels', 2, maxLabels) }, (_, id) => `LABEL_${id}`);
}
