import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Worker } from 'node:worker_threads';
import { frame, MessageReader } from '../../../lib/io/tokenizer/protocol.js';
import type { Tokenizer } from '../../../lib/models/index.js';
import { folderOf, load } from './cases.js';

const built = new URL('../../../dist/models/index.js', import.meta.url).href;

/** Zombies too. */
function tokenizerProcesses(parent: number): number[] {
  return readdirSync('/proc').flatMap((name) => {
    try {
      const found = /^(\d+) \(tracefuse-token\) . (\d+) /.exec(readFileSync(`/proc/${name}/stat`, 'utf8'));
      return Number(found?.[2]) === parent ? [Number(found?.[1])] : [];
    } catch {
      return [];
    }
  });
}

function isRunning(id: number): boolean {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${id}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

describe('the tokenizer process', () => {
  const long = 'the quick fox '.repeat(20_000);
  let tokenizer: Tokenizer;
  before(async function () {
    if (process.platform !== 'linux') this.skip();
    tokenizer = await load({ base: 'byte BPE' });
  });

  it('reads messages however they are cut', () => {
    const messages = [1, 2, 3].map((serial) => ({ serial, items: ['x'.repeat(serial * 5)] }));
    const bytes = Buffer.concat(messages.map(frame));
    for (let size = 1; size <= bytes.length; size++) {
      const [reader, read] = [new MessageReader<string>(), [] as object[]];
      for (let at = 0; at < bytes.length; at += size) read.push(...reader.push(bytes.subarray(at, at + size)));
      assert.deepEqual(read, messages);
    }
  });

  it('answers a synchronous call while others are under way, and does not run what was aborted', async () => {
    const controller = new AbortController();
    const [slow, aborted] = [undefined, controller.signal].map((signal) => tokenizer.encodeAsync(long, { signal }));
    controller.abort(new Error('not wanted'));
    await assert.rejects(aborted, /not wanted/);
    assert.equal(tokenizer.decode(tokenizer.encode('go on').ids), 'go on');
    assert.equal(tokenizer.decode((await slow).ids), long);
  });

  it('turns a panic into an error of the call that caused it', async () => {
    const expected = tokenizer.encode('go on');
    const charsMap = { type: 'Precompiled', precompiled_charsmap: 'AAAA' };
    await assert.rejects(
      load({ base: 'BPE', parts: { normalizer: charsMap } }),
      /tokenizer.json: .*precompiled_charsmap/,
    );
    const decoder = { type: 'Strip', content: 'a', start: 0, stop: 2 };
    const pre_tokenizer = {
      type: 'Split',
      pattern: { Regex: '(a|aa|aaa)+(?<!b)c' },
      behavior: 'Isolated',
      invert: false,
    };
    const fragile = await load({ base: 'BPE', parts: { pre_tokenizer, decoder } });
    const letter = fragile.encode('a').ids;
    assert.throws(() => fragile.decode(letter), /decode: the tokenizer library failed: index out of bounds/);
    const [before, bad, after] = ['a', `${'a'.repeat(60)}bc`, 'a'].map((text) => fragile.encodeAsync(text));
    const other = tokenizer.encodeAsync('go on');
    await assert.rejects(bad, /encodeAsync: the tokenizer library failed: .*retry-limit/);
    assert.deepEqual([(await before).ids, (await after).ids, await other], [letter, letter, expected]);
  });

  it('is started again if it is killed', async () => {
    const expected = tokenizer.encode('go on');
    for (const encode of [() => tokenizer.encode('go on'), () => tokenizer.encodeAsync('go on')]) {
      const [id] = tokenizerProcesses(process.pid);
      process.kill(id, 'SIGKILL');
      assert.deepEqual(await encode(), expected);
    }
  });

  it('frees what it has encoded', async () => {
    const [id] = tokenizerProcesses(process.pid);
    const megabytesAfter = async (rounds: number) => {
      const texts = Array.from({ length: 25 }, () => 'é天'.repeat(1000));
      for (let round = 0; round < rounds; round++) await Promise.all(texts.map((text) => tokenizer.encodeAsync(text)));
      return Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${id}/status`, 'utf8'))?.[1]) / 1024;
    };
    // A round's encodings take 10 MB.
    const first = await megabytesAfter(6);
    assert.ok((await megabytesAfter(14)) < first + 60);
  });

  it('serves a worker, and ends with it while work is under way', async () => {
    const before = tokenizerProcesses(process.pid);
    for (const call of ['encode', 'encodeAsync']) {
      const source = `
        const { parentPort, workerData: [built, folder, text] } = require('node:worker_threads');
        import(built).then(async ({ loadTokenizer }) => {
          const tokenizer = await loadTokenizer(folder);
          parentPort.postMessage(tokenizer.encode('go on'));
          for (;;) await tokenizer.${call}(text);
        });`;
      const workerData = [built, folderOf({ base: 'byte BPE' }), long];
      const worker = new Worker(source, { eval: true, execArgv: [], workerData });
      const encoding = await new Promise((resolve, reject) => worker.on('message', resolve).on('error', reject));
      await worker.terminate();
      assert.deepEqual(encoding, tokenizer.encode('go on'));
      assert.deepEqual(tokenizerProcesses(process.pid), before);
    }
  });

  it('keeps no process alive, outlives none, and ignores NODE_OPTIONS', async () => {
    const env = { ...process.env, NODE_OPTIONS: '--import=data:text/javascript,console.log(1)' };
    for (const ending of [
      'await tokenizer.encodeAsync("go")',
      'setImmediate(process.exit); tokenizer.encodeAsync("go ".repeat(6e5))',
    ]) {
      const source = `
        const tokenizer = await (await import('${built}')).loadTokenizer(process.argv[1]);
        console.log((await import('node:fs')).readFileSync('/proc/thread-self/children', 'utf8'));
        ${ending};`;
      const args = ['--input-type=module', '-e', source, folderOf({ base: 'byte BPE' })];
      const { stdout } = await promisify(execFile)(process.execPath, args, { env });
      const [, child] = stdout.split('\n').map(Number);
      assert.ok(child > 0);
      while (isRunning(child)) await setTimeout(10);
    }
  });
});
