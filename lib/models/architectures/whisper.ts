// Whisper: two convolutions and a transformer over a spectrogram of fixed length, and a decoder like BART's.
import type { Config } from '../../io/json.js';
import { Conv1d, Embedding, LayerNorm, Module, ModuleList } from '../../nn/index.js';
import { checkTensor } from '../../tensor/apply.js';
import type { Tensor } from '../../tensor/index.js';
import { noteModule } from '../../tensor/weights.js';
import type { Architecture } from '../architecture.js';
import { attendPadded } from '../blocks/attend.js';
import { Block } from '../blocks/block.js';
import { TransformerDecoder } from '../blocks/decoder.js';
import { EncoderDecoder } from '../blocks/encoder-decoder.js';
import type { AudioEncoder } from '../blocks/encoder-decoder.js';
import { bartAliases, blockOf, readHalf, renameHalves, withAliases } from '../blocks/halves.js';

const defaults = {
  vocab_size: 51865,
  d_model: 384,
  encoder_layers: 4,
  encoder_attention_heads: 6,
  encoder_ffn_dim: 1536,
  decoder_layers: 4,
  decoder_attention_heads: 6,
  decoder_ffn_dim: 1536,
};

/** transformers reads `scale_embedding`, and never uses it. */
const shared = { attentionBias: ['query', 'value', 'output'] } as const;

const mostPositions = 1 << 16;

class WhisperEncoder extends Module implements AudioEncoder {
  readonly frames: number;
  readonly bands: number;
  readonly positions: number;
  readonly conv1: Conv1d;
  readonly conv2: Conv1d;
  readonly embed_positions: Embedding;
  readonly layers: ModuleList<Block>;
  readonly layer_norm: LayerNorm;

  constructor(config: Config) {
    super();
    const settings = { ...readHalf(config, 'encoder'), ...shared };
    const { hiddenSize, layers: length } = settings;
    this.positions = config.count('max_source_positions', 1500, mostPositions);
    this.frames = 2 * this.positions;
    this.bands = config.count('num_mel_bins', 80, 1024);
    this.conv1 = new Conv1d(this.bands, hiddenSize, 3, { padding: 1 });
    this.conv2 = new Conv1d(hiddenSize, hiddenSize, 3, { stride: 2, padding: 1 });
    this.embed_positions = new Embedding(this.positions, hiddenSize);
    this.layers = new ModuleList(Array.from({ length }, () => new Block(settings, blockOf('encoder', 'normBefore'))));
    this.layer_norm = new LayerNorm(hiddenSize);
  }

  forward(features: Tensor): Tensor {
    noteModule(this);
    const { shape } = checkTensor('forward', features);
    if (shape.length !== 3 || shape[1] !== this.bands || shape[2] !== this.frames)
      throw new RangeError(`forward: expected [batch, ${this.bands}, ${this.frames}], not [${shape.join(', ')}]`);
    const strided = this.conv2.forward(this.conv1.forward(features).gelu()).gelu();
    let hidden = strided.transpose(1, 2).add(this.embed_positions.weight);
    for (const block of this.layers) hidden = block.forward(hidden, { attend: attendPadded() });
    return this.layer_norm.forward(hidden);
  }
}

function create(file: Config): EncoderDecoder<AudioEncoder> {
  const aliases = { ...bartAliases, num_key_value_heads: 'encoder_attention_heads' };
  const config = withAliases(file, aliases).withDefaults(defaults);
  const decoder = new TransformerDecoder(
    {
      ...readHalf(config, 'decoder'),
      ...shared,
      positions: config.count('max_target_positions', 448, mostPositions),
      tied: config.flag('tie_word_embeddings', true),
    },
    {
      tokens: 'embed_tokens',
      positions: 'embed_positions',
      blocks: 'layers',
      block: blockOf('decoder', 'normBefore'),
      finalNorm: 'layer_norm',
    },
  );
  return new EncoderDecoder(new WhisperEncoder(config), decoder);
}

export const whisper: Architecture = {
  speechToText: { create, rename: (key) => renameHalves(key).replace(/^proj_out\./, 'lm_head.') },
};
