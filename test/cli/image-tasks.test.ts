import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { scratchFolder } from '../io/scratch.js';
import { fixture, images, pattern, readResults } from '../models/encoder-fixtures.js';
import { assertRowsClose, floats } from '../models/fixtures.js';
import { assertSameObjects } from '../models/image-fixtures.js';
import type { ImageResults } from '../models/image-fixtures.js';
import { resultsOf } from '../models/tiny-models.js';
import { runCommand } from './run-command.js';

const classify = (...args: string[]) => runCommand(['classify', '--model', fixture('tiny-resnet'), ...args]);
const { best } = readResults('tiny.json').image['tiny-resnet'];

function findSharp() {
  try {
    return createRequire(import.meta.url)('sharp');
  } catch {
    return undefined;
  }
}

describe('the commands for images', () => {
  const sharp = findSharp();

  it('prints the labels of transformers for colour and grey files, with and without alpha', async function () {
    if (sharp === undefined) return this.skip();
    const folder = scratchFolder();
    const files = images.map((_, at) => join(folder, `${at}.png`));
    await Promise.all(images.map(({ data, ...raw }, at) => sharp(data, { raw }).toFile(files[at])));
    const { status, stdout, stderr } = await classify('-k', '2', ...files);
    assert.equal(status, 0, stderr);
    const rows = stdout
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    assert.deepEqual(
      rows.map(({ file, labels }) => [file, labels.length, labels[0].label]),
      files.map((file, at) => [file, 2, best[at].label]),
    );
    assertRowsClose(
      [rows.map(({ labels }) => labels[0].score)],
      best.map(({ score }) => score),
      0.01,
    );
  });

  it('prints the vector and the objects of transformers', async function () {
    if (sharp === undefined) return this.skip();
    const [file, { data, ...raw }] = [join(scratchFolder(), 'image.png'), pattern(61, 43, 3)];
    await sharp(data, { raw }).toFile(file);
    const run = (command: string, model: string, ...args: string[]) =>
      runCommand([command, '--model', fixture(`../architectures/${model}`), ...args, file]);
    const [embedded, detected, wrong] = await Promise.all([
      run('embed-image', 'clip'),
      run('detect', 'detr', '-t', '0.1'),
      run('detect', 'detr', '-t', '50'),
    ]);
    assertRowsClose(
      [JSON.parse(embedded.stdout).embedding],
      floats(resultsOf<ImageResults>('clip').outputs).slice(0, 10),
      1e-3,
    );
    assertSameObjects(JSON.parse(detected.stdout).objects, resultsOf<Required<ImageResults>>('detr').objects[0]);
    assert.deepEqual(
      [wrong.status, wrong.stderr],
      [2, 'tracefuse: --threshold takes a number from 0 to 1, not "50"\n'],
    );
  });

  it('names a file that is missing or no image, or else the package to install', async () => {
    const path = join(scratchFolder(), 'notes.png');
    const missing = await classify(path);
    writeFileSync(path, 'not an image');
    const [wrong, none] = await Promise.all([classify(path), classify()]);
    assert.deepEqual([missing.status, wrong.status, none.status], [1, 1, 2]);
    assert.ok(missing.stderr.includes(path), missing.stderr);
    assert.match(wrong.stderr, sharp ? /notes.png: cannot be read as an image/ : /run "npm install sharp"/);
  });
});
