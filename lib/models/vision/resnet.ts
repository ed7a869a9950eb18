// ResNet. The fields are named as in transformers, less its wrappers.
import { BatchNorm2d, Conv2d, Linear, Module, ModuleList, Sequential } from '../../nn/index.js';
import { maxPool2d } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';
import { noteModule } from '../../tensor/weights.js';
import type { Activation } from '../layer-config.js';
import { fieldsIn } from '../submodules.js';

export interface ResNetConfig {
  readonly stemChannels: number;
  readonly stages: readonly { readonly channels: number; readonly depth: number; readonly stride: number }[];
  readonly bottleneck: boolean;
  /** Puts a bottleneck's stride on its first 1x1 convolution, and not on the 3x3. */
  readonly stridesFirst: boolean;
  readonly activation: Activation;
  readonly labels: number;
}

/** How many times a bottleneck narrows. */
const reduction = 4;

class ConvLayer extends Module {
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

  /** `compile` would fold the norm too, but must keep the unfolded weight beside its own. */
  async foldNorm(): Promise<void> {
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

export class ResNet extends Module {
  readonly embedder: ConvLayer;
  readonly stages: Sequential;
  readonly classifier: Linear;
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
    this.classifier = new Linear(widths[config.stages.length], config.labels);
    this.#activation = config.activation;
  }

  forward(pixels: Tensor): Tensor {
    noteModule(this);
    const stem = maxPool2d(this.#activation(this.embedder.forward(pixels)), 3, { stride: 2, padding: 1 });
    return this.classifier.forward(this.stages.forward(stem).mean([2, 3]));
  }

  async afterLoading(): Promise<void> {
    for (const { child } of fieldsIn(this)) if (child instanceof ConvLayer) await child.foldNorm();
  }
}
