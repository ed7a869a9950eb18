import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { formatVersion } from '../../lib/export/version.js';
import * as tf from '../../lib/index.js';
import { assertAllClose } from '../support/compare.js';
import { flattened, sampleInput, sampleSizes } from './sample.js';
import type { sample } from './sample.js';
import { newPath, withoutCompiler } from './support.js';

function unpacked(name: string) {
  const path = newPath();
  writeFileSync(path, gunzipSync(readFileSync(`test/fixtures/export/${name}.gz`)));
  return path;
}

describe('a file that an earlier release exported', () => {
  for (let version = 1; version <= formatVersion; version++) {
    it(`in format ${version} still gives its results`, () =>
      withoutCompiler(async () => {
        const stored = await tf.loadSafetensors(unpacked(`v${version}.safetensors`));
        const f = await tf.loadCompiled<typeof sample>(unpacked(`v${version}.tracefuse`));
        for (const [rows, columns] of sampleSizes) {
          tf.manualSeed(1);
          const { results, label } = f({ x: sampleInput(rows, columns) }, { scale: 2 });
          const [lengths, elements] = [stored[`${rows}.lengths`].toArray() as number[], stored[`${rows}.elements`]];
          assertAllClose(flattened(results), elements.split(lengths), 1e-4);
          assert.equal(label, 'sample');
        }
      }));
  }
});
