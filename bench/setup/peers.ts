/** Installs the peers on first use, and again when their pinned versions change. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { benchFolder, peersFolder } from '../paths.js';
import { buildOnce, run } from './commands.js';

const onnxRuntimeVersion = '1.31.1';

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

/** Returns the folder of the onnxruntime-node package. */
export function ensureOnnxRuntime(): string {
  const folder = join(peersFolder, 'node');
  const manifest = JSON.stringify({ private: true, dependencies: { 'onnxruntime-node': onnxRuntimeVersion } });
  buildOnce(folder, manifest, () => {
    writeFileSync(join(folder, 'package.json'), manifest);
    // The CPU binaries are in the package; its install script only fetches GPU libraries.
    run('npm', ['install', '--prefix', folder, '--ignore-scripts', '--no-audit', '--no-fund'], { cwd: folder });
  });
  return join(folder, 'node_modules', 'onnxruntime-node');
}
