// The tokenizer that transformers would end up with for a model's files, in the form of a tokenizer.json.
import { Config, parseJsonFile } from '../../json.js';
import type { JsonObject } from '../../json.js';
import { decoderFor } from '../../text.js';
import { templateProcessing, tokenizerClasses } from '../classes.js';
import type { ClassInput } from '../classes.js';
import type { Source, SourceFile } from '../protocol.js';
import { collectAddedTokens } from './added-tokens.js';
import type { AddedToken } from './added-tokens.js';
import { checkComponents, stepsOf } from './components.js';

export interface Definition {
  /** Its `added_tokens` are in `added`. */
  readonly parts: Config;
  readonly added: readonly AddedToken[];
  readonly named: ReadonlyMap<string, string>;
  /** The model's own tokens, and their ids. */
  readonly vocabulary: ReadonlyMap<string, number>;
  /** What the model gives for text that it has no token for. */
  readonly unknownId: number | undefined;
  readonly padId: number;
  readonly padsLeft: boolean;
  readonly truncatesLeft: boolean;
  readonly splitsSpecialTokens: boolean;
}

const maxTokenId = 2 ** 24;

function configOf(file: SourceFile | undefined): Config {
  return file === undefined ? new Config('', {}) : new Config(file.path, parseJsonFile(file.path, file.bytes));
}

function linesOf({ path, bytes }: SourceFile): string[] {
  try {
    return decoderFor(bytes)
      .decode(bytes)
      .replace(/\r?\n$/, '')
      .split(/\r?\n/);
  } catch (cause) {
    throw new Error(`${path}: is not text in UTF-8: save it as that`, { cause });
  }
}

/** tokenizer.json, or one that has only the tables of the older files. */
function savedDefinition({ files }: Source): Config {
  const { 'tokenizer.json': whole, 'vocab.txt': words, 'vocab.json': vocab, 'merges.txt': merges } = files;
  if (whole === undefined && words !== undefined) {
    const ids = linesOf(words).map((line, id) => [line.replace(/\p{White_Space}+$/u, ''), id] as const);
    return new Config(words.path, { model: { vocab: Object.fromEntries(ids) } });
  }
  if (whole === undefined && vocab !== undefined && merges !== undefined) {
    const pairs = linesOf(merges).filter((line) => line !== '' && !line.startsWith('#version'));
    return new Config(vocab.path, { model: { vocab: configOf(vocab).fields, merges: pairs } });
  }
  const saved = configOf(whole);
  if (!saved.object('model').has('vocab')) throw saved.error('is not a tokenizer: it has no model with a vocab');
  return saved;
}

/** Unigram lists its tokens with scores, and the other models give each an id. */
function vocabularyOf(model: Config): { ids: Map<string, number>; size: number } {
  const vocab = model.get('vocab');
  if (Array.isArray(vocab)) {
    return { ids: new Map(vocab.map((entry: unknown, id) => [String([entry].flat()[0]), id])), size: vocab.length };
  }
  const { fields } = model.object('vocab');
  const ids = new Map<string, number>();
  for (const token in fields) {
    const id = fields[token];
    if (typeof id === 'number' && Number.isInteger(id) && id >= 0 && id < maxTokenId) ids.set(token, id);
    else throw model.error(`the id of ${JSON.stringify(token)} must be a whole number below ${maxTokenId}`);
  }
  return { ids, size: ids.size };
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

export function buildDefinition(source: Source): Definition {
  const saved = savedDefinition(source);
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

  const savedModel = saved.object('model');
  const { ids: vocabulary, size } = vocabularyOf(savedModel);
  const files = {
    settings,
    stated: new Set(Object.keys(source.settings.fields)),
    definition: saved,
    specialTokensMap: configOf(source.files['special_tokens_map.json']),
    addedTokens: configOf(source.files['added_tokens.json']),
  };
  const { added, named } = collectAddedTokens(files, tokenizerClass, (token) => vocabulary.get(token), size);
  const findId = (name: string): number | undefined => added.find(({ content }) => content === named.get(name))?.id;
  const refuseAbsent = (name: string): never => {
    throw settings.error(`a ${source.className} needs its ${name}`);
  };
  const input: ClassInput = {
    settings,
    characterMap:
      stepsOf(saved.object('normalizer')).find((step) => step.get('type') === 'Precompiled')?.fields ?? null,
    textOf: (name) => named.get(name) ?? refuseAbsent(name),
    idOf: (name) => findId(name) ?? refuseAbsent(name),
  };

  const { normalizer, pre_tokenizer, model, post_processor, decoder } = {
    ...saved.fields,
    ...tokenizerClass.pipeline?.(input),
  };
  const tables = { vocab: savedModel.get('vocab'), merges: savedModel.get('merges') ?? [] };
  const parts = new Config(saved.source, {
    normalizer: source.lowerCase
      ? { type: 'Sequence', normalizers: [{ type: 'Lowercase' }, ...(normalizer ? [normalizer] : [])] }
      : normalizer,
    pre_tokenizer,
    model: model === savedModel.fields ? model : { ...model, ...tables },
    post_processor: post_processor ?? defaultProcessor(source, input, named),
    decoder,
  });
  checkComponents(parts);
  const type = parts.object('model').string('type', '');
  if (type !== '' && (type === 'Unigram') !== Array.isArray(tables.vocab)) {
    throw saved.error(`its vocab is not that of a ${type} model, which a ${source.className} has here`);
  }

  const unknown = parts.object('model').get('unk_id') ?? vocabulary.get(parts.object('model').string('unk_token', ''));
  const isLeft = (key: string): boolean => settings.oneOf(key, ['left', 'right'], 'right') === 'left';
  return {
    parts,
    added,
    named,
    vocabulary,
    unknownId: typeof unknown === 'number' ? unknown : undefined,
    // Padding is masked, so any id serves a model that names none.
    padId: findId('pad_token') ?? 0,
    padsLeft: isLeft('padding_side'),
    truncatesLeft: isLeft('truncation_side'),
    splitsSpecialTokens: settings.flag('split_special_tokens', false),
  };
}
