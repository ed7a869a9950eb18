// What the tasks over images share.
import type { Module } from '../../nn/index.js';
import type { Device, Tensor } from '../../tensor/index.js';
import type { ImageNetwork } from '../architecture.js';
import type { Checkpoint } from '../load.js';
import { checkFinite } from '../runner.js';
import type { ModelNames, RunnerSettings } from '../runner.js';
import { ServedModel } from '../served-model.js';
import { loadWeights } from '../weights.js';
import { createImageRunner } from './image-runner.js';
import type { ImageRunner } from './image-runner.js';
import { imageTensor } from './image.js';
import type { RawImage } from './image.js';
import { readProcessorConfig } from './processor-config.js';
import { ImageProcessor } from './processor.js';

/** @internal */
export interface ImageParts<Network extends Module> {
  readonly module: Network;
  readonly processor: ImageProcessor;
  readonly settings: RunnerSettings;
}

export abstract class ImageModel<Network extends Module> extends ServedModel<Network> {
  readonly #op: string;
  readonly #processor: ImageProcessor;
  readonly #runner: ImageRunner;
  readonly #device: Device;

  /** @internal */
  constructor(names: ModelNames, parts: ImageParts<Network>, forward: (pixels: Tensor) => Tensor) {
    const { module, processor, settings } = parts;
    const runner = createImageRunner(names, processor, forward, settings);
    super(module, runner);
    this.#op = names.op;
    this.#processor = processor;
    this.#runner = runner;
    this.#device = settings.device;
  }

  /** What `module` takes, float32 [1, 3, height, width]: resized, cropped and normalised as the model's files say. */
  preprocess(image: RawImage): Tensor {
    return this.#processor.process(imageTensor('preprocess', image, this.#device));
  }

  /** @internal Each image's row of the result. */
  protected async run(images: readonly RawImage[], signal: AbortSignal | undefined): Promise<Float32Array[]> {
    const op = this.#op;
    const isAlone = images.length === 1;
    const copies = Array.from(images, (image, at) =>
      imageTensor(isAlone ? op : `${op}: image ${at}`, image, this.#device),
    );
    const rows = await this.#runner.run(copies, signal);
    return rows.map((row, at) => checkFinite(op, isAlone ? 'the image' : `image ${at}`, row));
  }
}

/** @internal Reads the preprocessing, makes the network and loads its weights. */
export async function loadImageParts<Network extends Module>(
  checkpoint: Pick<Checkpoint, 'files' | 'config' | 'settings'>,
  network: ImageNetwork<Network>,
  labels: number,
): Promise<ImageParts<Network>> {
  const { files, config, settings } = checkpoint;
  const preprocessing = await readProcessorConfig(files, config, network);
  const { height, width, varies = false } = preprocessing;
  const module = network.create(config, { height, width, varies, labels });
  await loadWeights(module, checkpoint, network);
  return { module, processor: new ImageProcessor(preprocessing, settings.device), settings };
}
