// transformers' tokenizer classes. All but the plain one take little more than the vocabulary from tokenizer.json, and
// make the other parts anew from tokenizer_config.json.
import type { Config, JsonObject } from '../json.js';

export interface ClassInput {
  readonly settings: Config;
  /** The normalizer of tokenizer.json that is a table of SentencePiece's, if it has one. */
  readonly characterMap: JsonObject | null;
  /** Of a special token, such as `cls_token`. */
  readonly textOf: (name: string) => string;
  readonly idOf: (name: string) => number;
  readonly idOfText: (text: string) => number;
  /** The vocabulary, if it is Unigram's. */
  readonly scores: readonly (readonly [token: string, score: number])[];
  readonly savedProcessor: JsonObject | undefined;
}

/** As in tokenizer.json, but the model has no tables. With no `post_processor`, the file's own stays. */
export interface Pipeline {
  readonly model: JsonObject;
  readonly normalizer: JsonObject | null;
  readonly pre_tokenizer: JsonObject;
  readonly decoder: JsonObject;
  readonly post_processor?: JsonObject | null;
}

export interface TokenizerClass {
  /** What it reads where there is no tokenizer.json. */
  readonly tableFiles?: readonly string[];
  /** The defaults of its settings. */
  readonly defaults: JsonObject;
  /** The default of `extra_special_tokens`. */
  extraTokens?(settings: Config): string[];
  /** Takes `lstrip` and the like off the special tokens. */
  readonly resetsSpecialTokens?: boolean;
  pipeline?(input: ClassInput): Pipeline;
  /** The tokens that `decode` keeps where it skips the special ones. */
  readonly withoutPrompt?: (tokens: readonly string[]) => readonly string[];
  /** What `decode` does to the decoder's text. */
  readonly tidy?: (text: string) => string;
}

/** Takes tokenizer.json as it is. */
export const plainClass = 'TokenizersBackend';

/** A form is such as `cls_token $A sep_token $B:1`, where a number after a colon is the token type. */
export function templateProcessing(single: string, pair: string, { idOf }: Pick<ClassInput, 'idOf'>): JsonObject {
  const specials: Record<string, JsonObject> = {};
  const partsOf = (form: string): JsonObject[] =>
    form.split(' ').map((part) => {
      const [id, type = 0] = part.split(':');
      if (id.startsWith('$')) return { Sequence: { id: id.slice(1), type_id: Number(type) } };
      specials[id] = { id, ids: [idOf(id)], tokens: [id] };
      return { SpecialToken: { id, type_id: Number(type) } };
    });
  return { type: 'TemplateProcessing', single: partsOf(single), pair: partsOf(pair), special_tokens: specials };
}

function bertProcessing(input: ClassInput): JsonObject {
  return templateProcessing('cls_token $A sep_token', 'cls_token $A sep_token $B:1 sep_token:1', input);
}

function robertaProcessing({ textOf, idOf }: ClassInput, trimOffsets: boolean, addPrefixSpace: boolean): JsonObject {
  const [sep, cls] = ['sep_token', 'cls_token'].map((name) => [textOf(name), idOf(name)]);
  return { type: 'RobertaProcessing', sep, cls, trim_offsets: trimOffsets, add_prefix_space: addPrefixSpace };
}

function wordPiece({ settings, textOf }: ClassInput): Pipeline {
  return {
    model: {
      type: 'WordPiece',
      unk_token: textOf('unk_token'),
      continuing_subword_prefix: '##',
      max_input_chars_per_word: 100,
    },
    normalizer: {
      type: 'BertNormalizer',
      clean_text: true,
      handle_chinese_chars: settings.flag('tokenize_chinese_chars', true),
      strip_accents: settings.has('strip_accents') ? settings.flag('strip_accents', false) : null,
      lowercase: settings.flag('do_lower_case', true),
    },
    pre_tokenizer: { type: 'BertPreTokenizer' },
    decoder: { type: 'WordPiece', prefix: '##', cleanup: true },
  };
}

function byteLevel({ settings }: ClassInput): Pipeline {
  const step = { type: 'ByteLevel', add_prefix_space: settings.flag('add_prefix_space', false), trim_offsets: true };
  return { model: { type: 'BPE' }, normalizer: null, pre_tokenizer: step, decoder: step };
}

