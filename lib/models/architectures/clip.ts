// CLIP: two towers that give texts and images vectors in one space. A checkpoint may hold either one alone.
import type { Config } from '../../io/json.js';
import { Linear } from '../../nn/index.js';
import { where } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';
import type { Architecture, ImageShape, WeightMap } from '../architecture.js';
import type { BlockKeys } from '../blocks/block.js';
import { TransformerEncoder } from '../blocks/encoder.js';
import { maxLayers, readActivation, splitIntoHeads } from '../blocks/settings.js';
import { VisionTransformer } from '../blocks/vision-transformer.js';
import type { VisionTransformerConfig, VisionTransformerKeys } from '../blocks/vision-transformer.js';
import { savedClasses } from '../tasks.js';
import { tokenWithMost } from '../text/pooling.js';
import { checkImageSize, readVit } from './vit.js';

const block: BlockKeys = {
  attention: {
    normBefore: 'layer_norm1',
    query: 'self_attn.q_proj',
    key: 'self_attn.k_proj',
    value: 'self_attn.v_proj',
    output: 'self_attn.out_proj',
  },
  feedForward: { normBefore: 'layer_norm2', up: 'mlp.fc1', down: 'mlp.fc2' },
};

/** An older `..._config_dict` takes the place of the tower's whole config. */
function towerOf(config: Config, name: 'text' | 'vision'): Config {
  const key = config.has(`${name}_config_dict`) ? `${name}_config_dict` : `${name}_config`;
  const tower = config.get('model_type') === 'clip' ? config.object(key) : config;
  return tower.withDefaults({ hidden_act: 'quick_gelu', layer_norm_eps: 1e-5 });
}

/** The length of a projected vector, if the checkpoint has the projection. */
function readProjection(config: Config): number | undefined {
  const isBare = savedClasses(config).some((name) =>
    /^CLIP(?:TextModel|VisionModel|ForImageClassification)$/.test(name),
  );
  return isBare ? undefined : config.count('projection_dim', 512);
}

const project = (inputs: number, outputs: number | undefined): Linear | undefined =>
  outputs === undefined ? undefined : new Linear(inputs, outputs, { bias: false });

class ClipText extends TransformerEncoder {
  readonly text_projection: Linear | undefined;
  readonly pooledSize: number;
  readonly #endId: number;

  constructor(config: Config, projection: number | undefined) {
    const [hiddenSize, heads] = [config.count('hidden_size', 512), config.count('num_attention_heads', 8)];
    config.checkSettings({ applied: [], inert: [], refused: { is_causal: [true] } });
    const settings = {
      hiddenSize,
      heads,
      headSize: splitIntoHeads(config, hiddenSize, heads),
      causal: true,
      vocabularySize: config.count('vocab_size', 49408),
      positions: config.count('max_position_embeddings', 77),
      layers: config.count('num_hidden_layers', 12, maxLayers),
      intermediateSize: config.count('intermediate_size', 2048),
      activation: readActivation(config, 'hidden_act', 'quick_gelu'),
      norm: { kind: 'layer', eps: config.nonNegative('layer_norm_eps') },
    } as const;
    const keys = { tokens: 'token_embedding', positions: 'position_embedding', finalNorm: 'final_layer_norm' };
    super(settings, { ...keys, blocks: 'layers', block });
    this.text_projection = project(hiddenSize, projection);
    this.pooledSize = projection ?? hiddenSize;
    this.#endId = config.number('eos_token_id', 49407);
  }

  /** The first end token stands for the text. Early configs wrongly say that it is 2, and it is then the highest id. */
  pool(hidden: Tensor, ids: Tensor, isToken: Tensor): Tensor {
    const ranks = this.#endId === 2 ? ids : ids.eq(this.#endId).to('int32');
    const pooled = tokenWithMost(hidden, where(isToken, ranks, -1).unsqueeze(2));
    return this.text_projection?.forward(pooled) ?? pooled;
  }
}

const visionKeys: VisionTransformerKeys = {
  patches: 'patch_embedding',
  classToken: 'class_embedding',
  positions: 'position_embedding.weight',
  embeddingNorm: 'pre_layrnorm',
  blocks: 'layers',
  block,
};

function readVision(config: Config, shape: ImageShape): VisionTransformerConfig {
  const tower = towerOf(config, 'vision').withDefaults({ patch_size: 32 });
  return checkImageSize(tower, { ...readVit(tower), attentionBias: true, patchBias: false }, shape);
}

class ClipVision extends VisionTransformer {
  readonly visual_projection: Linear | undefined;
  readonly dimensions: number;

  constructor(config: VisionTransformerConfig, projection: number | undefined) {
    super(config, { ...visionKeys, finalNorm: 'post_layernorm' });
    this.visual_projection = project(config.hiddenSize, projection);
    this.dimensions = projection ?? config.hiddenSize;
  }

  forward(pixels: Tensor): Tensor {
    const pooled = this.hiddenStates(pixels).select(1, 0);
    return this.visual_projection?.forward(pooled) ?? pooled;
  }
}

class ClipClassifier extends VisionTransformer {
  readonly classifier: Linear;

  constructor(config: VisionTransformerConfig, labels: number) {
    super(config, visionKeys);
    this.classifier = new Linear(config.hiddenSize, labels);
  }

  forward(pixels: Tensor): Tensor {
    return this.classifier.forward(this.hiddenStates(pixels).slice(1, 1).mean(1));
  }
}

/** `other` is how the keys of the other tower begin. */
function weightsWithout(other: RegExp): WeightMap {
  return {
    rename: (key) =>
      other.test(key) || /^logit_scale$|\.position_ids$/.test(key)
        ? undefined
        : key.replace(/^(?:(?:text|vision)_model\.)?(?:embeddings\.|encoder\.)?/, ''),
    isSpare: (key) => /^classifier\.|post_layernorm\.|_projection\./.test(key),
  };
}

const visionParts = {
  ...weightsWithout(/^text_/),
  convert: (key: string, weight: Tensor) =>
    /(?:class_embedding|position_embedding\.weight)$/.test(key) ? weight.reshape([1, -1, weight.size(-1)]) : weight,
  processor: 'CLIP',
};

export const clipText: Architecture = {
  textEncoder: {
    ...weightsWithout(/^vis(?:ion|ual)_/),
    create(config) {
      if (!savedClasses(config).includes('CLIPForImageClassification'))
        return new ClipText(towerOf(config, 'text'), readProjection(config));
      throw config.error('the checkpoint has no tower for texts: load it with loadImageClassifier');
    },
  },
};

export const clipVision: Architecture = {
  imageEncoder: {
    ...visionParts,
    create: (config, shape) => new ClipVision(readVision(config, shape), readProjection(config)),
  },
};

export const clip: Architecture = {
  ...clipText,
  ...clipVision,
  imageClassifier: {
    ...visionParts,
    create: (config, shape) => new ClipClassifier(readVision(config, shape), shape.labels),
  },
};
