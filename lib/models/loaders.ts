// Each takes the name of a model on the hub, or a folder.
import type { HubOptions } from '../io/hub/snapshot.js';
import { hubOptionNames, withModelFiles } from '../io/model-files.js';
import { readTokenizer } from '../io/tokenizer/read.js';
import type { Tokenizer } from '../io/tokenizer/tokenizer.js';
import { checkOptions } from '../tensor/arguments.js';
import { Bert } from './bert.js';
import { readScoring, renameCrossEncoderKey } from './cross-encoder-config.js';
import { CrossEncoder } from './cross-encoder.js';
import { Embedder } from './embedder.js';
import { encoderArchitecture } from './encoders.js';
import { checkModelOptions, loadWeights } from './loading.js';
import type { ModelOptions } from './loading.js';
import { Reranker } from './reranker.js';
import { readSentenceConfig, readSteps } from './sentence-config.js';
import { SentenceEncoder } from './sentence-encoder.js';

/** The loaders read these where a model has them. */
const optionalFiles = [
  'tokenizer.json',
  'tokenizer_config.json',
  'special_tokens_map.json',
  'sentence_bert_config.json',
  'config_sentence_transformers.json',
  'preprocessor_config.json',
  'generation_config.json',
  'chat_template.jinja',
];

export async function loadEmbedder(nameOrFolder: string, options?: ModelOptions): Promise<Embedder> {
  const op = 'loadEmbedder';
  const settings = checkModelOptions(op, options);
  return await withModelFiles(op, { nameOrFolder, probe: 'config.json' }, settings, async (files) => {
    const config = await files.config('config.json');
    const { read, rename } = encoderArchitecture(config, 'AutoModel');
    const encoder = new Bert(read(config));
    const { modes, normalize, prefix } = await readSentenceConfig(files);
    const tokenizer = await readTokenizer(files, encoder.positions);
    await loadWeights(encoder, files, rename, settings);
    return new Embedder(new SentenceEncoder(encoder, modes, normalize), tokenizer, { ...settings, prefix });
  });
}

export async function loadReranker(nameOrFolder: string, options?: ModelOptions): Promise<Reranker> {
  const op = 'loadReranker';
  const settings = checkModelOptions(op, options);
  return await withModelFiles(op, { nameOrFolder, probe: 'config.json' }, settings, async (files) => {
    const config = await files.config('config.json');
    const architecture = encoderArchitecture(config, 'AutoModelForSequenceClassification');
    const module = new CrossEncoder(new Bert(architecture.read(config)), architecture.head.activation);
    const toScore = await readScoring(files, config);
    const tokenizer = await readTokenizer(files, module.encoder.positions);
    await loadWeights(module, files, (key) => renameCrossEncoderKey(architecture, key), settings);
    return new Reranker(module, tokenizer, toScore, settings);
  });
}

/** Downloads no weights. */
export async function loadTokenizer(nameOrFolder: string, options?: HubOptions): Promise<Tokenizer> {
  const op = 'loadTokenizer';
  const checked = checkOptions(op, options, hubOptionNames);
  return await withModelFiles(op, { nameOrFolder, probe: 'tokenizer.json' }, checked, (files) => readTokenizer(files));
}

/** Puts a model's configs, tokenizer and safetensors weights in the cache, and returns their folder. */
export async function downloadModel(nameOrFolder: string, options?: HubOptions): Promise<string> {
  const op = 'downloadModel';
  const checked = checkOptions(op, options, hubOptionNames);
  return await withModelFiles(op, { nameOrFolder, probe: 'config.json' }, checked, async (files) => {
    await files.require('config.json');
    for (const file of optionalFiles) await files.find(file);
    for (const { name, folder } of (await readSteps(files))?.steps ?? []) {
      if (name === 'Pooling') await files.require(`${folder}/config.json`);
    }
    await files.weights();
    return files.folder;
  });
}
