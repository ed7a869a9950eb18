import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { fixturePath, messages, prompt, readResults } from '../decoders/fixtures.js';

const main = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const greedy = ['--model', fixturePath('tiny-llama'), '-t', '0', '-n', '64'];
const expected = readResults('tiny-llama');

function run(args: readonly string[], input = '') {
  return new Promise<{ status: unknown; stdout: string; stderr: string }>((resolve) => {
    const env = { ...process.env, HF_HUB_OFFLINE: '1' };
    const child = execFile(process.execPath, [main, 'generate', ...args], { env }, (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, stdout, stderr }),
    );
    child.stdin?.on('error', () => {}).end(input);
  });
}

describe('tracefuse generate', () => {
  it('refuses --system for a model with no chat template', async () => {
    const { status, stderr } = await run(['-m', fixturePath('tiny-gpt2'), '--system', 'a', 'b']);
    assert.equal(status, 1);
    assert.match(stderr, /has no chat template, so it takes no --system/);
  });

  it('answers as in a chat', async () => {
    const outcome = await run([...greedy, '--system', messages[0].content, messages[1].content]);
    assert.deepEqual(outcome, { status: 0, stdout: `${expected.chat?.text}\n`, stderr: '' });
  });

  it('continues standard input with --raw', async () => {
    const outcome = await run([...greedy, '--raw'], `${prompt}\n`);
    assert.deepEqual(outcome, { status: 0, stdout: `${expected.greedy.text}\n`, stderr: '' });
  });

  it('refuses a bad option before it loads a model', async () => {
    const [word, range] = await Promise.all([run(['--seed', 'x', 'a']), run(['--top-p', '2', 'a'])]);
    assert.deepEqual([word.status, range.status], [2, 2]);
    assert.match(word.stderr, /--seed takes a number, not "x"/);
    assert.match(range.stderr, /topP must be above 0 and at most 1/);
  });
});
