import { checkNumber, checkOptions } from '../../tensor/arguments.js';
import { cat } from '../../tensor/index.js';
import type { Tensor } from '../../tensor/index.js';
import type { DetectionModule } from '../architecture.js';
import { readLabels } from '../labels.js';
import type { Prediction } from '../labels.js';
import { loadModel } from '../load.js';
import type { ModelOptions } from '../options.js';
import { ImageModel, loadImageParts } from './image-model.js';
import type { ImageParts } from './image-model.js';
import type { RawImage } from './image.js';

export interface DetectOptions {
  /** Only objects with a higher score are returned. The default is 0.5. */
  threshold?: number;
  signal?: AbortSignal;
}

export interface Detection extends Prediction {
  /** In whole pixels of the given image, from its top left corner. A box may reach past the image's edges. */
  box: { xmin: number; ymin: number; xmax: number; ymax: number };
}

/** A query's score, its label, and the corners of its box as parts of the image's sides. */
const rowLength = 6;

function rowsOf({ logits, boxes }: ReturnType<DetectionModule['forward']>): Tensor {
  const scores = logits.softmax(2).slice(2, 0, -1);
  const [centre, size] = boxes.chunk(2, 2);
  const best = [scores.amax(2, { keepdim: true }), scores.argmax(2, { keepdim: true }).float()];
  return cat([...best, centre.sub(size.mul(0.5)), centre.add(size.mul(0.5))], 2);
}

/** Finds objects in images. Concurrent calls share batches. Get one from `loadObjectDetector`. */
export class ObjectDetector extends ImageModel<DetectionModule> {
  /** In the order of the module's logits. */
  readonly labels: readonly string[];

  /** @internal */
  constructor(parts: ImageParts<DetectionModule>, labels: readonly string[]) {
    super({ op: 'detect', name: 'detector' }, parts, (pixels) => rowsOf(parts.module.forward(pixels)));
    this.labels = Object.freeze(labels);
  }

  /** The objects, in the order in which the model gives them. The image may have any size. */
  async detect(image: RawImage, options?: DetectOptions): Promise<Detection[]> {
    const op = 'detect';
    const { threshold = 0.5, signal } = checkOptions(op, options, ['threshold', 'signal']);
    if (!(checkNumber(op, 'threshold', threshold) >= 0 && threshold <= 1))
      throw new RangeError(`${op}: threshold must be from 0 to 1, not ${threshold}`);
    // The caller may reuse the object meanwhile. `run` refuses one that is no image.
    const [width, height] = [image?.width, image?.height];
    const [rows] = await this.run([image], signal);
    const found: Detection[] = [];
    for (let at = 0; at < rows.length; at += rowLength) {
      const [score, label, ...corners] = rows.subarray(at, at + rowLength);
      // Adding 0 turns -0 into 0.
      const [xmin, ymin, xmax, ymax] = corners.map(
        (part, axis) => Math.trunc(Math.fround(part * (axis % 2 ? height : width))) + 0,
      );
      if (score > threshold) found.push({ label: this.labels[label], score, box: { xmin, ymin, xmax, ymax } });
    }
    return found;
  }
}

/** @internal */
export function load(nameOrFolder: string, options?: ModelOptions): Promise<ObjectDetector> {
  return loadModel('loadObjectDetector', nameOrFolder, options, async (checkpoint) => {
    const labels = readLabels(checkpoint.config);
    return new ObjectDetector(
      await loadImageParts(checkpoint, checkpoint.architecture.objectDetector, labels.length),
      labels,
    );
  });
}
