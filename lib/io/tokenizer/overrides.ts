// transformers' classes for BERT, RoBERTa and GPT-2 put some settings of tokenizer_config.json over tokenizer.json's.
import { Config } from '../json.js';

const overrides = [
  { part: 'normalizer', type: 'BertNormalizer', field: 'lowercase', setting: 'do_lower_case' },
  { part: 'normalizer', type: 'BertNormalizer', field: 'strip_accents', setting: 'strip_accents' },
  { part: 'normalizer', type: 'BertNormalizer', field: 'handle_chinese_chars', setting: 'tokenize_chinese_chars' },
  { part: 'pre_tokenizer', type: 'ByteLevel', field: 'add_prefix_space', setting: 'add_prefix_space' },
];

/** These take tokenizer.json as it is. */
const plainClasses = ['PreTrainedTokenizerFast', 'TokenizersBackend'];

export function withOverrides(definition: Config, settings: Config): Config {
  if (plainClasses.includes(settings.string('tokenizer_class', ''))) return definition;
  return overrides.reduce((changed, { part, type, field, setting }) => {
    const step = changed.object(part);
    if (step.get('type') !== type || !settings.has(setting)) return changed;
    const fields = { ...step.fields, [field]: settings.flag(setting, false) };
    return new Config(changed.source, { ...changed.fields, [part]: fields });
  }, definition);
}
