/** The tracefuse contenders: `generate`, from a text to a text, with a new cache each time. */
import { createRequire } from 'node:module';
import { loadGenerator } from 'tracefuse/models';
import type { Inputs, LoadRequest } from '../../protocol.js';
import { type Call, type Runner, serve } from '../../workers/serve.js';
import { verifier } from '../../workers/verifier.js';
import { asResult, type DecodingSettings, promptToken } from './tokens.js';

interface Settings extends DecodingSettings {
  readonly quantize?: 'int8';
  readonly prebuiltOnly?: boolean;
}

async function load({ path, settings: { tokens, quantize, prebuiltOnly } }: LoadRequest<Settings>): Promise<Runner> {
  const { version } = createRequire(import.meta.url)('tracefuse/package.json') as { version: string };
  const generator = await loadGenerator(path, { quantize });
  const { tokenizer } = generator;
  await generator.warmup();

  function bind(inputs: Inputs): Call {
    const prompt = tokenizer.decode([promptToken(inputs)]);
    return async () => {
      const { text, outputTokens } = await generator.generate(prompt, { temperature: 0, maxTokens: tokens });
      if (outputTokens !== tokens) throw new Error(`the text ended after ${outputTokens} tokens`);
      return asResult(() => tokenizer.encode(text).ids);
    };
  }
  return { version, bind, verify: verifier(() => generator.stats(), prebuiltOnly) };
}

await serve(load);
