/** Finds or fetches a model's files, in the format that a contender reads. */
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Model } from '../models.js';
import { benchFolder, peersFolder } from '../paths.js';
import { buildOnce, run } from './commands.js';
import { ensurePython } from './peers.js';

/** Returns the repository's folder in the hub cache. It is noted, so that later runs need no network. */
function download(repository: string, weights: string, ...others: string[]): string {
  const note = join(peersFolder, 'downloads', repository, `${weights}.txt`);
  if (existsSync(note)) {
    const noted = readFileSync(note, 'utf8');
    if (existsSync(join(noted, weights))) return noted;
  }
  const folder = run(ensurePython(), [join(benchFolder, 'setup', 'download.py'), repository, weights, ...others]);
  mkdirSync(dirname(note), { recursive: true });
  writeFileSync(note, folder);
  return folder;
}

/** The folder in which PyTorch has saved a model of small_models.py: its seeded weights, and its ONNX export. */
function exported({ name, kind }: Model): string {
  const script = join(benchFolder, 'workers', 'small_models.py');
  const folder = join(peersFolder, 'small-models', name);
  const recipe = [script, join(benchFolder, 'requirements.txt')].map((file) => readFileSync(file, 'utf8'));
  buildOnce(folder, recipe.join('\n'), () => run(ensurePython(), [script, kind, folder]));
  return folder;
}

export function safetensorsFolder(model: Model): string {
  if (model.hub === undefined) return exported(model);
  return download(model.hub.safetensors, 'model.safetensors', '*.json');
}

export function onnxFile(model: Model): string {
  if (model.hub === undefined) return join(exported(model), 'model.onnx');
  const weights = 'onnx/model.onnx';
  return join(download(model.hub.onnx, weights), weights);
}

/** The ONNX export after ONNX Runtime's offline optimiser has fused its attention, embeddings and norms. */
export function fusedOnnxFile(model: Model): string {
  const source = onnxFile(model);
  const script = join(benchFolder, 'setup', 'fuse_onnx.py');
  const folder = join(peersFolder, 'fused-onnx', model.name);
  const target = join(folder, 'model.onnx');
  const recipe = [source, readFileSync(script, 'utf8'), readFileSync(join(benchFolder, 'requirements.txt'), 'utf8')];
  buildOnce(folder, recipe.join('\n'), () => run(ensurePython(), [script, source, target]));
  return target;
}
