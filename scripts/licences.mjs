// The licences of the packages whose code is bundled into dist/.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './run.mjs';

function licenceOf(name) {
  const folder = join(root, 'node_modules', name);
  const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
  if (file === undefined) throw new Error(`${name} is bundled, and has no licence file`);
  return readFileSync(join(folder, file), 'utf8');
}

/** `inputs` are the paths of the bundled files. */
export function licencesOf(inputs) {
  const names = new Set(inputs.flatMap((path) => /node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? []));
  // Its package declares Apache-2.0, and has no file.
  const apache = readFileSync(join(root, 'scripts', 'tokenizers-license.txt'), 'utf8').replace(/^.*?\n\n/s, '');
  const xgrammar = ['@mlc-ai/web-xgrammar, by the XGrammar contributors: https://github.com/mlc-ai/xgrammar', apache];
  return [xgrammar, ...[...names].map((name) => [name, licenceOf(name)])]
    .map(([title, text]) => `===== ${title}\n\n${text.trimEnd()}\n`)
    .join('\n');
}
