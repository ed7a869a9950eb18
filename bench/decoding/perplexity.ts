/** What 8-bit weights cost in quality. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { tensor } from 'tracefuse';
import { loadGenerator } from 'tracefuse/models';
import { benchFolder } from '../paths.js';
import { safetensorsFolder } from '../setup/model-files.js';
import type { Decoder } from './models.js';

export interface Perplexities {
  readonly tokens: number;
  readonly stored: number;
  readonly int8: number;
}

/** The first chapter of Ruth, in the King James Version, which is in the public domain. */
const passage = join(benchFolder, '..', 'test', 'fixtures', 'decoders', 'passage.txt');

async function perplexityOf(model: Decoder, quantize?: 'int8'): Promise<[perplexity: number, tokens: number]> {
  const generator = await loadGenerator(safetensorsFolder(model), { quantize });
  const ids = tensor([generator.tokenizer.encode(readFileSync(passage, 'utf8')).ids], { dtype: 'int64' });
  const predictions = generator.module.forward(ids.slice(1, 0, -1)).logSoftmax(2);
  const loss = -predictions.gather(2, ids.slice(1, 1).unsqueeze(2)).mean().item();
  generator.dispose();
  return [Math.exp(loss), ids.size(1)];
}

export async function measurePerplexities(model: Decoder): Promise<Perplexities> {
  const [stored, tokens] = await perplexityOf(model);
  const [int8] = await perplexityOf(model, 'int8');
  return { tokens, stored, int8 };
}