function unigram({ characterMap }: ClassInput, unknown: JsonObject, addPrefixSpace: boolean): Pipeline {
  const metaspace = { type: 'Metaspace', replacement: '▁', prepend_scheme: addPrefixSpace ? 'always' : 'never' };
  return {
    model: { type: 'Unigram', ...unknown },
    normalizer: characterMap,
    pre_tokenizer: { type: 'Sequence', pretokenizers: [{ type: 'WhitespaceSplit' }, metaspace] },
    decoder: metaspace,
  };
}

function robertaUnigram(input: ClassInput, unknown: JsonObject): Pipeline {
  return {
    ...unigram(input, unknown, input.settings.flag('add_prefix_space', true)),
    post_processor: templateProcessing(
      'bos_token $A eos_token',
      'bos_token $A eos_token eos_token $B eos_token',
      input,
    ),
  };
}

const replace = (text: string, content: string): JsonObject => ({
  type: 'Replace',
  pattern: { String: text },
  content,
});
const replaceAll = (regex: string, content: string): JsonObject => ({
  type: 'Replace',
  pattern: { Regex: regex },
  content,
});
const byteDecoders = [replace('▁', ' '), { type: 'ByteFallback' }, { type: 'Fuse' }];
const withByteFallback = { type: 'BPE', fuse_unk: true, byte_fallback: true };

const qwenWords = String.raw`(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`;

const clipWords = String.raw`<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+`;

/** Python's white space is not JavaScript's. */
function stripSpace(text: string): string {
  const isKept = (character: string): boolean =>
    !/\p{White_Space}/u.test(character) && (character < '\x1c' || character > '\x1f');
  const characters = text.split('');
  return text.slice(Math.max(characters.findIndex(isKept), 0), characters.findLastIndex(isKept) + 1);
}

const transcriptStart = '<|startoftranscript|>';

const wordPieceFiles = ['vocab.txt'];
const bpeFiles = ['vocab.json', 'merges.txt'];
const endOfText = '<|endoftext|>';
const gptTokens = { bos_token: endOfText, eos_token: endOfText, unk_token: endOfText };
const llamaTokens = { bos_token: '<s>', eos_token: '</s>', unk_token: '<unk>' };
const robertaTokens = { ...llamaTokens, sep_token: '</s>', pad_token: '<pad>', cls_token: '<s>', mask_token: '<mask>' };
const bertTokens = {
  unk_token: '[UNK]',
  sep_token: '[SEP]',
  pad_token: '[PAD]',
  cls_token: '[CLS]',
  mask_token: '[MASK]',
};

const albertTokens = { ...bertTokens, bos_token: '[CLS]', eos_token: '[SEP]' };
const withTypeIds = { model_input_names: ['input_ids', 'token_type_ids', 'attention_mask'] };

const bert: TokenizerClass = {
  tableFiles: wordPieceFiles,
  defaults: { ...bertTokens, ...withTypeIds },
  pipeline: (input) => ({
    ...wordPiece(input),
    post_processor: bertProcessing(input),
  }),
};

const roberta: TokenizerClass = {
  tableFiles: bpeFiles,
  defaults: robertaTokens,
  pipeline(input) {
    const { settings } = input;
    const [trims, prefixes] = [settings.flag('trim_offsets', true), settings.flag('add_prefix_space', false)];
    return { ...byteLevel(input), post_processor: robertaProcessing(input, trims, prefixes) };
  },
};

