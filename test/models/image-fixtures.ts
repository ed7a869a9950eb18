// What scripts/make-image-fixtures.py stored, and the checks that tiny and real models share.
import assert from 'node:assert/strict';
import { cat, Tensor } from '../../lib/index.js';
import type { Detection, ImageClassifier, ImageEmbedder, ObjectDetector, RawImage } from '../../lib/models/index.js';
import { assertAgrees } from './encoder-fixtures.js';
import { assertRowsClose } from './fixtures.js';

export interface ImageResults {
  shapes: number[][];
  step: number;
  outputs: string;
  objects?: Detection[][];
}

/** Of the module, from the images' bytes. */
export async function assertSameOutputs(
  model: ImageClassifier | ImageEmbedder | ObjectDetector,
  images: readonly RawImage[],
  { shapes, step, outputs }: ImageResults,
  tolerance?: number,
): Promise<void> {
  const pixels = images.map((image) => model.preprocess(image));
  assert.deepEqual(
    pixels.map(({ shape }) => shape),
    shapes,
  );
  const found = pixels.map((each) => model.module.forward(each));
  const joined = cat(
    found.map((each) => (each instanceof Tensor ? each : cat([each.logits, each.boxes], 2)).flatten()),
  );
  assertAgrees(await joined.data('float32'), outputs, step, tolerance);
}

export function assertSameObjects(found: Detection[], expected: Detection[], tolerance = 1e-3, pixels = 0): void {
  assert.ok(expected.length > 0);
  assert.deepEqual(
    found.map(({ label }) => label),
    expected.map(({ label }) => label),
  );
  assertRowsClose(
    [found.map(({ score }) => score)],
    expected.map(({ score }) => score),
    tolerance,
  );
  assertRowsClose(
    found.map(({ box }) => Object.values(box)),
    expected.flatMap(({ box }) => Object.values(box)),
    pixels,
  );
}
