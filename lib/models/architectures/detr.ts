// DETR: a ResNet, an encoder over the places of its last stage, and a decoder in which each query may find one object.
import { Config } from '../../io/json.js';
import { Conv2d, Embedding, LayerNorm, Linear, Module, ModuleList } from '../../nn/index.js';
import { constant } from '../../nn/initial.js';
import { arange, cat, onesLike, stack, zerosLike } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';
import { noteModule } from '../../tensor/weights.js';
import type { Architecture, DetectionModule } from '../architecture.js';
import { attendPadded } from '../blocks/attend.js';
import type { Attention } from '../blocks/attention.js';
import { Block } from '../blocks/block.js';
import type { BlockKeys } from '../blocks/block.js';
import { place } from '../blocks/place.js';
import { ResNet } from '../blocks/resnet.js';
import type { ResNetConfig } from '../blocks/resnet.js';
import { maxLayers, readActivation, splitIntoHeads } from '../blocks/settings.js';
import { readResNet, renameResNetKey } from './resnet.js';
import { readTimmResNet, renameTimmKey } from './timm.js';

/** Only the last of the stages that a backbone hands out is used. */
function checkLastStage(config: Config, stages: number): void {
  for (const key of ['out_indices', '_out_indices', 'out_features', '_out_features']) {
    const last: unknown = [config.get(key) ?? -1].flat().at(-1);
    if (![-1, stages, `stage${stages}`, `layer${stages}`].some((name) => name === last))
      throw config.error(`${key} is not supported unless it ends with the last stage`);
  }
}

function readTimmBackbone(name: string, config: Config): ResNetConfig {
  checkLastStage(config, 4);
  config.checkSettings({ applied: [], inert: [], refused: { num_channels: [3], features_only: [true] } });
  return readTimmResNet(name, new Config(config.source, { output_stride: config.get('output_stride') }));
}

function readBackbone(config: Config): ResNetConfig {
  config.checkSettings({ applied: [], inert: [], refused: { num_channels: [3] } });
  const [own, options] = [config.object('backbone_config'), config.object('backbone_kwargs')];
  if (!config.has('backbone_config')) {
    config.oneOf('use_timm_backbone', [true], true);
    // As in transformers, these options take the place of `dilation`.
    if (Object.keys(options.fields).length > 0) return readTimmBackbone(config.string('backbone'), options);
    const stride = config.flag('dilation', false) ? 16 : 32;
    return readTimmBackbone(
      config.string('backbone', 'resnet50'),
      new Config(config.source, { output_stride: stride }),
    );
  }
  if (own.oneOf('model_type', ['resnet', 'timm_backbone'], 'resnet') !== 'resnet')
    return readTimmBackbone(own.string('backbone'), own);
  const settings = readResNet(own);
  checkLastStage(own, settings.stages.length);
  return settings;
}

const attentionKeys = (name: string): BlockKeys['attention'] => ({
  query: `${name}.q_proj`,
  key: `${name}.k_proj`,
  value: `${name}.v_proj`,
  output: `${name}.out_proj`,
  normOfSum: `${name}_layer_norm`,
});

function createBlocks(config: Config, side: 'encoder' | 'decoder', hiddenSize: number): ModuleList<Block> {
  const heads = config.count(`${side}_attention_heads`, 8);
  const settings = {
    hiddenSize,
    heads,
    headSize: splitIntoHeads(config, hiddenSize, heads),
    intermediateSize: config.count(`${side}_ffn_dim`, 2048),
    activation: readActivation(config, 'activation_function', 'relu'),
    norm: { kind: 'layer', eps: 1e-5 },
  } as const;
  const keys = {
    attention: attentionKeys('self_attn'),
    crossAttention: side === 'decoder' ? attentionKeys('encoder_attn') : undefined,
    feedForward: { up: 'fc1', down: 'fc2', normOfSum: 'final_layer_norm' },
  };
  const length = config.count(`${side}_layers`, 6, maxLayers);
  return new ModuleList(Array.from({ length }, () => new Block(settings, keys)));
}

/** The most rows or columns of places that have learned codes. */
const learnedPlaces = 50;

/** Gives each place of the backbone's result a code of its row and its column. */
class PlaceCodes extends Module {
  readonly row_embeddings: Embedding | undefined;
  readonly column_embeddings: Embedding | undefined;
  readonly #size: number;

  constructor(size: number, isLearned: boolean) {
    super();
    if (isLearned) [this.row_embeddings, this.column_embeddings] = [0, 1].map(() => new Embedding(learnedPlaces, size));
    this.#size = size;
  }

