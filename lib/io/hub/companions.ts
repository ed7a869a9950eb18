// What a cache's files say about those that it has no record of. Behind a mirror whose 404s give no reason, Python
// records no absence. It always asks for certain files together, though, so one that is there speaks for the others.

type Has = (file: string) => Promise<boolean>;

/** transformers asks for these, and for tokenizer_config.json, whenever it loads a tokenizer. */
const tokenizerFiles = ['tokenizer.json', 'special_tokens_map.json', 'added_tokens.json', 'chat_template.jinja'];

const vocabularyFiles = ['vocab.txt', 'vocab.json'];

const transformerFile = /^sentence_[\w-]+_config\.json$/;

async function hasAny(has: Has, files: readonly string[]): Promise<boolean> {
  return (await Promise.all(files.map(has))).includes(true);
}

/**
 * Whether the file would be in the cache if the model had it. Nothing speaks for modules.json or
 * generation_config.json: transformers' `AutoModel` fills a cache without asking for them.
 */
export async function wasAskedFor(file: string, has: Has): Promise<boolean> {
  if (file === 'tokenizer_config.json') return (await has('tokenizer.json')) && hasAny(has, vocabularyFiles);
  if (tokenizerFiles.includes(file) || vocabularyFiles.includes(file))
    return (await has('tokenizer_config.json')) && hasAny(has, ['tokenizer.json', ...vocabularyFiles]);
  // Only sentence-transformers fetches the model's card.
  if (file === 'config_sentence_transformers.json' || transformerFile.test(file))
    return (await has('modules.json')) && has('README.md');
  // The shards hold the same weights.
  return file === 'model.safetensors' && has('model.safetensors.index.json');
}

/** Whether the model has files that come only with this one, so that a bare mark of its absence must be wrong. */
export async function isImplied(file: string, has: Has): Promise<boolean> {
  return file === 'modules.json' && hasAny(has, ['sentence_bert_config.json', '1_Pooling/config.json']);
}
