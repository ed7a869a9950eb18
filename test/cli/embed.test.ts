import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { hubModel, MockHub } from '../io/mock-hub.js';
import { safetensorsBytes } from '../io/safetensors-bytes.js';
import { filesIn, scratchFolder } from '../io/scratch.js';
import { editedModel, tinyWeights } from '../models/edited-model.js';
import { assertRowsClose, floats, texts, tinyBert, tinyResults } from '../models/fixtures.js';

const main = fileURLToPath(new URL('../../lib/cli/main.ts', import.meta.url));
const firstTexts = texts.slice(0, 3);

interface Outcome {
  status: number | null;
  stdout: string;
  stderr: string;
}

function start(args: readonly string[], variables: NodeJS.ProcessEnv = {}): ChildProcessWithoutNullStreams {
  const env = { ...process.env, HF_TOKEN: '', HF_HUB_OFFLINE: '1', ...variables };
  const child = spawn(process.execPath, ['--import', 'tsx', main, ...args], { env });
  // It may end without reading its input.
  child.stdin.on('error', () => {});
  return child;
}

async function run(args: readonly string[], input = '', variables?: NodeJS.ProcessEnv): Promise<Outcome> {
  const child = start(args, variables);
  child.stdin.end(input);
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { status: child.exitCode, stdout, stderr };
}

function assertEmbedded({ status, stdout, stderr }: Outcome, expected = tinyResults.embeddings): void {
  assert.equal(status, 0, stderr);
  const lines = stdout.trimEnd().split('\n');
  const rows = lines.map((line) => JSON.parse(line) as { text: string; embedding: number[] });
  assert.deepEqual(
    rows.map((row) => row.text),
    firstTexts,
  );
  assertRowsClose(
    rows.map((row) => row.embedding),
    floats(expected).subarray(0, 32 * firstTexts.length),
  );
}

describe('the tracefuse command', () => {
  it('shows its help and version', async () => {
    const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
      version: string;
    };
    assert.deepEqual(await run(['--version']), { status: 0, stdout: `${version}\n`, stderr: '' });
    assert.match((await run(['--help'])).stdout, /embed +Turn texts/);
    assert.match((await run(['embed', '-h'])).stdout, /--model/);
  });

  it('embeds its arguments, with a prefix', async () => {
    assertEmbedded(
      await run(['embed', '--model', tinyBert, '--prefix', 'the fox: ', ...firstTexts]),
      tinyResults.prefixed,
    );
  });

  it('embeds the lines of standard input, empty ones too', async () => {
    assertEmbedded(await run(['embed', '-m', tinyBert], `${firstTexts.join('\n')}\n`));
  });

  it('embeds the lines of a file saved on Windows', async () => {
    const path = join(scratchFolder(), 'texts.txt');
    writeFileSync(path, `\ufeff${firstTexts.join('\r\n')}\r\n`, 'utf16le');
    assertEmbedded(await run(['embed', '-m', tinyBert, '--file', path]));
  });

  const mistakes: [args: () => string[], status: number, message: RegExp][] = [
    [() => [], 2, /no command/],
    [() => ['embedd'], 2, /"embedd" is not a command/],
    [() => ['embed', '--modle', 'a'], 2, /--modle/],
    [() => ['embed', '--file', 'a', 'b'], 2, /texts or --file, not both/],
    [() => ['embed', '--file', join(tinyBert, 'absent.txt')], 1, /absent.txt: no such file/],
    [() => ['embed', '-m', 'tests/typo', 'a'], 1, /"tests\/typo"/],
    [() => ['embed', '-m', editedModel({ 'config.json': { vocab_size: 7 } }), 'a'], 1, /word_embeddings.weight is/],
  ];
  for (const [args, status, message] of mistakes) {
    it(`fails in one line with ${message.source}`, async () => {
      const outcome = await run(args());
      assert.deepEqual([outcome.status, outcome.stdout], [status, '']);
      assert.match(outcome.stderr, /^tracefuse: .*\n$/);
      assert.match(outcome.stderr, message);
    });
  }

  it('ends quietly when its reader does', async () => {
    const child = start(['embed', '-m', tinyBert]);
    child.stdin.end('fox\n'.repeat(5000));
    child.stdout.once('data', () => child.stdout.destroy());
    const [stderr] = await Promise.all([text(child.stderr), once(child, 'close')]);
    assert.equal(child.exitCode, 0);
    assert.doesNotMatch(stderr, /EPIPE/);
  });

  describe('with a hub', () => {
    let hub: MockHub;
    let variables: Record<'HF_ENDPOINT' | 'HF_HUB_CACHE' | 'HF_HUB_OFFLINE', string>;
    beforeEach(async () => {
      hub = await MockHub.start();
      const large = ['unused', { dtype: 'U8', shape: [1e6], data: new Uint8Array(1e6) }] as const;
      hub.publish(editedModel({ 'model.safetensors': safetensorsBytes([...(await tinyWeights()), large]) }));
      variables = { HF_ENDPOINT: hub.endpoint, HF_HUB_CACHE: scratchFolder(), HF_HUB_OFFLINE: '0' };
    });
    afterEach(() => hub.stop());

    it('downloads with progress on stderr', async () => {
      const outcome = await run(['embed', '-m', hubModel, ...firstTexts], '', variables);
      assertEmbedded(outcome);
      assert.match(outcome.stderr, /Downloading model.safetensors: 1.1 of 1.1 MB\n/);
    });

    it('leaves no unfinished file when it is interrupted', async () => {
      const child = start(['embed', '-m', hubModel, 'a'], variables);
      hub.sendWeights = (contents, response) => response.write(contents.subarray(0, 1000), () => child.kill('SIGINT'));
      await once(child, 'exit');
      assert.equal(child.signalCode, 'SIGINT');
      assert.deepEqual(
        filesIn(variables.HF_HUB_CACHE).filter((file) => /incomplete|safetensors/.test(file)),
        [],
      );
    });
  });
});
