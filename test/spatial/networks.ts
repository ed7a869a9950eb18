// Small networks of the usual kinds, with random weights.
import { batchNorm, conv2d, linear } from '../../lib/index.js';
import type { ConvOptions, Tensor } from '../../lib/index.js';
import { random } from '../support/compare.js';

export function convolution(inputs: number, outputs: number, size: number, options: ConvOptions = {}) {
  const channels = inputs / (options.groups ?? 1);
  const weight = random(outputs, channels, size, size).div(size * Math.sqrt(channels));
  return (x: Tensor) => conv2d(x, weight, undefined, { padding: size >> 1, ...options });
}

export function normalised(inputs: number, outputs: number, size: number, options?: ConvOptions) {
  const convolve = convolution(inputs, outputs, size, options);
  const [mean, weight, bias] = [random(outputs), random(outputs), random(outputs)];
  const variance = random(outputs).abs().add(0.5);
  return (x: Tensor) => batchNorm(convolve(x), mean, variance, { weight, bias });
}

function residualBlock(inputs: number, outputs: number, stride: number) {
  const [first, second] = [normalised(inputs, outputs, 3, { stride }), normalised(outputs, outputs, 3)];
  const shortcut = stride === 1 ? (x: Tensor) => x : normalised(inputs, outputs, 1, { stride });
  return (x: Tensor) => second(first(x).relu()).add(shortcut(x)).relu();
}

/** Has 8 convolutions. */
export function resNet(width: number) {
  const stem = normalised(3, width, 7, { stride: 2 });
  const blocks = [
    residualBlock(width, width, 1),
    residualBlock(width, 2 * width, 2),
    residualBlock(2 * width, 2 * width, 1),
  ];
  const [weight, bias] = [random(10, 2 * width), random(10)];
  return (image: Tensor) => {
    const pooled = stem(image).relu().maxPool2d(3, { stride: 2, padding: 1 });
    const features = blocks.reduce((x, block) => block(x), pooled);
    return linear(features.adaptiveAvgPool2d(1).flatten(1), weight, bias);
  };
}
