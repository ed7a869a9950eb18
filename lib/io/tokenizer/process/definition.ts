// The tokenizer that transformers would end up with for a model's files, in the form of a tokenizer.json.
import { Config } from '../../json.js';
import type { JsonObject } from '../../json.js';
import { templateProcessing, tokenizerClasses } from '../classes.js';
import type { ClassInput } from '../classes.js';
import type { Source } from '../protocol.js';
import { collectAddedTokens } from './added-tokens.js';
import type { AddedToken } from './added-tokens.js';
import { checkComponents, stepsOf } from './components.js';
import { configOf, hasScores, parseVocab, readSaved, withExactScores } from './tables.js';
import type { Tables } from './tables.js';

export interface Definition {
  /** Without the tables and the added tokens. Only the post-processor needs the ids of those. */
  readonly partsWith: (idOf: (token: string) => number) => Config;
  readonly added: readonly AddedToken[];
  readonly named: ReadonlyMap<string, string>;
  readonly padsLeft: boolean;
  readonly truncatesLeft: boolean;
  readonly splitsSpecialTokens: boolean;
}

/** What a tokenizer with no post-processor gets. Beside a tokenizer.json, transformers ignores the two settings. */
function defaultProcessor(source: Source, input: ClassInput, named: ReadonlyMap<string, string>): JsonObject {
  const [before, after] = ['bos_token', 'eos_token'].map((name) =>
    source.files['tokenizer.json'] === undefined && named.has(name) && input.settings.flag(`add_${name}`, false)
      ? [name]
      : [],
  );
  const single = [...before, '$A', ...after];
  const second = [...before, '$B', ...after].map((part) => `${part}:1`);
  return templateProcessing(single.join(' '), [...single, ...second].join(' '), input);
}

export function buildDefinition(source: Source): { definition: Definition; tables: Tables } {
  const { saved, tables } = readSaved(source);
  const tokenizerClass = tokenizerClasses[source.className];
  const [padding, truncation] = [saved.object('padding'), saved.object('truncation')];
  const sideOf = (config: Config): string | undefined => config.string('direction', '').toLowerCase() || undefined;
  const settings = new Config(source.settings.source, {
    ...(padding.has('pad_token') && { pad_token: padding.get('pad_token') }),
    ...tokenizerClass.defaults,
    ...(sideOf(padding) && { padding_side: sideOf(padding) }),
    truncation_side: sideOf(truncation),
    ...source.settings.fields,
  });

  const files = {
    settings,
    stated: new Set(Object.keys(source.settings.fields)),
    definition: saved,
    specialTokensMap: configOf(source.files['special_tokens_map.json']),
    addedTokens: configOf(source.files['added_tokens.json']),
  };
  const { added, named } = collectAddedTokens(files, tokenizerClass);
  const scores =
    tokenizerClass.pipeline && hasScores(tables) ? (parseVocab(saved.source, tables) as [string, number][]) : undefined;
  const characterMap =
    stepsOf(saved.object('normalizer')).find((step) => step.get('type') === 'Precompiled')?.fields ?? null;
  const textOf = (name: string): string => {
    const text = named.get(name);
    if (text === undefined) throw settings.error(`a ${source.className} needs its ${name}`);
    return text;
  };

  const partsWith: Definition['partsWith'] = (idOf) => {
    const input: ClassInput = {
      settings,
      characterMap,
      savedProcessor: saved.has('post_processor') ? saved.object('post_processor').fields : undefined,
      textOf,
      idOf: (name) => idOf(textOf(name)),
      idOfText: idOf,
      scores: scores ?? [],
    };
    const parts = { ...saved.fields, ...tokenizerClass.pipeline?.(input) };
    const lowersCase = stepsOf(new Config(saved.source, parts.normalizer ?? {})).some(
      (step) => step.get('type') === 'Lowercase',
    );
    const lowering = [{ type: 'Lowercase' }, ...(parts.normalizer ? [parts.normalizer] : [])];
    return new Config(saved.source, {
      normalizer: source.lowerCase && !lowersCase ? { type: 'Sequence', normalizers: lowering } : parts.normalizer,
      pre_tokenizer: parts.pre_tokenizer,
      model: { ...parts.model, vocab: undefined, merges: undefined },
      post_processor: parts.post_processor ?? defaultProcessor(source, input, named),
      decoder: parts.decoder,
    });
  };
  const parts = partsWith(() => 0);
  checkComponents(parts);
  const type = parts.object('model').string('type', '');
  if (type !== '' && (type === 'Unigram') !== hasScores(tables)) {
    throw saved.error(`its vocab is not that of a ${type} model, which a ${source.className} has here`);
  }

  const isLeft = (key: string): boolean => settings.oneOf(key, ['left', 'right'], 'right') === 'left';
  const definition = {
    partsWith,
    added,
    named,
    padsLeft: isLeft('padding_side'),
    truncatesLeft: isLeft('truncation_side'),
    splitsSpecialTokens: settings.flag('split_special_tokens', false),
  };
  return { definition, tables: scores === undefined ? tables : withExactScores(scores) };
}
