// BART, which writes text, or gives a text its label by the decoder's state at the last end token.
import type { Config } from '../../io/json.js';
import { Linear, Module } from '../../nn/index.js';
import { arange, where } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';
import { noteModule } from '../../tensor/weights.js';
import type { Architecture, SequenceClassifier } from '../architecture.js';
import { attendPacked, attendPadded } from '../blocks/attend.js';
import type { Attend } from '../blocks/attend.js';
import { maxPositions } from '../blocks/decoder-settings.js';
import { TransformerDecoder } from '../blocks/decoder.js';
import { EncoderDecoder, memoriesOf, shareTokens } from '../blocks/encoder-decoder.js';
import { TransformerEncoder } from '../blocks/encoder.js';
import { bartAliases, blockOf, readHalf, renameHalves, withAliases } from '../blocks/halves.js';
import { placeStep } from '../blocks/place.js';
import type { Positions } from '../blocks/rotary.js';
import type { TransformerConfig, TransformerKeys } from '../blocks/transformer.js';
import { toPadded } from '../text/packed-tokens.js';
import type { PackedTokens } from '../text/packed-tokens.js';
import { poolings } from '../text/pooling.js';

const defaults = {
  vocab_size: 50265,
  d_model: 1024,
  encoder_layers: 12,
  encoder_attention_heads: 16,
  encoder_ffn_dim: 4096,
  decoder_layers: 12,
  decoder_attention_heads: 16,
  decoder_ffn_dim: 4096,
};

function createHalves(file: Config): [TransformerEncoder, TransformerDecoder] {
  const config = withAliases(file, bartAliases).withDefaults(defaults);
  const read = (half: 'encoder' | 'decoder'): TransformerConfig => ({
    ...readHalf(config, half),
    positions: config.count('max_position_embeddings', 1024, maxPositions),
    firstPosition: 2,
    embeddingScale: config.flag('scale_embedding', false) ? Math.sqrt(config.count('d_model')) : undefined,
  });
  const keysOf = (half: 'encoder' | 'decoder'): TransformerKeys => ({
    tokens: 'embed_tokens',
    positions: 'embed_positions',
    embeddingNorm: 'layernorm_embedding',
    blocks: 'layers',
    block: blockOf(half, 'normOfSum'),
  });
  const tied = config.flag('tie_word_embeddings', true);
  const encoder = new TransformerEncoder(read('encoder'), keysOf('encoder'));
  const decoder = new TransformerDecoder({ ...read('decoder'), tied }, keysOf('decoder'));
  shareTokens(encoder, decoder);
  return [encoder, decoder];
}

/** The decoder reads the same text as the encoder, one token later. */
class BartClassifier extends Module implements SequenceClassifier {
  readonly model: TransformerDecoder;
  readonly encoder: TransformerEncoder;
  readonly positions: number;
  readonly #head: (pooled: Tensor) => Tensor;
  readonly #startId: number;
  readonly #endId: number;

  constructor(config: Config, labels: number) {
    super();
    [this.encoder, this.model] = createHalves(config);
    const { hiddenSize, positions } = this.encoder;
    const dense = placeStep(this, 'classification_head.dense', new Linear(hiddenSize, hiddenSize));
    const output = placeStep(this, 'classification_head.out_proj', new Linear(hiddenSize, labels));
    this.positions = positions;
    this.#head = (pooled) => output(dense(pooled).tanh());
    this.#startId = config.nonNegative('decoder_start_token_id', 2);
    this.#endId = config.nonNegative('eos_token_id', 2);
  }

  forward(ids: Tensor, mask: Tensor): Tensor {
    noteModule(this);
    const encoded = this.encoder.forward(ids, mask);
    const later = this.#oneLater(ids, arange(ids.size(1), { device: ids.device }));
    const hidden = this.#decode(later, { start: 0, length: ids.size(1) }, encoded, attendPadded(), attendPadded(mask));
    return this.#classify(hidden, ids, mask.ne(0));
  }

  forwardPacked(tokens: PackedTokens): Tensor {
    noteModule(this);
    const { ids, positions, isToken } = tokens;
    const later = this.#oneLater(ids, positions);
    const attend = attendPacked(tokens);
    const hidden = this.#decode(later, positions, this.encoder.forwardPacked(tokens), attend, attend);
    return this.#classify(toPadded(tokens, hidden), toPadded(tokens, ids), isToken);
  }

  #oneLater(ids: Tensor, positions: Tensor): Tensor {
    const before = arange(ids.size(-1), { device: ids.device }).sub(1).clamp({ min: 0 });
    return where(positions.eq(0), this.#startId, ids.indexSelect(-1, before));
  }

  #decode(ids: Tensor, positions: Positions, encoded: Tensor, attend: Attend, recall: Attend): Tensor {
    const memories = memoriesOf(this.model, encoded);
    return this.model.forward(ids, positions, (layer) => ({ attend, memory: { ...memories[layer], attend: recall } }));
  }

  #classify(hidden: Tensor, ids: Tensor, isToken: Tensor): Tensor {
    return this.#head(poolings.lasttoken(hidden, ids.eq(this.#endId).logicalAnd(isToken).unsqueeze(2)));
  }
}

const headBias = 'final_logits_bias';

/** fairseq's checkpoints left a `version` in each half. */
const rename = (key: string): string | undefined => (key.endsWith('coder.version') ? undefined : renameHalves(key));

export const bart: Architecture = {
  textToText: {
    create: (config) => new EncoderDecoder(...createHalves(config), { headBias: true }),
    rename: (key) => (key === headBias ? 'lm_head.bias' : rename(key)),
    convert: (key, weight) => (key === headBias ? weight.flatten() : weight),
    optional: ['lm_head.bias'],
  },
  sequenceClassifier: { create: (config, labels) => new BartClassifier(config, labels), rename },
};
