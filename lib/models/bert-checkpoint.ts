// How transformers' files describe a BERT.
import type { Config } from '../io/json.js';
import type { Tensor } from '../tensor/index.js';
import type { BertConfig } from './bert.js';

const maxLayers = 1024;

/** The most that the attention kernel takes. */
const maxHeadSize = 1024;

const activations: Readonly<Record<string, (input: Tensor) => Tensor>> = {
  gelu: (input) => input.gelu(),
  gelu_new: (input) => input.gelu({ approximate: 'tanh' }),
  gelu_pytorch_tanh: (input) => input.gelu({ approximate: 'tanh' }),
  relu: (input) => input.relu(),
  silu: (input) => input.silu(),
  swish: (input) => input.silu(),
};

/** The defaults are those of transformers. */
export function readBertConfig(config: Config): BertConfig {
  config.oneOf('position_embedding_type', ['absolute'], 'absolute');
  config.oneOf('is_decoder', [false], false);
  const [hiddenSize, heads] = [config.count('hidden_size', 768), config.count('num_attention_heads', 12)];
  if (hiddenSize % heads !== 0) throw config.error(`a hidden_size of ${hiddenSize} does not split into ${heads} heads`);
  if (hiddenSize / heads > maxHeadSize) throw config.error(`heads of over ${maxHeadSize} features are not supported`);
  return {
    vocabularySize: config.count('vocab_size', 30522),
    positions: config.count('max_position_embeddings', 512),
    tokenTypes: config.count('type_vocab_size', 2),
    layers: config.count('num_hidden_layers', 12, maxLayers),
    heads,
    hiddenSize,
    intermediateSize: config.count('intermediate_size', 3072),
    activation: activations[config.oneOf('hidden_act', Object.keys(activations), 'gelu')],
    eps: config.number('layer_norm_eps', 1e-12),
  };
}

/** Leaves out the heads for other tasks, and the counters that older versions saved. */
export function renameBertKey(original: string): string | undefined {
  const key = original.replace(/^bert\./, '');
  if (!/^(?:embeddings|encoder)\./.test(key) || /\.(?:position|token_type)_ids$/.test(key)) return undefined;
  return key.replace(/LayerNorm\.gamma$/, 'LayerNorm.weight').replace(/LayerNorm\.beta$/, 'LayerNorm.bias');
}
