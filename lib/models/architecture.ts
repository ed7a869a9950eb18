// What an architecture offers to the tasks: backbones, and the keys of the heads that transformers puts on them.
import type { Config } from '../io/json.js';
import type { Module } from '../nn/index.js';
import type { Tensor } from '../tensor/index.js';
import type { TransformerDecoder } from './blocks/decoder.js';
import type { TextEncoder } from './blocks/encoder.js';
import type { NormConfig } from './blocks/norm.js';
import type { Activation } from './blocks/settings.js';
import type { PoolingMode } from './text/pooling.js';

/** How a checkpoint's tensors become a module's. */
export interface WeightMap {
  /** From a checkpoint's key to the module's. `undefined` leaves the tensor out. */
  readonly rename: (key: string) => string | undefined;
  /** For a tensor that the checkpoint keeps in another form. It gets the checkpoint's key. */
  readonly convert?: (key: string, weight: Tensor) => Tensor;
}

/** A module of an architecture, and its place in a checkpoint. */
export interface Network<Made extends Module, Extra extends unknown[] = []> extends WeightMap {
  /** Makes it from config.json, with initial weights. It refuses the settings that it does not apply. */
  readonly create: (config: Config, ...extra: Extra) => Made;
}

/** A head over a text encoder, `classifier(norm(activation(dense(hidden))))`, by its whole keys in the checkpoint. */
export interface HeadLayout {
  readonly dense?: { readonly key: string; readonly activation: Activation; readonly bias?: boolean };
  readonly norm?: NormConfig & { readonly key: string };
  readonly classifier: { readonly key: string; readonly bias?: boolean };
}

/** A head that gives a whole text its logits. */
export interface SequenceHeadLayout extends HeadLayout {
  readonly dense: NonNullable<HeadLayout['dense']>;
  /** How the tokens become one vector. The default is `cls`, the first token. */
  readonly pooling?: PoolingMode;
}

export interface ImageModule extends Module {
  /** The logits, [batch, labels], of preprocessed pixels, [batch, 3, height, width]. */
  forward(pixels: Tensor): Tensor;
}

/** A network over images. `create` also gets the size of the preprocessed images, and the number of labels. */
export interface ImageNetwork<Made extends Module> extends Network<
  Made,
  [shape: { readonly height: number; readonly width: number; readonly labels: number }]
> {
  /** The image processor that it has where its files name none, such as `ViT`. */
  readonly processor: string;
}

/** The definition of a `model_type`. The parts that it has decide which loaders take it. */
export interface Architecture {
  /** For `loadEmbedder`, and under the heads. */
  readonly textEncoder?: Network<TextEncoder>;
  /** With a `textEncoder`, for `loadReranker`. */
  readonly sequenceHead?: (config: Config) => SequenceHeadLayout;
  /** For `loadGenerator`, which puts the checkpoint's `lm_head` over it. */
  readonly decoder?: Network<TransformerDecoder>;
  /** For `loadImageClassifier`. */
  readonly imageClassifier?: ImageNetwork<ImageModule>;
}
