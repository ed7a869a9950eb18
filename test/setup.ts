// Tests compile into a cache of their own, so that they neither trust nor fill the user's.
import { mkdtempSync, rmSync } from 'node:fs';
import { Module } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const cache = mkdtempSync(join(tmpdir(), 'tracefuse-test-'));
process.env.TRACEFUSE_CACHE = cache;
// On a busy machine, the warning about a slow compiler would fail tests that expect none.
process.env.TRACEFUSE_COMPILE_TIMEOUT = '2400';
process.on('exit', () => rmSync(cache, { recursive: true, force: true }));

// Under mocha, tsx turns the sources into CommonJS, where `import()` would load a second copy of the library. The
// bundle takes care of that itself: see scripts/bundle.mjs.
const prototype = Module.prototype as unknown as {
  _compile: (code: string, file: string, ...rest: unknown[]) => unknown;
};
const { _compile: compileModule } = prototype;
prototype._compile = function (code, file, ...rest) {
  const required = /\/lib\/.*\.ts$/.test(file)
    ? code.replaceAll(/\bimport\(("\.[^"]+")\)/g, 'Promise.resolve(require($1))')
    : code;
  return compileModule.call(this, required, file, ...rest);
};
