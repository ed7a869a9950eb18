/** Installs the peers on first use, and again when their pinned versions change. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { benchFolder, peersFolder } from '../paths.js';
import { buildOnce, run } from './commands.js';

const onnxRuntimeVersion = '1.31.1';
const llamaCppVersion = '3.22.3';
const converters = ['gguf==0.19.0', 'nncf==3.4.0', 'scikit-image==0.26.0'];

/** Returns the interpreter of a virtual environment that has the packages of requirements.txt. */
export function ensurePython(): string {
  const folder = join(peersFolder, 'venv');
  const python = join(folder, 'bin', 'python');
  const requirements = join(benchFolder, 'requirements.txt');
  buildOnce(folder, readFileSync(requirements, 'utf8'), () => {
    run(process.env.PYTHON || 'python3', ['-m', 'venv', folder]);
    run(python, ['-m', 'pip', 'install', '--quiet', '--requirement', requirements]);
  });
  return python;
}

/** Adds the packages that only GGUF and 8-bit files are made with. */
export function ensureConverters(): void {
  const python = ensurePython();
  buildOnce(join(peersFolder, 'venv', 'converters'), converters.join(), () =>
    run(python, ['-m', 'pip', 'install', '--quiet', ...converters]),
  );
}

/** Returns the `node_modules` folder. The CPU binaries are in the packages; scripts and options only add GPU libraries. */
function ensurePackages(name: string, dependencies: Readonly<Record<string, string>>): string {
  const folder = join(peersFolder, name);
  const manifest = JSON.stringify({ private: true, dependencies });
  buildOnce(folder, manifest, () => {
    writeFileSync(join(folder, 'package.json'), manifest);
    const flags = ['--ignore-scripts', '--omit=optional', '--no-audit', '--no-fund'];
    run('npm', ['install', '--prefix', folder, ...flags], { cwd: folder });
  });
  return join(folder, 'node_modules');
}

/** Returns the folder of the onnxruntime-node package. */
export function ensureOnnxRuntime(): string {
  return join(ensurePackages('node', { 'onnxruntime-node': onnxRuntimeVersion }), 'onnxruntime-node');
}

/** Returns the folders of the node-llama-cpp package and of its binaries, which have a build for each kind of CPU. */
export function ensureLlamaCpp(): { packagePath: string; binaries: string } {
  const binaries = `@node-llama-cpp/linux-${process.arch}`;
  const modules = ensurePackages('node-llama-cpp', { 'node-llama-cpp': llamaCppVersion, [binaries]: llamaCppVersion });
  return { packagePath: join(modules, 'node-llama-cpp'), binaries: join(modules, binaries) };
}
