// Writes the sample of a new format version, and what eager mode gives for it. It replaces no earlier sample.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { formatVersion } from '../lib/export/version.js';
import * as tf from '../lib/index.js';
import { flattened, sample, sampleInput, sampleSizes } from '../test/export/sample.js';

const [fixtures, scratch] = ['test/fixtures/export', mkdtempSync(join(tmpdir(), 'tracefuse-sample-'))];
const [file, results] = ['tracefuse', 'safetensors'].map((ending) => `v${formatVersion}.${ending}`);
const argsFor = (rows: number, columns: number): Parameters<typeof sample> => [
  { x: sampleInput(rows, columns) },
  { scale: 2 },
];

await tf.exportCompiled(sample, [argsFor(4, 6), argsFor(7, 9)], join(scratch, file), { targets: [] });
const entries = sampleSizes.flatMap(([rows, columns]) => {
  tf.manualSeed(1);
  const parts = flattened(sample(...argsFor(rows, columns)).results);
  return [
    [`${rows}.lengths`, tf.tensor(parts.map((part) => part.size(0)))],
    [`${rows}.elements`, tf.cat(parts)],
  ] as const;
});
await tf.saveSafetensors(join(scratch, results), Object.fromEntries(entries));

mkdirSync(fixtures, { recursive: true });
for (const name of [file, results])
  writeFileSync(join(fixtures, `${name}.gz`), gzipSync(readFileSync(join(scratch, name))), { flag: 'wx' });
rmSync(scratch, { recursive: true });
