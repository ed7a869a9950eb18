// `scripts/make-image-fixtures.py --real` stored the results.
import assert from 'node:assert/strict';
import sharp from 'sharp';
import { loadImageClassifier, loadImageEmbedder, loadObjectDetector } from '../../../lib/models/index.js';
import type { Prediction, RawImage } from '../../../lib/models/index.js';
import { assertAgrees, assertStaysCompiled, exactPixels, fixture, pattern } from '../../models/encoder-fixtures.js';
import { assertRowsClose, floats, readFixture } from '../../models/fixtures.js';
import { assertSameObjects, assertSameOutputs } from '../../models/image-fixtures.js';
import type { ImageResults } from '../../models/image-fixtures.js';
import { orSkip } from '../network.js';

const stored =
  readFixture<Record<string, Required<ImageResults> & { labels: Prediction[] }>>('../encoders/real-images.json');
const [dinov2, detr, resnet] = Object.keys(stored);

describe('real models of the image tasks', () => {
  let cat: RawImage;
  before(async () => {
    const { data, info } = await sharp(fixture('cat.png')).raw().toBuffer({ resolveWithObject: true });
    cat = { data, ...info };
  });

  it(`${dinov2} gives the vector of transformers, and a near one in 8 bits`, async function () {
    const embedder = await orSkip(this, loadImageEmbedder(dinov2));
    await embedder.warmup();
    const [vector] = await assertStaysCompiled(embedder, 3, () => embedder.embed([cat, pattern(90, 300, 1)]));
    assertAgrees(vector, stored[dinov2].outputs);
    const [rounded] = await (await loadImageEmbedder(dinov2, { quantize: 'w8a8' })).embed([cat], { normalize: true });
    const exact = floats(stored[dinov2].outputs);
    const cosine = rounded.reduce((sum, value, at) => sum + value * exact[at], 0) / Math.hypot(...exact);
    assert.ok(cosine > 0.99, `the cosine is ${cosine}`);
  });

  it(`${detr} finds the objects of transformers, in 8 bits too`, async function () {
    const detector = await orSkip(this, loadObjectDetector(detr));
    await detector.warmup();
    const [expected] = stored[detr].objects;
    assertSameObjects(await assertStaysCompiled(detector, 2, () => detector.detect(cat)), expected);
    await assertStaysCompiled(detector, 2, () => detector.detect(pattern(10, 300, 1)));
    await assertSameOutputs(detector, [cat], stored[detr]);
    const rounded = await (await loadObjectDetector(detr, { quantize: 'w8a8' })).detect(cat, { threshold: 0.9 });
    assertSameObjects(
      rounded,
      expected.filter(({ score }) => score > 0.9),
      0.05,
      3,
    );
  });

  it(`${resnet} gives the labels of transformers, in 8 bits too`, async function () {
    const classifier = await orSkip(this, loadImageClassifier(resnet));
    await classifier.warmup();
    const { labels } = stored[resnet];
    const found = await assertStaysCompiled(classifier, 2, () => classifier.classify(cat));
    assert.deepEqual(
      found.map(({ label }) => label),
      labels.map(({ label }) => label),
    );
    assertRowsClose(
      [found.map(({ score }) => score)],
      labels.map(({ score }) => score),
      1e-3,
    );
    const logits = await classifier.module.forward(exactPixels(224)).data('float32');
    assertAgrees(logits, stored[resnet].outputs, stored[resnet].step);
    const [best] = await (await loadImageClassifier(resnet, { quantize: 'w8a8' })).classify(cat);
    assert.equal(best.label, labels[0].label);
  });
});
