/** Converts a model for llama.cpp. */
import { join } from 'node:path';
import type { Model } from '../../models.js';
import { madeBy, safetensorsFolder } from '../../setup/model-files.js';
import { ensureConverters, ensureLlamaCpp } from '../../setup/peers.js';

export type GgufType = 'BF16' | 'Q8_0' | 'Q4_0';

const ggufIn = (folder: string): string => join(folder, 'model.gguf');

export function ggufFile(model: Model, type: GgufType): string {
  ensureConverters();
  const place = ['gguf', model.name, type];
  if (type === 'BF16') {
    return ggufIn(madeBy('decoding/setup/llama_gguf.py', place, (made) => [safetensorsFolder(model), ggufIn(made)]));
  }
  const args = (made: string): string[] => [ensureLlamaCpp().binaries, type, ggufFile(model, 'BF16'), ggufIn(made)];
  return ggufIn(madeBy('decoding/setup/quantize_gguf.py', place, args));
}
