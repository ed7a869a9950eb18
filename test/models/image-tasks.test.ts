// scripts/make-image-fixtures.py stored the results.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadEmbedder, loadImageClassifier, loadImageEmbedder, loadObjectDetector } from '../../lib/models/index.js';
import { QueueFullError } from '../../lib/models/index.js';
import { withoutCompiler } from '../export/support.js';
import { editedModel } from './edited-model.js';
import type { Edit } from './edited-model.js';
import { assertAgrees, assertStaysCompiled, fixture, pattern } from './encoder-fixtures.js';
import { assertRowsClose, fixturePath } from './fixtures.js';
import { assertSameObjects, assertSameOutputs } from './image-fixtures.js';
import type { ImageResults } from './image-fixtures.js';
import { resultsOf } from './tiny-models.js';

const folderOf = (name: string, edits: Record<string, Edit> = {}): string =>
  editedModel(edits, fixturePath(`../architectures/${name}`));

const images = resultsOf<{ images: [number, number, number][] }>('clip').images.map((shape) => pattern(...shape));
const flat = (vectors: Float32Array[]): number[] => vectors.flatMap((vector) => [...vector]);
const [config, processor] = ['config.json', 'preprocessor_config.json'];

describe('the image tasks', () => {
  const models = [
    [loadImageEmbedder, ['dinov2', 'clip', 'clip-vision']],
    [loadImageClassifier, ['dinov2-classifier', 'clip-classifier', 'timm-resnext', 'timm-dilated']],
    [loadObjectDetector, ['detr', 'detr-learned']],
  ] as const;
  for (const [load, names] of models) {
    for (const name of names) {
      it(`${name} gives the outputs of transformers, and stays near them in 8 bits`, () =>
        withoutCompiler(async () => {
          await assertSameOutputs(await load(folderOf(name)), images, resultsOf(name));
          await assertSameOutputs(await load(folderOf(name), { quantize: 'w8a8' }), images, resultsOf(name), 0.1);
        }));
    }
  }

  it('embeds images of any sizes in one batch, and compiles nothing when warm', async () => {
    const embedder = await loadImageEmbedder(folderOf('clip'));
    await embedder.warmup();
    const vectors = await assertStaysCompiled(embedder, images.length + 1, () => embedder.embed(images));
    assertAgrees(flat(vectors), resultsOf<ImageResults>('clip').outputs);
    const [unit] = await embedder.embed([images[0]], { normalize: true });
    assertRowsClose(
      [unit],
      vectors[0].map((value) => value / Math.hypot(...vectors[0])),
    );
    assert.deepEqual([embedder.dimensions, await embedder.embed([])], [10, []]);
  });

  it('finds the objects of the pipeline, and compiles for no size or batch when warm', async () => {
    const detector = await loadObjectDetector(folderOf('detr'));
    await detector.warmup();
    const detect = (all: typeof images) => Promise.all(all.map((image) => detector.detect(image, { threshold: 0.1 })));
    const { objects = [] } = resultsOf<ImageResults>('detr');
    const found = await assertStaysCompiled(detector, 2 * images.length, () => detect(images));
    assertSameObjects(found.flat(), objects.flat());
    const twice = await assertStaysCompiled(detector, 3, () => detect([images[0], images[0]]));
    assertSameObjects(twice[1], objects[0]);
    for (const [width, height] of [
      [1, 1],
      [200, 1],
      [3, 90],
      [40, 40],
      [70, 40],
    ])
      await assertStaysCompiled(detector, 2, () => detect([pattern(width, height, 3)]));
    assert.deepEqual(await detector.detect(images[0], { threshold: 1 }), []);
  });

  it("embeds texts with CLIP's other tower, by their first end token", () =>
    withoutCompiler(async () => {
      const { texts, projected, bare } = resultsOf<{ texts: string[]; projected: string; bare: string }>('clip');
      const whole = JSON.parse(readFileSync(join(folderOf('clip'), config), 'utf8'));
      const cases = [
        [{}, projected],
        [{ text_config_dict: { ...whole.text_config, eos_token_id: 2 }, text_config: {} }, projected],
        [{ ...whole.text_config, projection_dim: 10, architectures: ['CLIPTextModelWithProjection'] }, projected],
        [{ ...whole.text_config, architectures: ['CLIPTextModel'] }, bare],
      ] as const;
      for (const [edit, expected] of cases) {
        const embedder = await loadEmbedder(folderOf('clip', { [config]: edit }));
        assertAgrees(flat(await embedder.embed(texts)), expected, 1, 1e-4);
      }
    }));

  it('embeds with a classifier, whose head it leaves out', () =>
    withoutCompiler(async () => {
      for (const folder of [folderOf('timm-resnext'), fixture('tiny-resnet')]) {
        const [[vector], { module, labels }] = [
          await (await loadImageEmbedder(folder)).embed([images[0]]),
          await loadImageClassifier(folder),
        ];
        const state = module.stateDict();
        const [weight, bias] = ['weight', 'bias'].map((key) => state[`classifier.${key}`].dataSync('float32'));
        const logits = labels.map((_, row) =>
          vector.reduce((sum, value, at) => sum + value * weight[row * vector.length + at], bias[row]),
        );
        const pixels = (await loadImageClassifier(folder)).preprocess(images[0]);
        assertRowsClose([module.forward(pixels).dataSync('float32')], logits, 1e-4 * Math.max(...logits.map(Math.abs)));
      }
    }));

  it('refuses what it has no code for by name, before it looks for the weights', async () => {
    const cases = [
      [loadImageClassifier, 'detr', config, {}, /Load it with loadObjectDetector/],
      [loadImageClassifier, 'dinov2', config, {}, /"Dinov2Model" is not supported .*loadImageEmbedder/],
      [loadImageEmbedder, 'dinov2', processor, { do_center_crop: false }, /must give one size/],
      [loadImageEmbedder, 'dinov2', processor, { crop_size: 40 }, /crop_size that is over the size/],
      [loadImageEmbedder, 'clip', processor, { crop_size: 18 }, /image_size is 24, but .* 18 x 18/],
      [loadEmbedder, 'clip-classifier', config, {}, /no tower for texts/],
      [loadObjectDetector, 'detr', config, { architectures: ['DetrForSegmentation'] }, /"DetrForSegmentation" is not/],
      [loadObjectDetector, 'detr', config, { backbone_config: { model_type: 'swin' } }, /"swin" is not supported/],
      [loadObjectDetector, 'detr', config, { backbone_config: { out_indices: [2] } }, /ends with the last stage/],
      [loadObjectDetector, 'detr', processor, { pad_size: { height: 80, width: 80 } }, /pad_size is not supported/],
      [loadImageClassifier, 'timm-dilated', config, { architecture: 'seresnet50' }, /"seresnet50" is not .*loadOnnx/],
      [loadImageClassifier, 'timm-dilated', config, { model_args: { norm_layer: 'groupnorm' } }, /norm_layer/],
      [loadImageClassifier, 'timm-dilated', config, { pretrained_cfg: { crop_mode: 'border' } }, /"border" is not/],
      [loadImageClassifier, 'timm-dilated', config, { label_names: null, num_classes: 0 }, /has no head/],
    ] as const;
    for (const [load, name, file, edit, message] of cases)
      await assert.rejects(load(folderOf(name, { [file]: edit, 'model.safetensors': null })), message);
  });

  it('refuses wrong arguments, a full queue, an aborted call and use after dispose()', () =>
    withoutCompiler(async () => {
      const embedder = await loadImageEmbedder(folderOf('dinov2'), { maxQueue: 1 });
      const detector = await loadObjectDetector(folderOf('detr'));
      await assert.rejects(embedder.embed(images[0] as never), /expected an array of images/);
      await assert.rejects(embedder.embed([images[0], { ...images[0], width: 0 }]), /image 1: width must be/);
      await assert.rejects(embedder.embed(images, { topK: 1 } as never), TypeError);
      await assert.rejects(embedder.embed(images, { signal: AbortSignal.abort() }), { name: 'AbortError' });
      await Promise.all([embedder.embed(images), assert.rejects(embedder.embed(images), QueueFullError)]);
      await assert.rejects(detector.detect(null as never), /expected decoded pixels/);
      for (const threshold of [50, -1, NaN])
        await assert.rejects(detector.detect(images[0], { threshold }), /threshold/);
      detector.dispose();
      await assert.rejects(detector.detect(images[0]), /the detector is used after dispose/);
    }));
});
