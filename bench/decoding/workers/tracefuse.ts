/** The tracefuse contenders: `generate`, from a text to a text, with a salt that keeps it from reusing a prefix. */
import { randomUUID } from 'node:crypto';
import { createRequire } from 'node:module';
import { type Tensor, tensor } from 'tracefuse';
import { type GeneratorOptions, loadGenerator, type TextGenerator } from 'tracefuse/models';
import type { Inputs, LoadRequest } from '../../protocol.js';
import { type Call, type Result, type Runner, serve } from '../../workers/serve.js';
import { verifier } from '../../workers/verifier.js';
import { asResult, type DecodingSettings, promptTokens } from './tokens.js';

interface Settings extends DecodingSettings, Pick<GeneratorOptions, 'quantize'> {
  readonly prebuiltOnly?: boolean;
}

/** A step reads one row of a table of embeddings, and all of the head, which may be that table. */
function bytesOfStep({ module }: TextGenerator): number {
  const layers = Object.entries(module.stateDict()).filter(([name]) => !/\b(?:embed_tokens|wte|wpe)\./.test(name));
  const weights = new Set([...layers.map(([, weight]) => weight), ...Object.values(module.lm_head.stateDict())]);
  const bytesOf = ({ shape, dtype }: Tensor): number =>
    shape.reduce((count, size) => count * size, Number(/\d+/.exec(dtype)?.[0]) / 8);
  return [...weights].reduce((sum, weight) => sum + bytesOf(weight), 0);
}

async function load({ path, settings: { tokens, quantize, prebuiltOnly } }: LoadRequest<Settings>): Promise<Runner> {
  const { version } = createRequire(import.meta.url)('tracefuse/package.json') as { version: string };
  // A greedy text repeats itself, and drafts would then skip steps that the peers take.
  const generator = await loadGenerator(path, { quantize, maxDraftTokens: 0 });
  const { tokenizer } = generator;

  async function bind(inputs: Inputs): Promise<Call> {
    const ids = promptTokens(inputs);
    const prompt = tokenizer.decode(ids);
    if (tokenizer.encode(prompt).ids.join() !== ids.join()) throw new Error("the prompt's text has other tokens");
    await generator.warmup();
    const greedy = { temperature: 0, maxTokens: tokens };
    // Rounded weights may choose the end token where the model's own do not.
    const endsEarly = quantize !== undefined && (await generator.generate(prompt, greedy)).outputTokens < tokens;
    const options = endsEarly ? { ...greedy, minTokens: tokens } : greedy;
    return async () => {
      const { text, outputTokens } = await generator.generate(prompt, { ...options, cacheSalt: randomUUID() });
      if (outputTokens !== tokens) throw new Error(`the text ended after ${outputTokens} tokens`);
      return asResult(() => tokenizer.encode(text).ids);
    };
  }

  async function evaluate(inputs: Inputs): Promise<Result> {
    const ids = tensor([promptTokens(inputs)], { dtype: 'int64' });
    const predictions = generator.module.forward(ids.slice(1, 0, -1)).logSoftmax(2);
    const data = await predictions.gather(2, ids.slice(1, 1).unsqueeze(2)).data('float32');
    return { shape: [data.length], data };
  }
  const verify = verifier(() => generator.stats(), prebuiltOnly);
  return { version, weightBytes: bytesOfStep(generator), bind, evaluate, verify };
}

await serve(load);
