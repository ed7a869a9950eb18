/** What the vectors must be: each text alone, on the eager kernels, with no scheduler and no packing. */
import { loadEmbedder } from 'tracefuse/models';
import { modelFolder } from './setup.js';

const tolerance = 1e-4;

export async function referenceVectors(texts: readonly string[]): Promise<Float32Array[]> {
  const { module, tokenizer } = await loadEmbedder(modelFolder());
  return texts.map((text) => {
    const { ids, mask, typeIds } = tokenizer.encodeBatch([text]);
    return module.forward(ids, mask, typeIds).dataSync('float32');
  });
}

export function agrees(vector: ArrayLike<number>, reference: Float32Array): boolean {
  if (vector.length !== reference.length) return false;
  for (let at = 0; at < reference.length; at++) if (!(Math.abs(vector[at] - reference[at]) <= tolerance)) return false;
  return true;
}