export const tokenizerClasses: Readonly<Record<string, TokenizerClass>> = {
  [plainClass]: { defaults: {} },
  BertTokenizer: bert,
  DistilBertTokenizer: { ...bert, defaults: bertTokens },
  ElectraTokenizer: bert,
  MobileBertTokenizer: bert,
  SqueezeBertTokenizer: bert,
  MPNetTokenizer: {
    tableFiles: wordPieceFiles,
    defaults: { ...robertaTokens, unk_token: '[UNK]' },
    pipeline: (input) => ({ ...wordPiece(input), post_processor: robertaProcessing(input, true, false) }),
  },
  RobertaTokenizer: roberta,
  BartTokenizer: roberta,
  GPT2Tokenizer: { tableFiles: bpeFiles, defaults: { ...gptTokens, pad_token: null }, pipeline: byteLevel },
  GPTNeoXTokenizer: {
    tableFiles: bpeFiles,
    defaults: { ...gptTokens, pad_token: '<|padding|>' },
    pipeline: (input) => ({ ...byteLevel(input), normalizer: { type: 'NFC' }, post_processor: null }),
  },
  Qwen2Tokenizer: {
    tableFiles: bpeFiles,
    defaults: { eos_token: endOfText, unk_token: endOfText, pad_token: endOfText },
    resetsSpecialTokens: true,
    pipeline(input) {
      const pipeline = byteLevel(input);
      const words = { type: 'Split', pattern: { Regex: qwenWords }, behavior: 'Isolated', invert: false };
      const pretokenizers = [words, { ...pipeline.pre_tokenizer, use_regex: false }];
      return { ...pipeline, normalizer: { type: 'NFC' }, pre_tokenizer: { type: 'Sequence', pretokenizers } };
    },
  },
  WhisperTokenizer: {
    defaults: gptTokens,
    pipeline(input) {
      const { settings, textOf, idOfText } = input;
      settings.checkSettings({ applied: [], inert: [], refused: { language: [] } });
      const prefix = [
        transcriptStart,
        settings.has('task') ? `<|${settings.oneOf('task', ['transcribe', 'translate'])}|>` : [],
        settings.flag('predict_timestamps', false) ? [] : '<|notimestamps|>',
      ]
        .flat()
        .join(' ');
      const idOf = (name: string): number => idOfText(name === 'eos_token' ? textOf(name) : name);
      const processor = templateProcessing(`${prefix} $A eos_token`, `${prefix} $A $B:1 eos_token:1`, { idOf });
      return { ...byteLevel(input), post_processor: processor };
    },
    withoutPrompt(tokens) {
      if (tokens[0] !== '<|startofprev|>') return tokens;
      return tokens.includes(transcriptStart) ? tokens.slice(tokens.indexOf(transcriptStart)) : [];
    },
    tidy: (text) => text.replace(/<\|\p{Nd}+\.\p{Nd}+\|>/gu, ''),
  },
  CLIPTokenizer: {
    tableFiles: bpeFiles,
    defaults: { ...gptTokens, bos_token: '<|startoftext|>', pad_token: endOfText },
    pipeline({ textOf, idOf }) {
      const bytes = { type: 'ByteLevel', add_prefix_space: false, trim_offsets: true };
      const words = { type: 'Split', pattern: { Regex: clipWords }, behavior: 'Removed', invert: true };
      const normalizers = [{ type: 'NFC' }, replaceAll(String.raw`\s+`, ' '), { type: 'Lowercase' }];
      const [sep, cls] = ['eos_token', 'bos_token'].map((name) => [textOf(name), idOf(name)]);
      return {
        model: { type: 'BPE', end_of_word_suffix: '</w>', unk_token: textOf('unk_token') },
        normalizer: { type: 'Sequence', normalizers },
        pre_tokenizer: { type: 'Sequence', pretokenizers: [words, bytes] },
        decoder: bytes,
        post_processor: { type: 'RobertaProcessing', sep, cls, trim_offsets: false, add_prefix_space: false },
      };
    },
    tidy: (text) => stripSpace(text.replaceAll('</w>', ' ')),
  },
  LlamaTokenizer: {
    defaults: { ...llamaTokens, padding_side: 'left' },
    pipeline({ settings }) {
      const prefixes = settings.flag('add_prefix_space', true);
      const scheme = settings.flag('legacy', false) ? 'always' : 'first';
      const strip = prefixes ? [{ type: 'Strip', content: ' ', start: 1, stop: 0 }] : [];
      return {
        model: withByteFallback,
        normalizer: null,
        pre_tokenizer: {
          type: 'Metaspace',
          replacement: '▁',
          prepend_scheme: prefixes ? scheme : 'never',
          split: false,
        },
        decoder: { type: 'Sequence', decoders: [...byteDecoders, ...strip] },
      };
    },
  },
  GemmaTokenizer: {
    defaults: {
      bos_token: '<bos>',
      eos_token: '<eos>',
      unk_token: '<unk>',
      pad_token: '<pad>',
      mask_token: '<mask>',
      padding_side: 'left',
    },
    pipeline: ({ textOf }) => ({
      model: { ...withByteFallback, unk_token: textOf('unk_token') },
      normalizer: replace(' ', '▁'),
      pre_tokenizer: { type: 'Split', pattern: { String: ' ' }, behavior: 'MergedWithPrevious', invert: false },
      decoder: { type: 'Sequence', decoders: byteDecoders },
    }),
  },
  XLMRobertaTokenizer: { defaults: robertaTokens, pipeline: (input) => robertaUnigram(input, { unk_id: 3 }) },
  CamembertTokenizer: {
    defaults: { ...robertaTokens, mask_token: { content: '<mask>', lstrip: true, special: true } },
    extraTokens: () => ['<s>NOTUSED', '</s>NOTUSED', '<unk>NOTUSED'],
    pipeline(input) {
      const unknown = input.scores.findIndex(([token]) => token === input.textOf('unk_token'));
      return robertaUnigram(input, { unk_id: Math.max(unknown, 0) });
    },
  },
  AlbertTokenizer: {
    defaults: { ...albertTokens, unk_token: '<unk>', pad_token: '<pad>' },
    pipeline(input) {
      const { settings, characterMap, savedProcessor } = input;
      const normalizers = [
        replace('``', '"'),
        replace("''", '"'),
        settings.flag('keep_accents', false) ? [] : [{ type: 'NFKD' }, { type: 'StripAccents' }],
        settings.flag('do_lower_case', true) ? { type: 'Lowercase' } : [],
        characterMap ?? [],
      ].flat();
      return {
        ...unigram(input, { unk_id: 1 }, settings.flag('add_prefix_space', true)),
        normalizer: { type: 'Sequence', normalizers },
        post_processor: savedProcessor ?? bertProcessing(input),
      };
    },
  },
  DebertaTokenizer: {
    tableFiles: bpeFiles,
    defaults: { ...albertTokens, ...withTypeIds },
    pipeline: (input) => ({
      ...byteLevel(input),
      post_processor: templateProcessing(
        'cls_token $A sep_token',
        'cls_token $A sep_token sep_token $B sep_token',
        input,
      ),
    }),
  },
  DebertaV2Tokenizer: {
    defaults: { ...albertTokens, ...withTypeIds },
    pipeline(input) {
      const { settings, characterMap, scores, textOf } = input;
      const unknown = scores.findIndex(([token, score]) => token === textOf('unk_token') && score === 0);
      const strip = { type: 'Strip', strip_left: false, strip_right: true };
      const normalizers = [
        settings.flag('do_lower_case', false) ? { type: 'Lowercase' } : [],
        characterMap
          ? [characterMap, strip, replaceAll(' {2,}', ' ')]
          : [replaceAll(String.raw`\s{2,}|[\n\r\t]`, ' '), { type: 'NFC' }, strip],
      ].flat();
      const scheme = settings.flag('add_prefix_space', true) ? 'always' : 'first';
      const metaspace = { type: 'Metaspace', replacement: '▁', prepend_scheme: scheme };
      const punctuation = settings.flag('split_by_punct', false) ? [{ type: 'Punctuation', behavior: 'Isolated' }] : [];
      return {
        model: { type: 'Unigram', unk_id: unknown < 0 ? settings.number('unk_id', 1) : unknown },
        normalizer: { type: 'Sequence', normalizers },
        pre_tokenizer: { type: 'Sequence', pretokenizers: [...punctuation, metaspace] },
        decoder: metaspace,
        post_processor: bertProcessing(input),
      };
    },
  },
  T5Tokenizer: {
    defaults: { eos_token: '</s>', unk_token: '<unk>', pad_token: '<pad>' },
    extraTokens(settings) {
      const length = settings.get('extra_ids') === 0 ? 0 : settings.count('extra_ids', 100, 1 << 16);
      return Array.from({ length }, (_, index) => `<extra_id_${index}>`);
    },
    pipeline: (input) => ({
      ...unigram(input, { unk_id: 2 }, true),
      post_processor: templateProcessing('$A eos_token', '$A eos_token $B eos_token', input),
    }),
  },
};
