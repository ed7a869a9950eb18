// The parts of a tokenizer.json that the tests compare with Python's. Any other is refused by name.
import { Config } from '../../json.js';

const supported = {
  normalizer: `BertNormalizer ByteLevel Lowercase NFC NFD NFKC NFKD Nmt Precompiled Prepend Replace Sequence Strip
    StripAccents`,
  pre_tokenizer: `BertPreTokenizer ByteLevel CharDelimiterSplit Digits FixedLength Metaspace Punctuation Sequence Split
    UnicodeScripts Whitespace WhitespaceSplit`,
  model: 'BPE Unigram WordLevel WordPiece',
  post_processor: 'BertProcessing ByteLevel RobertaProcessing Sequence TemplateProcessing',
  decoder: 'BPEDecoder ByteFallback ByteLevel CTC Fuse Metaspace Replace Sequence Strip WordPiece',
};

export type PartName = keyof typeof supported;

export const partNames = Object.keys(supported) as PartName[];

const stepKeys = ['normalizers', 'pretokenizers', 'processors', 'decoders'];
const maxDepth = 16;

/** A part and all the steps within it. */
export function stepsOf(part: Config, depth = 0): Config[] {
  if (depth > maxDepth) throw part.error(`its sequences are nested more than ${maxDepth} deep`);
  const inner = stepKeys.flatMap((key) => part.get(key) ?? []);
  return [part, ...inner.flatMap((step) => stepsOf(new Config(part.source, step), depth + 1))];
}

/** The library would panic at the first text. */
function checkTemplate(template: Config): void {
  for (const part of [template.get('single'), template.get('pair')].flat()) {
    const special = new Config(template.source, part).object('SpecialToken');
    if (special.has('id') && !template.object('special_tokens').has(special.string('id'))) {
      throw template.error(`"${special.string('id')}" is not among its special_tokens`);
    }
  }
}

export function checkComponents(definition: Config): void {
  for (const name of partNames.filter((part) => definition.has(part))) {
    for (const step of stepsOf(definition.object(name))) {
      // Older files leave the type to be told from the fields.
      const type = step.has('type') ? step.oneOf('type', supported[name].split(/\s+/)) : undefined;
      if (type === 'TemplateProcessing') checkTemplate(step);
      // It makes the tokens random.
      step.oneOf('dropout', [0], 0);
    }
  }
}
