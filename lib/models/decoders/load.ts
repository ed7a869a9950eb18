import type { HubOptions } from '../../io/hub/snapshot.js';
import { Config } from '../../io/json.js';
import { hubOptionNames, withModelFiles } from '../../io/model-files.js';
import type { Entry } from '../../io/safetensors/header.js';
import { readSafetensors } from '../../io/safetensors/load.js';
import { expectTokenizer, readTokenizer } from '../../io/tokenizer/read.js';
import { checkLimit } from '../../serving/scheduler.js';
import { sameItems } from '../../support/collections.js';
import { messageOf } from '../../support/describe.js';
import { checkDevice, checkFlag, checkOptions } from '../../tensor/arguments.js';
import type { Device, Tensor } from '../../tensor/index.js';
import { findWeights } from '../loading.js';
import { checkQuantization, quantizeWeights } from '../quantize.js';
import type { Quantization } from '../quantize.js';
import { decoderArchitecture } from './architectures.js';
import type { DecoderArchitecture } from './architectures.js';
import { readChatTemplate } from './chat.js';
import { readGenerationConfig, readIds } from './generation-config.js';
import { TextGenerator } from './generator.js';
import type { LanguageModel } from './language-model.js';
import { PromptReader } from './prompt.js';

export interface GeneratorOptions extends HubOptions {
  device?: Device;
  /** The most tokens of a prompt in one step. Other streams have their turns between steps. The default is 128. */
  maxBatchTokens?: number;
  /** The most calls that run at once, each with a cache. Further ones fail with a `QueueFullError`. The default is 64. */
  maxQueue?: number;
  /** Keeps the weights of the linear layers in 8 bits. */
  quantize?: Quantization;
  /** As for `loadEmbedder`: by default, the weights of a model from the hub are mapped, and those in a folder read. */
  mmap?: boolean;
}

async function areEqual(first: Tensor | undefined, second: Tensor | undefined): Promise<boolean> {
  if (first === undefined || second === undefined || !sameItems(first.shape, second.shape)) return false;
  const [differs] = await first.ne(second).any().data();
  return differs === 0;
}

async function loadWeights(
  module: LanguageModel,
  { convert }: DecoderArchitecture,
  path: string,
  stored: Readonly<Record<string, Tensor>>,
): Promise<void> {
  const entries = Object.entries(stored).map(([key, weight]) => convert(key, weight));
  const weights = new Map(entries.filter((entry) => entry !== undefined));
  // Some checkpoints hold a tied table twice. A head that differs is kept, whatever the config says, as in transformers.
  const table = Object.entries(module.stateDict()).find(([, weight]) => weight === module.lm_head.weight)?.[0];
  const head = 'lm_head.weight';
  if (table !== undefined && table !== head && (await areEqual(weights.get(table), weights.get(head))))
    weights.delete(head);
  try {
    module.loadStateDict(Object.fromEntries(weights));
  } catch (cause) {
    throw new Error(`${path}: is not the model that config.json describes: ${messageOf(cause)}`, { cause });
  }
}

/** Takes the name of a model on the hub, or a folder. */
export async function loadGenerator(nameOrFolder: string, options?: GeneratorOptions): Promise<TextGenerator> {
  const op = 'loadGenerator';
  const checked = checkOptions(op, options, [
    'device',
    'maxBatchTokens',
    'maxQueue',
    'quantize',
    'mmap',
    ...hubOptionNames,
  ]);
  const { device = 'cpu', maxBatchTokens = 128, maxQueue = 64, quantize, mmap, signal } = checked;
  checkLimit(op, 'maxBatchTokens', maxBatchTokens);
  checkLimit(op, 'maxQueue', maxQueue);
  checkQuantization(op, quantize);
  if (mmap !== undefined) checkFlag(op, 'mmap', mmap);
  // A device that is not there, like a model that is not supported, is refused before the weights are downloaded.
  checkDevice(device);

  expectTokenizer();
  return await withModelFiles(op, { nameOrFolder, probe: 'config.json' }, checked, async (files) => {
    const config = await files.config('config.json');
    const architecture = decoderArchitecture(config);
    const module = architecture.create(config);
    const generation = await files.find('generation_config.json');
    // Older models keep these settings in config.json, which transformers reads only if it has to.
    const settings = generation === undefined ? config : await Config.read(generation);
    const defaults = readGenerationConfig(settings, module.lm_head.weight.size(0));
    const startToken = readIds(settings.has('bos_token_id') ? settings : config, 'bos_token_id').at(0);
    const template = await readChatTemplate(files);
    const meanwhile = async (): Promise<void> => {
      const path = await findWeights(files, config);
      // A tied table is never packed, and each step reads all of it. That is faster from huge pages than from a mapping.
      const mapping =
        mmap ??
        (files.cannotChange && ((entry: Entry): boolean => !sameItems(entry.shape, module.lm_head.weight.shape)));
      await loadWeights(module, architecture, path, await readSafetensors(path, device, signal, mapping));
      module.to(device);
      if (quantize !== undefined) await quantizeWeights(module, signal);
    };
    const tokenizer = await readTokenizer(files, module.positions, {}, { meanwhile });
    const prompts = new PromptReader(tokenizer, template, module.positions, startToken);
    return new TextGenerator(module, tokenizer, { prompts, defaults, maxBatchTokens, maxQueue });
  });
}
