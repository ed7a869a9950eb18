// Each takes the name of a model on the hub, or a folder.
import type { HubOptions } from '../io/hub/snapshot.js';
import { hubOptionNames, withModelFiles } from '../io/model-files.js';
import { expectTokenizer, fetchTokenizerFiles, readTokenizer } from '../io/tokenizer/read.js';
import type { Tokenizer } from '../io/tokenizer/tokenizer.js';
import { checkOptions } from '../tensor/arguments.js';
import { Bert } from './bert.js';
import { readCrossEncoderConfig, renameCrossEncoderKey } from './cross-encoder-config.js';
import { CrossEncoder } from './cross-encoder.js';
import { isDecoder } from './decoders/architectures.js';
import { Embedder } from './embedder.js';
import { encoderArchitecture } from './encoders.js';
import { checkModelOptions, fetchWeights, loadWeights } from './loading.js';
import type { ModelOptions } from './loading.js';
import { Reranker } from './reranker.js';
import { readSentenceConfig } from './sentence-config.js';
import { SentenceEncoder } from './sentence-encoder.js';
import { fetchSentenceFiles, pipelineFile } from './sentence-files.js';
import { TokenForward } from './token-forward.js';
import { readTokenizerChanges } from './transformer-step.js';
import { isImageModel } from './vision/architectures.js';

/** The loaders read these where a model has them. */
const optionalFiles = [
  'adapter_config.json',
  'processor_config.json',
  'preprocessor_config.json',
  'generation_config.json',
  'chat_template.jinja',
];

export async function loadEmbedder(nameOrFolder: string, options?: ModelOptions): Promise<Embedder> {
  const op = 'loadEmbedder';
  const settings = checkModelOptions(op, options);
  expectTokenizer();
  return await withModelFiles(op, { nameOrFolder, probe: 'config.json' }, settings, async (files) => {
    const config = await files.config('config.json');
    const { read, rename } = encoderArchitecture(config, 'AutoModel');
    const { encoderConfig, tokenizerChanges, modes, normalize, prefix, truncate } = await readSentenceConfig(
      files,
      config,
    );
    const encoder = new Bert(read(encoderConfig));
    const module = new SentenceEncoder(encoder, modes, normalize);
    const forward = new TokenForward((tokens) => module.forwardPacked(tokens), encoder.padId, settings.device);
    const tokenizer = await readTokenizer(files, encoder.positions, tokenizerChanges, {
      meanwhile: () => loadWeights(encoder, files, config, rename, settings).then(() => forward.start()),
      willDecode: false,
    });
    return new Embedder(module, tokenizer, forward, { ...settings, prefix, truncate });
  });
}

export async function loadReranker(nameOrFolder: string, options?: ModelOptions): Promise<Reranker> {
  const op = 'loadReranker';
  const settings = checkModelOptions(op, options);
  expectTokenizer();
  return await withModelFiles(op, { nameOrFolder, probe: 'config.json' }, settings, async (files) => {
    const config = await files.config('config.json');
    const architecture = encoderArchitecture(config, 'AutoModelForSequenceClassification');
    const { encoderConfig, tokenizerChanges, toScore, truncate } = await readCrossEncoderConfig(files, config);
    const module = new CrossEncoder(new Bert(architecture.read(encoderConfig)), architecture.head.activation);
    const { padId, positions } = module.encoder;
    const forward = new TokenForward((tokens) => toScore(module.forwardPacked(tokens)), padId, settings.device);
    const rename = (key: string): string | undefined => renameCrossEncoderKey(architecture, key);
    const tokenizer = await readTokenizer(files, positions, tokenizerChanges, {
      meanwhile: () => loadWeights(module, files, config, rename, settings).then(() => forward.start()),
      willDecode: false,
    });
    return new Reranker(module, tokenizer, forward, { ...settings, truncate });
  });
}

/** Downloads no weights. */
export async function loadTokenizer(nameOrFolder: string, options?: HubOptions): Promise<Tokenizer> {
  const op = 'loadTokenizer';
  const checked = checkOptions(op, options, hubOptionNames);
  const probe = ['tokenizer.json', 'vocab.txt', 'vocab.json'];
  expectTokenizer();
  return await withModelFiles(op, { nameOrFolder, probe }, checked, async (files) =>
    readTokenizer(files, Infinity, await readTokenizerChanges(files)),
  );
}

/** Puts a model's configs, tokenizer and safetensors weights in the cache, and returns their folder. */
export async function downloadModel(nameOrFolder: string, options?: HubOptions): Promise<string> {
  const op = 'downloadModel';
  const checked = checkOptions(op, options, hubOptionNames);
  return await withModelFiles(op, { nameOrFolder, probe: 'config.json' }, checked, async (files) => {
    const config = await files.config('config.json');
    // Offline, the cache has to answer only for the files that could change the results of this kind of model.
    for (const file of optionalFiles) await files.findIfReachable(file);
    if (isDecoder(config)) await files.find('generation_config.json');
    if (!isImageModel(config)) await fetchTokenizerFiles(files);
    const mayEmbed = !isDecoder(config) && !isImageModel(config);
    if (mayEmbed || (await files.findIfReachable(pipelineFile))) await fetchSentenceFiles(files);
    await fetchWeights(files, config);
    return files.folder;
  });
}
