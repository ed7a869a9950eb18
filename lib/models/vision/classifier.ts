import { checkLimit } from '../../serving/scheduler.js';
import { checkOptions } from '../../tensor/arguments.js';
import type { Device, Tensor } from '../../tensor/index.js';
import type { Activation } from '../layer-config.js';
import { checkFinite } from '../runner.js';
import type { RunnerSettings } from '../runner.js';
import { ServedModel } from '../served-model.js';
import type { ImageModule } from './architectures.js';
import { ImageRunner } from './image-runner.js';
import { imageTensor } from './image.js';
import type { RawImage } from './image.js';
import type { ImageProcessor } from './processor.js';

export interface ClassifyOptions {
  /** How many labels to return. The default is 5, and `Infinity` gives all. */
  topK?: number;
  signal?: AbortSignal;
}

export interface Prediction {
  label: string;
  /** From 0 to 1, except for a regression model. */
  score: number;
}

interface Parts {
  readonly module: ImageModule;
  readonly processor: ImageProcessor;
  readonly labels: readonly string[];
  readonly toScores: Activation;
}

/** Says what images show. Concurrent calls share batches. Get one from `loadImageClassifier`. */
export class ImageClassifier extends ServedModel<ImageModule> {
  /** In the order of the module's logits. */
  readonly labels: readonly string[];
  readonly #processor: ImageProcessor;
  readonly #runner: ImageRunner;
  readonly #device: Device;

  /** @internal */
  constructor({ module, processor, labels, toScores }: Parts, settings: RunnerSettings) {
    const runner = new ImageRunner(processor, (pixels) => toScores(module.forward(pixels)), settings);
    super(module, runner);
    this.labels = Object.freeze(labels);
    this.#processor = processor;
    this.#runner = runner;
    this.#device = settings.device;
  }

  /** The likeliest labels, best first. The image may have any size. */
  async classify(image: RawImage, options?: ClassifyOptions): Promise<Prediction[]> {
    const op = 'classify';
    const { topK = 5, signal } = checkOptions(op, options, ['topK', 'signal']);
    checkLimit(op, 'topK', topK);
    const [scores] = await this.#runner.run([imageTensor(op, image, this.#device)], signal);
    checkFinite(op, 'the image', scores);
    const predictions = this.labels.map((label, id) => ({ label, score: scores[id] }));
    return predictions.sort((first, second) => second.score - first.score).slice(0, topK);
  }

  /** What `module` takes, float32 [1, 3, height, width]: resized, cropped and normalised as the model's files say. */
  preprocess(image: RawImage): Tensor {
    return this.#processor.process(imageTensor('preprocess', image, this.#device));
  }
}
