import assert from 'node:assert/strict';
import { zeros } from '../../lib/index.js';
import { loadImageClassifier, QueueFullError } from '../../lib/models/index.js';
import type { ImageClassifier } from '../../lib/models/index.js';
import { editedModel } from './edited-model.js';
import type { Edit } from './edited-model.js';
import { assertAgrees, assertSameLabels, assertSamePixels, assertStaysCompiled } from './encoder-fixtures.js';
import { exactPixels, fixture, images, pattern, readResults } from './encoder-fixtures.js';
import { assertRowsClose } from './fixtures.js';

const stored = readResults('tiny.json').image;
const small = pattern(9, 7, 3);

describe('the image classifier', () => {
  for (const [name, results] of Object.entries(stored)) {
    it(`${name} gives the logits of transformers`, async () => {
      const { module } = await loadImageClassifier(fixture(name));
      assertAgrees(await module.forward(exactPixels(results.side)).data('float32'), results.logits, 1, 1e-4);
    });
  }

  for (const name of ['tiny-resnet', 'tiny-vit']) {
    describe(`${name}, when warm`, () => {
      let classifier: ImageClassifier;
      before(async () => {
        classifier = await loadImageClassifier(fixture(name));
        await classifier.warmup();
      });

      it('gives the pixels of transformers', () => assertSamePixels(classifier, stored[name]));

      it('gives its labels, with a graph for each image and one for the batch', () =>
        assertStaysCompiled(classifier, images.length + 1, () => assertSameLabels(classifier, stored[name])));

      it('compiles for no size, number of channels or batch', async () => {
        const sides = [1, 2, 3, 4, 24, 32, 36, 37, 200];
        for (const [width, height] of sides.flatMap((first) => sides.map((second) => [first, second]))) {
          for (const channels of [1, 2, 3, 4]) {
            await assertStaysCompiled(classifier, 2, () => classifier.classify(pattern(width, height, channels)));
          }
        }
        for (const length of [2, 3, 4, 7, 8, 16]) {
          const batch = Array.from({ length }, () => small);
          await assertStaysCompiled(classifier, length + 1, () =>
            Promise.all(batch.map((image) => classifier.classify(image))),
          );
        }
      });
    });
  }

  it('gives five labels, best first, or as many as are asked for, of the image as it was at the call', async () => {
    const classifier = await loadImageClassifier(fixture('tiny-vit'));
    const all = await classifier.classify(small, { topK: Infinity });
    assert.deepEqual(all.map(({ label }) => label).sort(), classifier.labels);
    assert.ok(all.every(({ score }, at) => at === 0 || score <= all[at - 1].score));
    assertRowsClose([[all.reduce((sum, { score }) => sum + score, 0)]], [1]);
    const data = Uint8ClampedArray.from(small.data);
    const waiting = classifier.classify({ ...small, data });
    data.fill(0);
    assertRowsClose(
      [(await waiting).map(({ score }) => score)],
      all.slice(0, 5).map(({ score }) => score),
    );
  });

  it('scores each label by itself where the config says that several may hold', async () => {
    const edits = { 'config.json': { problem_type: 'multi_label_classification' } };
    const classifier = await loadImageClassifier(editedModel(edits, fixture('tiny-vit')));
    const [{ score }] = await classifier.classify(small);
    assertRowsClose([[score]], [classifier.module.forward(classifier.preprocess(small)).sigmoid().amax().item()]);
  });

  it('refuses what it has no code for by name, before it looks for the weights', async () => {
    const refuses = (name: string, file: string, edit: Edit, message: RegExp): Promise<void> =>
      assert.rejects(
        loadImageClassifier(editedModel({ [file]: edit, 'model.safetensors': null }, fixture(name))),
        message,
      );
    const [config, processor] = ['config.json', 'preprocessor_config.json'];
    await refuses(
      'tiny-vit',
      config,
      { model_type: 'swin' },
      /model_type "swin" is not supported by loadImageClassifier, only .*"resnet", .*"vit"/,
    );
    await refuses('tiny-vit', config, { architectures: ['ViTModel'] }, /architecture "ViTModel" is not supported/);
    await refuses('tiny-vit', config, { num_channels: 1 }, /num_channels .* is not supported/);
    await refuses('tiny-vit', processor, { size: 32 }, /image_size is 24, but the preprocessing gives 32 x 32/);
    await refuses('tiny-vit', processor, { image_processor_type: 'BeitImageProcessor' }, /"BeitImageProcessor" is not/);
    await refuses('tiny-vit', processor, { resample: 1 }, /resample .* is not supported/);
    await refuses('tiny-vit', processor, { image_std: [1, 1] }, /image_std must be a number, or a list of 3/);
    await refuses('tiny-resnet', processor, null, /has no preprocessor_config.json/);
    await refuses('tiny-resnet', config, { depths: [1] }, /hidden_sizes and depths differ in length/);
    await refuses('tiny-resnet', config, { depths: [1, 1e9] }, /depths must be a whole number from 1 to 1024/);
  });

  it('refuses wrong images, a full queue, an aborted call and use after dispose()', async () => {
    const classifier = await loadImageClassifier(fixture('tiny-vit'), { maxQueue: 1 });
    const refuses = (fields: object, message: RegExp): Promise<void> =>
      assert.rejects(classifier.classify({ ...small, ...fields }), message);
    await assert.rejects(classifier.classify(Buffer.alloc(9) as never), /expected decoded pixels/);
    await refuses({ data: new Float32Array(189) }, /data must be a Buffer or a Uint8Array/);
    await refuses({ channels: 4 }, /9 x 7 pixels of 4 channels take 252 bytes, not 189/);
    await refuses({ channels: 5 }, /channels must be from 1 to 4, not 5/);
    await refuses({ width: 0 }, /width must be from 1 to 32768, not 0/);
    await refuses({ width: 9000, height: 9000 }, /9000 x 9000 pixels are over the limit/);
    await refuses({ width: 9000 }, /one side is over 256 times the other/);
    await assert.rejects(classifier.classify(small, { topK: 0 }), /topK must be positive, not 0/);
    assert.throws(
      () => classifier.module.forward(zeros([1, 3, 8, 8])),
      /must be \[batch, 3, 24, 24\], not \[1, 3, 8, 8\]/,
    );
    await assert.rejects(classifier.classify(small, { signal: AbortSignal.abort() }), { name: 'AbortError' });
    await Promise.all([classifier.classify(small), assert.rejects(classifier.classify(small), QueueFullError)]);
    classifier.dispose();
    await assert.rejects(classifier.classify(small), /the classifier is used after dispose/);
  });
});
