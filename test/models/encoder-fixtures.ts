// What scripts/make-encoder-fixtures.py stored, and the checks that tiny and real models share.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { cat, tensor } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import type { ImageClassifier, ModelStats, RawImage, TextEncoder, Tokenizer } from '../../lib/models/index.js';
import { withStoppedClock } from '../support/clock.js';
import { assertRowsClose, floats } from './fixtures.js';

/** Floats are in base64, and only each `step`th is there. */
export interface TextResults {
  step: number;
  means: string;
  logits: string;
}

export interface ImageResults {
  side: number;
  step: number;
  pixelStep: number;
  deviation: number;
  pixels: string;
  logits: string;
  best: { label: string; score: number }[];
}

export const fixture = (name: string): string =>
  fileURLToPath(new URL(`../fixtures/encoders/${name}`, import.meta.url));

export function readResults(name: string): { text: Record<string, TextResults>; image: Record<string, ImageResults> } {
  return JSON.parse(readFileSync(fixture(name), 'utf8'));
}

export function pattern(width: number, height: number, channels: number): RawImage {
  const data = new Uint8Array(width * height * channels).map((_, at) => {
    const [x, y] = [Math.floor(at / channels) % width, Math.floor(at / channels / width)];
    const square = (Math.floor(x / 24) + Math.floor(y / 17)) % 2;
    return x * ((at % channels) + 1) + ((y * y) >> 6) + 96 * square + ((x * y) % 23);
  });
  return { data, width, height, channels };
}

const inputs: { query: string; texts: [string, number][]; images: [number, number, number][] } = JSON.parse(
  readFileSync(fixture('inputs.json'), 'utf8'),
);
export const { query } = inputs;
export const passages = inputs.texts.map(([unit, count]) => unit.repeat(count));
export const images = inputs.images.map((shape) => pattern(...shape));

/** `tolerance` is relative to the largest. */
export function assertAgrees(actual: ArrayLike<number>, stored: string, step = 1, tolerance = 1e-3): void {
  const expected = floats(stored);
  const largest = Math.max(...expected.map(Math.abs));
  assertRowsClose([Array.from(actual).filter((_, at) => at % step === 0)], expected, tolerance * largest);
}

/** The mean of each text's hidden states, from one padded batch. */
export function paddedMeans(encoder: TextEncoder, tokenizer: Tokenizer): Promise<Float32Array> {
  const { ids, mask, typeIds } = tokenizer.encodeBatch(passages);
  const sums = encoder.forward(ids, mask, typeIds).mul(mask.unsqueeze(2)).sum(1);
  return sums.div(mask.sum(1).unsqueeze(1)).data('float32');
}

/** `model` is warm. */
export async function assertStaysCompiled<T>(
  model: { stats(): ModelStats },
  graphs: number,
  work: () => Promise<T>,
): Promise<T> {
  const before = model.stats();
  const result = await withStoppedClock(work);
  const { compiles, eagerRuns, graphBreaks, compiledRuns } = model.stats();
  assert.deepEqual(
    { compiles, eagerRuns, graphBreaks, graphs: compiledRuns - before.compiledRuns },
    { compiles: before.compiles, eagerRuns: before.eagerRuns, graphBreaks: 0, graphs },
  );
  return result;
}

export function exactPixels(side: number): Tensor {
  const bytes = tensor(Float32Array.from(pattern(side, side, 3).data), { shape: [1, side, side, 3] });
  return bytes.permute([0, 3, 1, 2]).div(64).sub(2);
}

export async function assertSamePixels(classifier: ImageClassifier, stored: ImageResults): Promise<void> {
  const pixels = await cat(images.map((image) => classifier.preprocess(image))).data('float32');
  const sample = pixels.filter((_, at) => at % stored.pixelStep === 0);
  assertRowsClose([sample], floats(stored.pixels), 2 / 255 / stored.deviation + 1e-5);
}

/** The calls are concurrent. */
export async function assertSameLabels(classifier: ImageClassifier, { best }: ImageResults): Promise<void> {
  const found = (await Promise.all(images.map((image) => classifier.classify(image, { topK: 1 })))).flat();
  assert.deepEqual(
    found.map(({ label }) => label),
    best.map(({ label }) => label),
  );
  assertRowsClose(
    [found.map(({ score }) => score)],
    best.map(({ score }) => score),
    0.01,
  );
}
