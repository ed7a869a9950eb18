// A decoder that also attends to what an encoder has made of a text or a sound, which is called its source.
import { Embedding } from '../../nn/index.js';
import type { Module } from '../../nn/index.js';
import { constant } from '../../nn/initial.js';
import { checkTensor } from '../../tensor/apply.js';
import { checkArity, checkOptions } from '../../tensor/arguments.js';
import { stack } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';
import { noteModule } from '../../tensor/weights.js';
import { LanguageModel } from '../decoders/language-model.js';
import type { CachedLayer } from '../decoders/page-store.js';
import { attendPadded } from './attend.js';
import type { Attend } from './attend.js';
import type { Memory } from './attention.js';
import type { BlockContext } from './block.js';
import type { TransformerDecoder } from './decoder.js';
import { place } from './place.js';

export interface AudioEncoder extends Module {
  /** The frames and the mel bands of the spectrogram that it takes. */
  readonly frames: number;
  readonly bands: number;
  /** The length of its result. */
  readonly positions: number;
  /** From [batch, bands, frames] to [batch, positions, hiddenSize]. */
  forward(features: Tensor): Tensor;
}

export interface EncoderDecoderOptions {
  /** Multiplies the last hidden state, before the head. */
  readonly outputScale?: number;
  /** Whether the head has a bias. The default is false. */
  readonly headBias?: boolean;
}

/** @internal What each block's cross-attention looks at. */
export function memoriesOf(decoder: TransformerDecoder, encoded: Tensor): Memory[] {
  return Array.from(decoder.blockList, ({ crossAttention }) => {
    if (crossAttention === undefined) throw new TypeError('forward: each block of the decoder needs cross-attention');
    return crossAttention.remember(encoded);
  });
}

/**
 * @internal Gives both halves one table of tokens. A checkpoint may have it under the key of either, or as `shared`, which
 * is put into the decoder so that it comes before the head, which may have weights of its own.
 */
export function shareTokens(encoder: { readonly tokenTable: Embedding }, decoder: TransformerDecoder): void {
  const { weight } = decoder.tokenTable;
  const shared = place(decoder, 'shared', new Embedding(weight.size(0), weight.size(1)));
  shared().weight = encoder.tokenTable.weight = weight;
}

/** Its fields are the `encoder`, the decoder as `model`, and `lm_head`. */
export class EncoderDecoder<Encoder extends Module = Module> extends LanguageModel {
  readonly encoder: Encoder;
  readonly #outputScale: number | undefined;

  constructor(encoder: Encoder, decoder: TransformerDecoder, options?: EncoderDecoderOptions) {
    checkArity('EncoderDecoder', arguments, 3);
    const { outputScale, headBias } = checkOptions('EncoderDecoder', options, ['outputScale', 'headBias']);
    super(decoder);
    this.encoder = encoder;
    this.#outputScale = outputScale;
    if (headBias === true) this.lm_head.bias = constant('EncoderDecoder', [decoder.config.vocabularySize], 0);
  }

  /**
   * The logits, [batch, length, vocabulary], of `ids`, [batch, length]. `encoded` is what the encoder gave, and `mask`
   * has 0 for its padding.
   */
  decode(ids: Tensor, encoded: Tensor, mask?: Tensor): Tensor {
    checkArity('decode', arguments, 3);
    const { shape } = checkTensor('decode', ids);
    if (shape.length !== 2 || shape[1] > this.positions)
      throw new RangeError(`decode: ids must be [batch, at most ${this.positions}], not [${shape.join(', ')}]`);
    const memories = memoriesOf(this.model, checkTensor('decode', encoded));
    const [attend, recall] = [attendPadded(), attendPadded(mask)];
    const contextAt = (layer: number): BlockContext => ({ attend, memory: { ...memories[layer], attend: recall } });
    return this.logitsOf(this.model.forward(ids, { start: 0, length: shape[1] }, contextAt));
  }

  /** Throws: the decoder cannot run without a source. Call `decode`. */
  override hiddenStates(): never {
    throw new TypeError('forward: this model has an encoder: call module.decode(ids, module.encoder.forward(...))');
  }

  /** @internal A source's keys and values lie in blocks of the same form as the decoder's own, so no window frees any. */
  override get cachedLayers(): CachedLayer[] {
    return super.cachedLayers.map((layer) => ({ ...layer, window: Infinity }));
  }

  /** @internal From [tokens, hiddenSize] to their keys and values, [2 * layers, tokens, heads, features]. */
  remember(encoded: Tensor): Tensor {
    noteModule(this);
    return stack(memoriesOf(this.model, encoded).flatMap(({ key, value }) => [key, value]));
  }

  /** @internal */
  override logitsAt(
    ids: Tensor,
    positions: Tensor,
    rows: Tensor,
    attendAt: (layer: number) => Attend,
    isLong?: Tensor,
    memoryAt?: (layer: number) => BlockContext['memory'],
  ): Tensor {
    const contextAt = (layer: number): BlockContext => ({ attend: attendAt(layer), memory: memoryAt?.(layer) });
    const hidden = this.model.forward(ids.unsqueeze(0), positions, contextAt, isLong);
    return this.logitsOf(hidden.squeeze(0).indexSelect(0, rows));
  }

  /** The logits of the decoder's hidden states. */
  override logitsOf(hidden: Tensor): Tensor {
    return super.logitsOf(this.#outputScale === undefined ? hidden : hidden.mul(this.#outputScale));
  }
}
