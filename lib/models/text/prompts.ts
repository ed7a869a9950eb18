// The prompts of sentence-transformers: texts with names, of which one may go before each input.
import type { Config } from '../../io/json.js';
import type { Tokenizer } from '../../io/tokenizer/tokenizer.js';
import type { CallSignal } from '../../serving/scheduler.js';
import { checkChoice } from '../../tensor/arguments.js';
import type { Annotations } from './packed-tokens.js';
import { checkString } from './token-inputs.js';

export interface PromptOptions {
  /** Goes before each text, or a reranker's query, such as the `query: ` that some models need. */
  prefix?: string;
  /** The name of one of the model's `prompts`, to use as the prefix. */
  promptName?: string;
}

export interface Prompts {
  readonly named: Readonly<Record<string, string>>;
  readonly byDefault: string;
}

/** @internal `whole` is config_sentence_transformers.json. The prompts `always` exist, and are empty unless it has them. */
export function readPrompts(whole: Config, always: readonly string[] = []): Prompts {
  const prompts = whole.object('prompts');
  const names = [...always, ...Object.keys(prompts.fields)];
  const named = Object.freeze(Object.fromEntries(names.map((name) => [name, prompts.string(name, '')])));
  return { named, byDefault: whole.has('default_prompt_name') ? named[whole.oneOf('default_prompt_name', names)] : '' };
}

/** @internal */
export function choosePrefix(op: string, { named, byDefault }: Prompts, { prefix, promptName }: PromptOptions): string {
  if (promptName === undefined) return prefix === undefined ? byDefault : checkString(op, 'prefix', prefix);
  if (prefix !== undefined) throw new TypeError(`${op}: takes prefix or promptName, not both`);
  if (Object.keys(named).length === 0) throw new TypeError(`${op}: the model has no prompts, so give a prefix`);
  return named[checkChoice(op, 'promptName', promptName, Object.keys(named))];
}

/** @internal For a model that does not pool its prompt: the prefix's tokens, without a special one at their end. */
export async function skipPrefix(
  op: string,
  tokenizer: Tokenizer,
  prefix: string,
  signal: CallSignal,
): Promise<Annotations> {
  if (prefix === '') return { skipped: 0 };
  const { ids } = await tokenizer.encodeForModel(op, prefix, tokenizer.maxLength, signal);
  return { skipped: ids.length - (tokenizer.isSpecial(ids[ids.length - 1]) ? 1 : 0) };
}
