import { checkLimit } from '../../serving/scheduler.js';
import { checkOptions } from '../../tensor/arguments.js';
import type { Device, Tensor } from '../../tensor/index.js';
import type { ImageModule } from '../architecture.js';
import type { Activation } from '../blocks/settings.js';
import { bestLabels, readLabels, readScoring } from '../labels.js';
import type { Prediction } from '../labels.js';
import { loadModel } from '../load.js';
import type { ModelOptions } from '../options.js';
import { checkFinite } from '../runner.js';
import type { RunnerSettings } from '../runner.js';
import { ServedModel } from '../served-model.js';
import { loadWeights } from '../weights.js';
import { createImageRunner } from './image-runner.js';
import type { ImageRunner } from './image-runner.js';
import { imageTensor } from './image.js';
import type { RawImage } from './image.js';
import { readProcessorConfig } from './processor-config.js';
import { ImageProcessor } from './processor.js';

export interface ClassifyOptions {
  /** How many labels to return. The default is 5, and `Infinity` gives all. */
  topK?: number;
  signal?: AbortSignal;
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
    const names = { op: 'classify', name: 'classifier' };
    const runner = createImageRunner(names, processor, (pixels) => toScores(module.forward(pixels)), settings);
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
    return bestLabels(this.labels, checkFinite(op, 'the image', scores), topK);
  }

  /** What `module` takes, float32 [1, 3, height, width]: resized, cropped and normalised as the model's files say. */
  preprocess(image: RawImage): Tensor {
    return this.#processor.process(imageTensor('preprocess', image, this.#device));
  }
}

/** @internal */
export function load(nameOrFolder: string, options?: ModelOptions): Promise<ImageClassifier> {
  return loadModel('loadImageClassifier', nameOrFolder, options, async (checkpoint) => {
    const { files, config, settings } = checkpoint;
    const network = checkpoint.architecture.imageClassifier;
    const preprocessing = await readProcessorConfig(files, config.string('image_processor_type', network.processor));
    const { height, width } = preprocessing;
    const labels = readLabels(config);
    const toScores = readScoring(config, labels.length);
    const module = network.create(config, { height, width, labels: labels.length });
    await loadWeights(module, checkpoint, network);
    const processor = new ImageProcessor(preprocessing, settings.device);
    return new ImageClassifier({ module, processor, labels, toScores }, settings);
  });
}
