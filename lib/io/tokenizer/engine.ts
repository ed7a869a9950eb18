// @huggingface/tokenizers, with the parts replaced in which it differs from Python's.
import { TextDecoder } from 'node:util';
import { Tokenizer as LibraryTokenizer } from '@huggingface/tokenizers';
import { messageOf } from '../../support/describe.js';
import type { Steps } from '../../support/steps.js';
import { Config } from '../json.js';
import { bertNormalizer } from './bert-normalizer.js';
import { characterMapNormalizer } from './character-map.js';
import type { Definition } from './definition.js';
import { lowerCase, normalForm, withUnicodeSpaces } from './unicode.js';
import { fillModel } from './vocabulary.js';
import type { LibraryModel } from './vocabulary.js';
import { wordPiece } from './word-piece.js';

interface Normalizer {
  readonly config: unknown;
  /** The steps of a sequence. */
  readonly normalizers?: readonly (Normalizer | null)[];
  normalize(text: string): string;
}

interface PreTokenizer {
  /** The steps of a sequence. */
  readonly tokenizers?: readonly (PreTokenizer | null)[];
  pattern?: RegExp;
  pre_tokenize_text(text: string): string[];
}

interface Decoder {
  /** The steps of a sequence. */
  readonly decoders?: readonly (Decoder | null)[];
  text_decoder?: TextDecoder;
}

interface Processed {
  tokens: string[];
  tokens_pair?: string[] | null;
  token_type_ids?: number[];
}

/** What is used of the library's class. Its own declarations do not resolve under Node's module rules. */
export interface Engine {
  readonly normalizer: Normalizer | null;
  readonly pre_tokenizer: PreTokenizer | null;
  readonly decoder: Decoder | null;
  readonly model: LibraryModel & { encode(words: string[]): string[] };
  readonly added_tokens: readonly { readonly content: string; readonly id: number; readonly special: boolean }[];
  readonly post_processor: { post_process(first: string[], second: string[] | null, special: true): Processed } | null;
  encode(text: string, options: { add_special_tokens: false }): { ids: (number | undefined)[] };
  decode(ids: number[], options: { skip_special_tokens: boolean; clean_up_tokenization_spaces?: boolean }): string;
  id_to_token(id: number): string | undefined;
}

function correctNormalizer(normalizer: Normalizer | null, source: string): void {
  if (normalizer === null) return;
  const config = new Config(`${source}: normalizer`, normalizer.config);
  const type = config.string('type');
  if (type === 'BertNormalizer') normalizer.normalize = bertNormalizer(config);
  if (type === 'Precompiled') normalizer.normalize = characterMapNormalizer(config);
  if (type === 'Lowercase') normalizer.normalize = lowerCase;
  if (/^NFK?[CD]$/.test(type)) normalizer.normalize = (text) => normalForm(text, type);
  for (const step of normalizer.normalizers ?? []) correctNormalizer(step, source);
}

function correctPreTokenizer(splitter: PreTokenizer | null, config: Config): void {
  if (splitter === null) return;
  if (splitter.pattern?.unicode === true) splitter.pattern = withUnicodeSpaces(splitter.pattern);
  if (config.get('type') === 'WhitespaceSplit') {
    splitter.pre_tokenize_text = (text) => text.match(/\P{White_Space}+/gu) ?? [];
  }
  // The library knows only the digits of ASCII.
  if (config.get('type') === 'Digits') {
    splitter.pattern = config.flag('individual_digits', false) ? /\P{N}+|\p{N}/gu : /\P{N}+|\p{N}+/gu;
  }
  splitter.tokenizers?.forEach((step, index) => {
    correctPreTokenizer(step, new Config(config.source, (config.get('pretokenizers') as unknown[])[index] ?? {}));
  });
}

/** The library drops a U+FEFF that starts a run of byte tokens. */
function correctDecoder(decoder: Decoder | null): void {
  if (decoder === null) return;
  decoder.text_decoder &&= new TextDecoder('utf-8', { ignoreBOM: true });
  decoder.decoders?.forEach(correctDecoder);
}

export function* createEngine(
  { config: definition, tables }: Definition,
  settings: { lowerCase: boolean; cleanUpSpaces: boolean },
): Steps<Engine> {
  const normalizers = [settings.lowerCase ? { type: 'Lowercase' } : null, definition.get('normalizer') ?? null];
  const fields = {
    ...definition.fields,
    normalizer: { type: 'Sequence', normalizers: normalizers.filter((step) => step !== null) },
  };
  let engine: Engine;
  try {
    engine = new LibraryTokenizer(fields, { clean_up_tokenization_spaces: settings.cleanUpSpaces }) as Engine;
    if (tables !== undefined) yield* fillModel(engine.model, tables, engine.added_tokens);
  } catch (cause) {
    throw new Error(`${definition.source}: is not a tokenizer that can be loaded: ${messageOf(cause)}`, { cause });
  }
  correctNormalizer(engine.normalizer, definition.source);
  correctPreTokenizer(engine.pre_tokenizer, definition.object('pre_tokenizer'));
  correctDecoder(engine.decoder);
  yield;
  const model = definition.object('model');
  // Older files do not name the type.
  if (model.has('max_input_chars_per_word')) engine.model.encode = wordPiece(model, engine.model.tokens_to_ids);
  return engine;
}
