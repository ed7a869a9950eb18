import { readChatTemplate } from '../../io/chat/read.js';
import type { HubOptions } from '../../io/hub/snapshot.js';
import { Config } from '../../io/json.js';
import { readTokenizer } from '../../io/tokenizer/read.js';
import { describeValue } from '../../support/describe.js';
import { checkChoice, checkInteger } from '../../tensor/arguments.js';
import type { Device } from '../../tensor/index.js';
import { loadModel } from '../load.js';
import type { Checkpoint } from '../load.js';
import type { Quantization } from '../quantize.js';
import { savedClasses } from '../tasks.js';
import { loadWeights, underHead } from '../weights.js';
import { mostDrafts } from './drafts.js';
import { readGenerationConfig, readIds } from './generation-config.js';
import { TextGenerator } from './generator.js';
import { LanguageModel } from './language-model.js';
import { cacheDtypes } from './page-store.js';
import type { CacheDtype } from './page-store.js';
import { PromptReader } from './prompt.js';
import { Scheduler } from './scheduler.js';
import type { SchedulerSettings } from './scheduler.js';

export interface GeneratorOptions extends HubOptions {
  device?: Device;
  /** The most tokens of prompts in one step, beside the next token of each call that is writing. The default is 128. */
  maxBatchTokens?: number;
  /** The most calls that wait or run. Further ones fail with a `QueueFullError`. The default is 64. */
  maxQueue?: number;
  /**
   * The most memory for the keys and values of all calls. The default is 1 GiB, or what one text of the model's length
   * needs if that is more, but no more than a quarter of the device's memory.
   */
  cacheBytes?: number;
  /** What the keys and values are kept in. 16 bits halve their size, and round them. The default is `'float32'`. */
  cacheDtype?: CacheDtype;
  /** The most tokens that a step guesses from the text so far, which never changes a result. The default is 15. */
  maxDraftTokens?: number;
  /** Converts the layers as they load, as `nn.quantize` does. */
  quantize?: Quantization;
  /** As for `loadEmbedder`: by default, the weights of a model from the hub are mapped, and those in a folder read. */
  mmap?: boolean;
}

function checkUntiedHead(config: Config): void {
  const saved = savedClasses(config);
  if (saved.length === 0 || saved.some((name) => /(?:ForCausalLM|LMHeadModel)$/.test(name))) return;
  throw config.error(
    `the architecture ${describeValue(saved[0])} has no head, and tie_word_embeddings is false: load a checkpoint that was saved ForCausalLM`,
  );
}

const ownOptions = ['cacheBytes', 'cacheDtype', 'maxDraftTokens'] as const;

function checkOwnOptions(options: GeneratorOptions): Pick<SchedulerSettings, (typeof ownOptions)[number]> {
  const op = 'loadGenerator';
  const { cacheBytes, cacheDtype = 'float32', maxDraftTokens = mostDrafts } = options;
  if (checkInteger(op, 'maxDraftTokens', maxDraftTokens) < 0)
    throw new RangeError(`${op}: maxDraftTokens must be 0 or more, not ${maxDraftTokens}`);
  return {
    cacheBytes: cacheBytes === undefined ? undefined : checkInteger(op, 'cacheBytes', cacheBytes),
    cacheDtype: checkChoice(op, 'cacheDtype', cacheDtype, cacheDtypes),
    maxDraftTokens,
  };
}

async function build(checkpoint: Checkpoint<'loadGenerator'>): Promise<TextGenerator> {
  const { files, config, architecture, settings } = checkpoint;
  const module = new LanguageModel(architecture.decoder.create(config));
  const { vocabularySize, hiddenSize, tied } = module.model.config;
  if (!tied) checkUntiedHead(config);
  const scheduler = new Scheduler(module, { ...settings, ...checkOwnOptions(settings) });
  const path = await files.find('generation_config.json');
  // Older models keep these settings in config.json, which transformers reads only if it has to.
  const generation = path === undefined ? config : await Config.read(path);
  const defaults = readGenerationConfig(generation, vocabularySize);
  const startToken = readIds(generation.has('bos_token_id') ? generation : config, 'bos_token_id').at(0);
  const chat = await readChatTemplate(files);
  const meanwhile = (): Promise<void> =>
    loadWeights(module, checkpoint, {
      ...underHead(architecture.decoder, 'model', { lm_head: 'lm_head' }),
      // A tied table is never packed, and each step reads all of it. That is faster from huge pages than from a mapping.
      unmappedShape: [vocabularySize, hiddenSize],
    });
  const tokenizer = await readTokenizer(files, module.positions, {}, { meanwhile, chat });
  const prompts = new PromptReader(tokenizer, chat, module.positions, startToken, vocabularySize);
  return new TextGenerator(module, tokenizer, { maxQueue: settings.maxQueue, scheduler, prompts, defaults });
}

/** @internal */
export function load(nameOrFolder: string, options?: GeneratorOptions): Promise<TextGenerator> {
  return loadModel('loadGenerator', nameOrFolder, options, build, ownOptions);
}