  /** From [batch, channels, height, width] to [height * width, 2 * size]. */
  forward(features: Tensor): Tensor {
    const grid = onesLike(features.select(0, 0).select(0, 0));
    const [rows, columns] = [this.row_embeddings, this.column_embeddings].map((table, axis) => {
      const ones = grid.select(1 - axis, 0);
      const codes =
        table?.forward(ones.cumsum(0).sub(1).to('int32')) ?? this.#waves(ones.cumsum(0).div(ones.sum().add(1e-6)));
      return codes.unsqueeze(1 - axis).mul(grid.unsqueeze(2));
    });
    return cat(this.row_embeddings === undefined ? [rows, columns] : [columns, rows], 2).flatten(0, 1);
  }

  /** Sines and cosines in turn, of places from 0 to 1. */
  #waves(places: Tensor): Tensor {
    const pairs = arange(this.#size / 2, { dtype: 'float32', device: places.device });
    const angles = places
      .mul(2 * Math.PI)
      .unsqueeze(1)
      .mul(pairs.mul((-2 * Math.log(10000)) / this.#size).exp());
    return stack([angles.sin(), angles.cos()], 2).flatten(1);
  }
}

class Detr extends Module implements DetectionModule {
  readonly backbone: ResNet;
  readonly input_projection: Conv2d;
  readonly position_embedding: PlaceCodes;
  readonly encoder: ModuleList<Block>;
  readonly decoder: ModuleList<Block>;
  readonly layernorm: LayerNorm;
  readonly class_labels_classifier: Linear;
  readonly bbox_predictor: ModuleList<Linear>;
  readonly #queries: () => Tensor;
  readonly #normsEachLayer: boolean;

  constructor(config: Config, labels: number) {
    super();
    config.checkSettings({ applied: [], inert: [], refused: { is_causal: [false] } });
    const size = config.count('d_model', 256);
    const isLearned = config.oneOf('position_embedding_type', ['sine', 'learned'], 'sine') === 'learned';
    if (size % (isLearned ? 2 : 4) !== 0)
      throw config.error(`a d_model of ${size} does not split into codes for rows and columns`);
    this.backbone = new ResNet(readBackbone(config));
    this.input_projection = new Conv2d(this.backbone.dimensions, size, 1);
    this.position_embedding = new PlaceCodes(size / 2, isLearned);
    this.encoder = createBlocks(config, 'encoder', size);
    this.decoder = createBlocks(config, 'decoder', size);
    this.layernorm = new LayerNorm(size);
    this.class_labels_classifier = new Linear(size, labels + 1);
    this.bbox_predictor = new ModuleList([size, size, 4].map((outputs) => new Linear(size, outputs)));
    this.#queries = place(
      this,
      'query_position_embeddings.weight',
      constant('Detr', [config.count('num_queries', 100), size], 0),
    );
    // In transformers, this setting for training changes the result too.
    this.#normsEachLayer = config.flag('auxiliary_loss', false);
  }

  forward(pixels: Tensor): { logits: Tensor; boxes: Tensor } {
    noteModule(this);
    const features = this.backbone.features(pixels);
    const [attend, places, queries] = [attendPadded(), this.position_embedding.forward(features), this.#queries()];
    let encoded = this.input_projection.forward(features).flatten(2).transpose(1, 2);
    for (const block of this.encoder) encoded = block.forward(encoded, { attend, positionCodes: places });
    let hidden = zerosLike(queries)
      .unsqueeze(0)
      .expand([pixels.size(0), -1, -1]);
    for (const block of this.decoder) {
      const memory = { ...(block.crossAttention as Attention).remember(encoded, places), attend };
      hidden = block.forward(hidden, { attend, positionCodes: queries, memory });
      if (this.#normsEachLayer) hidden = this.layernorm.forward(hidden);
    }
    hidden = this.layernorm.forward(hidden);
    const [first, second, third] = this.bbox_predictor;
    const boxes = third.forward(second.forward(first.forward(hidden).relu()).relu()).sigmoid();
    return { logits: this.class_labels_classifier.forward(hidden), boxes };
  }
}

function rename(key: string): string | undefined {
  const inner = /^model\.backbone\.(?:conv_encoder\.)?model\.(.*)/.exec(key)?.[1];
  if (inner !== undefined) {
    const own = /^(?:embedder|encoder)\./.test(inner) ? renameResNetKey(inner) : renameTimmKey(inner);
    return own && `backbone.${own}`;
  }
  return key
    .replace(/^model\.(?:backbone\.|decoder\.(?=layernorm))?/, '')
    .replace(/\.(?:layers|mlp)\./g, '.')
    .replace('.o_proj.', '.out_proj.');
}

export const detr: Architecture = {
  objectDetector: { create: (config, { labels }) => new Detr(config, labels), rename, processor: 'Detr' },
};
