// Projects outside the checkout, as users have them.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { scratchFolder } from '../io/scratch.js';

export const checkout = fileURLToPath(new URL('../..', import.meta.url));

// `npm run` leaves settings behind that would point another npm at the checkout, and its tools on the PATH.
const isOfThisRun = /^(npm_(package|lifecycle|command|execpath|config_(local_prefix|loglevel|node_gyp))|INIT_CWD$)/;
const inherited = Object.entries(process.env).filter(([name]) => !isOfThisRun.test(name));
const PATH = (process.env.PATH ?? '').split(delimiter).filter((folder) => !folder.includes('node_modules'));
const environment = {
  ...Object.fromEntries(inherited),
  PATH: PATH.join(delimiter),
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_prefer_offline: 'true',
};

const body = `
  const weight = tf.tensor([[1, 0], [0, 2], [-1, -1]]);
  const f = tf.compile((x) => tf.linear(x, weight).relu().sum(1), { background: false });
  f(tf.tensor([[1, 2], [3, 4]])).data().then(async (values) => {
    const tokenizer = await models.loadTokenizer('tokenizer');
    const text = tokenizer.decode(tokenizer.encode('Fox').ids);
    console.log(JSON.stringify([[...values], f.stats().compiledRuns, text, typeof onnx.loadOnnx]));
  });`;

export class Project {
  readonly folder: string;

  /** `name` is that of its folder. */
  constructor(name = 'app') {
    this.folder = join(scratchFolder(), name);
    mkdirSync(this.folder);
    this.write('package.json', JSON.stringify({ name: 'app', version: '1.0.0', private: true }));
    this.write('tokenizer/vocab.txt', '[UNK]\n[CLS]\n[SEP]\nfox\n');
    this.write('tokenizer/tokenizer_config.json', JSON.stringify({ tokenizer_class: 'BertTokenizer' }));
    this.write(
      'main.mjs',
      `import * as tf from 'tracefuse'; import * as models from 'tracefuse/models';
      import * as onnx from 'tracefuse/onnx';${body}`,
    );
    this.write(
      'main.cjs',
      `const tf = require('tracefuse'), models = require('tracefuse/models'),
      onnx = require('tracefuse/onnx');${body}`,
    );
  }

  path(file: string) {
    return join(this.folder, file);
  }

  has(file: string) {
    return existsSync(this.path(file));
  }

  write(file: string, text: string) {
    mkdirSync(dirname(this.path(file)), { recursive: true });
    writeFileSync(this.path(file), text);
  }

  try(command: string[], variables: NodeJS.ProcessEnv = {}) {
    return runIn(this.folder, command, { TRACEFUSE_CACHE: this.path('kernels'), ...variables });
  }

  run(command: string[], variables?: NodeJS.ProcessEnv) {
    return outputOf(this.try(command, variables));
  }

  /** Runs `file`, a form of main.mjs, which must be right and warn of nothing. */
  assertWorks(file = 'main.mjs', node = [process.execPath], variables?: NodeJS.ProcessEnv) {
    const { stdout, stderr } = this.try([...node, file], variables);
    assert.deepEqual({ stdout, stderr }, { stdout: '[[5,11],1,"[CLS] fox [SEP]","function"]\n', stderr: '' });
  }
}

export function runIn(cwd: string, [program, ...args]: string[], variables: NodeJS.ProcessEnv = {}) {
  return spawnSync(program, args, { cwd, env: { ...environment, ...variables }, encoding: 'utf8' });
}

export function outputOf({ status, stdout, stderr, error }: ReturnType<typeof runIn>) {
  assert.equal(status, 0, `${error?.message ?? ''}${stdout}${stderr}`);
  return stdout;
}

export const works = (command: string[]) => runIn(checkout, command).status === 0;
