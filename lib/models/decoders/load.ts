import { readChatTemplate } from '../../io/chat/read.js';
import type { HubOptions } from '../../io/hub/snapshot.js';
import { Config } from '../../io/json.js';
import { readTokenizer } from '../../io/tokenizer/read.js';
import { describeValue } from '../../support/describe.js';
import type { Device } from '../../tensor/index.js';
import { loadModel } from '../load.js';
import type { Checkpoint } from '../load.js';
import type { Quantization } from '../quantize.js';
import { savedClasses } from '../tasks.js';
import { loadWeights, underHead } from '../weights.js';
import { readGenerationConfig, readIds } from './generation-config.js';
import { TextGenerator } from './generator.js';
import { LanguageModel } from './language-model.js';
import { PromptReader } from './prompt.js';

export interface GeneratorOptions extends HubOptions {
  device?: Device;
  /** The most tokens of a prompt in one step. Other streams have their turns between steps. The default is 128. */
  maxBatchTokens?: number;
  /** The most calls that run at once, each with a cache. Further ones fail with a `QueueFullError`. The default is 64. */
  maxQueue?: number;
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

async function build(checkpoint: Checkpoint<'loadGenerator'>): Promise<TextGenerator> {
  const { files, config, architecture, settings } = checkpoint;
  const module = new LanguageModel(architecture.decoder.create(config));
  const { vocabularySize, hiddenSize, tied } = module.model.config;
  if (!tied) checkUntiedHead(config);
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
  const prompts = new PromptReader(tokenizer, chat, module.positions, startToken);
  return new TextGenerator(module, tokenizer, { ...settings, prompts, defaults });
}

/** @internal */
export function load(nameOrFolder: string, options?: GeneratorOptions): Promise<TextGenerator> {
  return loadModel('loadGenerator', nameOrFolder, options, build);
}
