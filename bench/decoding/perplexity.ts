/** What rounded weights cost a decoder in quality. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadTokenizer } from 'tracefuse/models';
import { benchFolder } from '../paths.js';
import { fromBase64, type Inputs, type Output } from '../protocol.js';
import { safetensorsFolder } from '../setup/model-files.js';
import { type Decoder, promptOf } from './models.js';

/** The first chapter of Ruth, in the King James Version, which is in the public domain. */
export const passage = (): string =>
  readFileSync(join(benchFolder, '..', 'test', 'fixtures', 'decoders', 'passage.txt'), 'utf8');

/** The text's tokens, cut into pieces that are scored each by itself. */
export async function windowsOf(model: Decoder, text: string, length: number): Promise<Inputs[]> {
  const tokenizer = await loadTokenizer(safetensorsFolder(model));
  const ids = text.split(/(?<=\n)(?=\S)/).flatMap((paragraph) => tokenizer.encode(paragraph).ids);
  const count = Math.ceil((ids.length - 1) / length);
  return Array.from({ length: count }, (_, at) => promptOf(ids.slice(at * length, (at + 1) * length + 1)));
}

/** From what a decoder's worker evaluates the windows to: the log-probability of each token but the first. */
export function perplexityOf(outputs: readonly Output[]): number {
  const logs = outputs.flatMap(({ base64 }) => [...new Float32Array(fromBase64(base64))]);
  return Math.exp(-logs.reduce((sum, value) => sum + value) / logs.length);
}
