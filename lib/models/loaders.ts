// Each takes the name of a model on the hub, or a folder.
import type { HubOptions } from '../io/hub/snapshot.js';
import { hubOptionNames, withModelFiles } from '../io/model-files.js';
import { readSafetensors } from '../io/safetensors/load.js';
import { readTokenizer } from '../io/tokenizer/read.js';
import type { Tokenizer } from '../io/tokenizer/tokenizer.js';
import { checkLimit, defaultMaxQueue } from '../serving/scheduler.js';
import { messageOf } from '../support/describe.js';
import { checkFlag, checkInteger, checkOptions } from '../tensor/arguments.js';
import { tensor } from '../tensor/index.js';
import type { Device } from '../tensor/index.js';
import { Embedder } from './embedder.js';
import { encoderArchitecture } from './encoders.js';
import { readSentenceConfig, readSteps } from './sentence-config.js';
import { SentenceEncoder } from './sentence-encoder.js';

export interface ModelOptions extends HubOptions {
  device?: Device;
  /** The most tokens in one run. A longer text runs alone. The default is 2048. */
  maxBatchTokens?: number;
  /** The most calls that wait or run. Further ones fail with a `QueueFullError`. The default is 1024. */
  maxQueue?: number;
  /**
   * Maps the weights in place of reading them. They must then not be written to while the model lives. The default is
   * true for a model from the hub, whose files never change, and false for a folder.
   */
  mmap?: boolean;
}

/** The loaders read these where a model has them. */
const optionalFiles = [
  'tokenizer.json',
  'tokenizer_config.json',
  'sentence_bert_config.json',
  'config_sentence_transformers.json',
];

export async function loadEmbedder(nameOrFolder: string, options?: ModelOptions): Promise<Embedder> {
  const op = 'loadEmbedder';
  const checked = checkOptions(op, options, ['device', 'maxBatchTokens', 'maxQueue', 'mmap', ...hubOptionNames]);
  const { device = 'cpu', maxBatchTokens = 2048, maxQueue = defaultMaxQueue, mmap, signal } = checked;
  if (checkInteger(op, 'maxBatchTokens', maxBatchTokens) < 1) {
    throw new RangeError(`${op}: maxBatchTokens must be positive, not ${maxBatchTokens}`);
  }
  checkLimit(op, 'maxQueue', maxQueue);
  if (mmap !== undefined) checkFlag(op, 'mmap', mmap);
  // A device that is not there, like a model that is not supported, is refused before the weights are downloaded.
  tensor([], { device });

  return await withModelFiles(op, { nameOrFolder, probe: 'config.json' }, checked, async (files) => {
    const config = await files.config('config.json');
    const { create, rename } = encoderArchitecture(config);
    const encoder = create(config);
    const { modes, normalize, prefix } = await readSentenceConfig(files);
    const tokenizer = await readTokenizer(files, encoder.positions);

    const path = await files.weights();
    const weights = await readSafetensors(path, device, signal, mmap ?? files.cannotChange);
    try {
      encoder.loadStateDict(weights, { rename });
    } catch (cause) {
      throw new Error(`${path}: is not the model that config.json describes: ${messageOf(cause)}`, { cause });
    }
    const settings = { device, maxBatchTokens, maxQueue, prefix };
    return new Embedder(new SentenceEncoder(encoder, modes, normalize), tokenizer, settings);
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
