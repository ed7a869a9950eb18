import { describeValue } from '../../support/describe.js';
import { checkFlag, checkOptions } from '../../tensor/arguments.js';
import type { ImageEncoder } from '../architecture.js';
import { loadModel } from '../load.js';
import type { ModelOptions } from '../options.js';
import { toUnitLength } from '../unit-length.js';
import { ImageModel, loadImageParts } from './image-model.js';
import type { ImageParts } from './image-model.js';
import type { RawImage } from './image.js';

export interface EmbedImageOptions {
  /** With true, each vector is scaled to length 1. */
  normalize?: boolean;
  signal?: AbortSignal;
}

/** Turns images into vectors. Concurrent calls share batches. Get one from `loadImageEmbedder`. */
export class ImageEmbedder extends ImageModel<ImageEncoder> {
  /** The length of a vector. */
  readonly dimensions: number;

  /** @internal */
  constructor(parts: ImageParts<ImageEncoder>) {
    super({ op: 'embed', name: 'embedder' }, parts, (pixels) => parts.module.forward(pixels));
    this.dimensions = parts.module.dimensions;
  }

  /** A vector for each image. The images may have any sizes. */
  async embed(images: readonly RawImage[], options?: EmbedImageOptions): Promise<Float32Array[]> {
    const op = 'embed';
    const { normalize = false, signal } = checkOptions(op, options, ['normalize', 'signal']);
    checkFlag(op, 'normalize', normalize);
    if (!Array.isArray(images)) throw new TypeError(`${op}: expected an array of images, not ${describeValue(images)}`);
    const vectors = await this.run(images, signal);
    return normalize ? vectors.map(toUnitLength) : vectors;
  }
}

/** @internal */
export function load(nameOrFolder: string, options?: ModelOptions): Promise<ImageEmbedder> {
  return loadModel(
    'loadImageEmbedder',
    nameOrFolder,
    options,
    async (checkpoint) => new ImageEmbedder(await loadImageParts(checkpoint, checkpoint.architecture.imageEncoder, 0)),
  );
}
