// ResNet. The fields are named as in transformers, less its wrappers.
import { Config } from '../../io/json.js';
import type { SettingRules } from '../../io/json.js';
import { BatchNorm2d, Conv2d, Linear, Module, ModuleList, Sequential } from '../../nn/index.js';
import { maxPool2d } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';
import { noteModule } from '../../tensor/weights.js';
import type { Architecture } from '../architecture.js';
import { maxLayers, readActivation } from '../blocks/settings.js';
import type { Activation } from '../blocks/settings.js';
import type { Finishing } from '../weights.js';

export interface ResNetConfig {
  readonly stemChannels: number;
  readonly stages: readonly { readonly channels: number; readonly depth: number; readonly stride: number }[];
  readonly bottleneck: boolean;
  /** Puts a bottleneck's stride on its first 1x1 convolution, and not on the 3x3. */
  readonly stridesFirst: boolean;
  readonly activation: Activation;
}

/** How many times a bottleneck narrows. */
const reduction = 4;

class ConvLayer extends Module implements Finishing {
  readonly convolution: Conv2d;
  normalization: BatchNorm2d | undefined;

  constructor(inputs: number, outputs: number, size: number, stride = 1) {
    super();
    this.convolution = new Conv2d(inputs, outputs, size, { stride, padding: size >> 1, bias: false });
    this.normalization = new BatchNorm2d(outputs);
  }

  forward(input: Tensor): Tensor {
    const convolved = this.convolution.forward(input);
    return this.normalization?.forward(convolved) ?? convolved;
  }

  /** Folds the norm into the convolution. `compile` would do so too, but must keep the unfolded weight beside its own. */
  async afterLoading(): Promise<void> {
    const { convolution, normalization } = this;
    if (normalization === undefined) return;
    const { weight: gain = 1, bias: shift = 0, running_mean: mean, running_var: variance, eps } = normalization;
    const scale = variance.add(eps).rsqrt().mul(gain);
    const unfolded = convolution.weight;
    convolution.weight = unfolded.mul(scale.reshape([-1, 1, 1, 1]));
    convolution.bias = mean.mul(scale).neg().add(shift);
    this.normalization = undefined;
    unfolded.dispose();
    await convolution.bias.data();
  }
}

class Block extends Module {
  readonly shortcut: ConvLayer | undefined;
  readonly layer: ModuleList<ConvLayer>;
  readonly #activation: Activation;

  constructor(inputs: number, outputs: number, stride: number, { bottleneck, stridesFirst, activation }: ResNetConfig) {
    super();
    const narrow = Math.floor(outputs / reduction);
    this.shortcut = inputs !== outputs || stride > 1 ? new ConvLayer(inputs, outputs, 1, stride) : undefined;
    this.layer = new ModuleList(
      bottleneck
        ? [
            new ConvLayer(inputs, narrow, 1, stridesFirst ? stride : 1),
            new ConvLayer(narrow, narrow, 3, stridesFirst ? 1 : stride),
            new ConvLayer(narrow, outputs, 1),
          ]
        : [new ConvLayer(inputs, outputs, 3, stride), new ConvLayer(outputs, outputs, 3)],
    );
    this.#activation = activation;
  }

  forward(input: Tensor): Tensor {
    const [first, ...others] = this.layer;
    // As in transformers, the config's activation is only for the sum.
    const branch = others.reduce((hidden, layer) => layer.forward(hidden.relu()), first.forward(input));
    return this.#activation(branch.add(this.shortcut?.forward(input) ?? input));
  }
}

/** The layers under the head. */
export class ResNet extends Module {
  readonly embedder: ConvLayer;
  readonly stages: Sequential;
  readonly #activation: Activation;

  constructor(config: ResNetConfig) {
    super();
    const widths = [config.stemChannels, ...config.stages.map(({ channels }) => channels)];
    this.embedder = new ConvLayer(3, widths[0], 7, 2);
    this.stages = new Sequential(
      ...config.stages.map(({ channels, depth, stride }, index) => {
        const others = Array.from({ length: depth - 1 }, () => new Block(channels, channels, 1, config));
        return new Sequential(new Block(widths[index], channels, stride, config), ...others);
      }),
    );
    this.#activation = config.activation;
  }

  /** The last stage's result, [batch, channels, height, width]. */
  features(pixels: Tensor): Tensor {
    noteModule(this);
    const stem = maxPool2d(this.#activation(this.embedder.forward(pixels)), 3, { stride: 2, padding: 1 });
    return this.stages.forward(stem);
  }
}

export class ResNetClassifier extends ResNet {
  readonly classifier: Linear;

  constructor(config: ResNetConfig, labels: number) {
    super(config);
    this.classifier = new Linear(config.stages[config.stages.length - 1].channels, labels);
  }

  forward(pixels: Tensor): Tensor {
    return this.classifier.forward(this.features(pixels).mean([2, 3]));
  }
}

const maxStages = 16;

const rules: SettingRules = {
  applied: [
    ['embedding_size', 'hidden_sizes', 'depths', 'layer_type', 'hidden_act'],
    ['downsample_in_first_stage', 'downsample_in_bottleneck'],
  ].flat(),
  inert: ['out_features', 'out_indices'],
  refused: { num_channels: [3] },
};

function readCounts(config: Config, key: string, byDefault: readonly number[], limit?: number): number[] {
  const items = config.get(key) ?? byDefault;
  if (!Array.isArray(items) || items.length < 1 || items.length > maxStages) {
    throw config.error(`${key} must be a list of 1 to ${maxStages} numbers`);
  }
  return items.map((item: unknown) => new Config(config.source, { [key]: item }).count(key, undefined, limit));
}

export function readResNet(config: Config): ResNetConfig {
  config.checkSettings(rules);
  const widths = readCounts(config, 'hidden_sizes', [256, 512, 1024, 2048]);
  const depths = readCounts(config, 'depths', [3, 4, 6, 3], maxLayers);
  if (widths.length !== depths.length) throw config.error('hidden_sizes and depths differ in length');
  const firstStride = config.flag('downsample_in_first_stage', false) ? 2 : 1;
  return {
    stemChannels: config.count('embedding_size', 64),
    stages: widths.map((channels, index) => ({ channels, depth: depths[index], stride: index > 0 ? 2 : firstStride })),
    bottleneck: config.oneOf('layer_type', ['basic', 'bottleneck'], 'bottleneck') === 'bottleneck',
    stridesFirst: config.flag('downsample_in_bottleneck', false),
    activation: readActivation(config, 'hidden_act', 'relu'),
  };
}

export const resnet: Architecture = {
  imageClassifier: {
    create: (config, { labels }) => new ResNetClassifier(readResNet(config), labels),
    rename: (key) =>
      key
        .replace(/^resnet\.(?:embedder|encoder)\./, '')
        .replace('.layers.', '.')
        .replace(/^classifier\.1\./, 'classifier.'),
    processor: 'ConvNext',
  },
};
