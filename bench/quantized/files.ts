/** The peers' 8-bit files, and the texts and images that they are calibrated and judged on. */
import { join } from 'node:path';
import type { Model } from '../models.js';
import { benchFolder } from '../paths.js';
import { download, fusedOnnxFile, madeBy, onnxFile } from '../setup/model-files.js';
import { ensureConverters } from '../setup/peers.js';

export const textsFile: string = join(benchFolder, 'quantized', 'texts.json');

export function photographsFile(use: 'calibration' | 'evaluation'): string {
  ensureConverters();
  return join(
    madeBy('quantized/setup/photographs.py', ['photographs'], (folder) => [folder]),
    `${use}.f32`,
  );
}

export const tokenizerFolder = ({ hub }: Model): string => {
  if (hub === undefined) throw new Error('only a model from the hub has a tokenizer');
  return download(hub.safetensors, 'tokenizer.json', '*.json');
};

function calibrationFiles(model: Model): string[] {
  if (model.kind === 'image-classifier') return [photographsFile('calibration')];
  return [textsFile, join(tokenizerFolder(model), 'tokenizer.json')];
}

function quantized(model: Model, variant: string, method: 'dynamic' | 'qdq' | 'nncf', source: string): string {
  ensureConverters();
  const target = (folder: string): string => join(folder, method === 'nncf' ? 'model.xml' : 'model.onnx');
  const samples = method === 'dynamic' ? [] : calibrationFiles(model);
  const args = (folder: string): string[] => [method, source, target(folder), ...samples];
  return target(madeBy('quantized/setup/quantize.py', ['quantized', model.name, variant], args));
}

/** The published file where there is one. Otherwise an encoder's is made as that was, and an image model's as QDQ pairs. */
export function quantizedOnnxFile(model: Model): string {
  const published = 'onnx/model_quantized.onnx';
  if (model.hub?.onnx !== undefined) return join(download(model.hub.onnx, published), published);
  return quantized(model, 'onnx', model.kind === 'image-classifier' ? 'qdq' : 'dynamic', onnxFile(model));
}

/** The transformer optimiser must come first: it does not recognise attention once that is quantised. */
export const fusedQuantizedFile = (model: Model): string => quantized(model, 'fused', 'dynamic', fusedOnnxFile(model));

export const nncfFile = (model: Model): string => quantized(model, 'nncf', 'nncf', onnxFile(model));
