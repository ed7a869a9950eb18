// Qwen3 with a mixture of experts in place of most feed-forward networks.
import type { Config } from '../../io/json.js';
import type { WeightMap } from '../architecture.js';
import type { BlockKeys } from '../blocks/block.js';
import { Mixture } from '../blocks/experts.js';
import { familyWeights, llamaRelative } from './llama-family.js';
import type { Layout } from './llama-family.js';
import { llamaKeys } from './llama.js';
import { qwen3Block, readQwen } from './qwen.js';

const defaults = { hidden_size: 2048, intermediate_size: 6144, num_hidden_layers: 24, num_key_value_heads: 4 };

const maxExperts = 1 << 16;

function read(config: Config): Layout {
  const settings = readQwen(config.withDefaults(defaults), true);
  const countKey = config.has('num_local_experts') ? 'num_local_experts' : 'num_experts';
  if (config.get(countKey) === 0) return [settings, { ...llamaKeys, block: qwen3Block }];
  const experts = config.count(countKey, 128, maxExperts);
  const mixture = {
    ...settings,
    experts,
    expertsPerToken: config.count('num_experts_per_tok', 8, experts),
    intermediateSize: config.count('moe_intermediate_size', 768),
    normalizes: config.flag('norm_topk_prob', false),
  };
  const step = config.count('decoder_sparse_step', 1);
  const dense = config.get('mlp_only_layers') ?? [];
  if (!Array.isArray(dense) || !dense.every(Number.isInteger))
    throw config.error('mlp_only_layers must be a list of whole numbers');
  const { normBefore } = qwen3Block.feedForward;
  const sparse: BlockKeys = {
    ...qwen3Block,
    feedForward: { normBefore, own: 'mlp', create: () => new Mixture(mixture) },
  };
  const block = (layer: number): BlockKeys =>
    (layer + 1) % step === 0 && !dense.includes(layer) ? sparse : qwen3Block;
  return [settings, { ...llamaKeys, block }];
}

/** Most checkpoints keep each expert's matrices apart. */
const expertKey = /\.experts\.(\d+)\.(gate|up|down)_proj\.weight$/;

const weights: WeightMap = {
  rename: (key) =>
    familyWeights
      .rename(key)
      ?.replace(expertKey, (_, __, name) => `.experts.${name === 'down' ? name : 'gate_up'}_proj`),
  partOf(key) {
    const [, expert, name] = expertKey.exec(key) ?? [];
    if (expert === undefined) return undefined;
    return name === 'down' ? Number(expert) : 2 * Number(expert) + Number(name === 'up');
  },
};

export const qwen3Moe = llamaRelative(read, weights);
