// Writes the package's JavaScript as a few files. Node takes several times as long to import the sources one by one.
import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { build } from 'esbuild';
import { root } from './run.mjs';

/** Importing one of Node's modules reads all its exports, and so loads its lazy parts, such as streams and Web Crypto. */
const lazyBuiltins = {
  name: 'lazy-builtins',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^node:/ }, ({ path }) => ({ path, namespace: 'builtin' }));
    onLoad({ filter: /^/, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule(${JSON.stringify(path)});`,
    }));
  },
};

const { outputFiles } = await build({
  absWorkingDir: root,
  // The last is for the benchmark that times the compiler.
  entryPoints: ['lib/index.ts', 'lib/models/index.ts', 'lib/onnx/index.ts', 'lib/cli/main.ts', 'lib/backend/cpu.ts'],
  // lib/capture/site.ts takes the stack frames in its own folder for the library's. A second way into the main entry
  // makes all of that shared code, which goes there. At that depth `packageRoot` is right too.
  stdin: { contents: "export * from './lib/index.ts';", resolveDir: root },
  chunkNames: 'capture/[name]-[hash]',
  bundle: true,
  splitting: true,
  packages: 'external',
  platform: 'node',
  target: 'node20.19',
  format: 'esm',
  outbase: 'lib',
  outdir: 'dist',
  write: false,
  plugins: [lazyBuiltins],
});

// One file of CommonJS starts fastest.
const tokenizerProcess = await build({
  absWorkingDir: root,
  entryPoints: ['lib/io/tokenizer/process/main.ts'],
  outfile: 'dist/tokenizer-process.cjs',
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  format: 'cjs',
  write: false,
});

for (const { path, text } of [...outputFiles, ...tokenizerProcess.outputFiles]) {
  if (basename(path) === 'stdin.js') continue;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
}
