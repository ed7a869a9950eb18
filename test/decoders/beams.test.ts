import assert from 'node:assert/strict';
import { setImmediate } from 'node:timers/promises';
import { loadGenerator } from '../../lib/models/index.js';
import type { GenerateOptions, TextGenerator } from '../../lib/models/index.js';
import { editedModel } from '../models/edited-model.js';
import { fixturePath, readResults } from './fixtures.js';
import { assertGenerates } from './seq2seq-fixtures.js';
import type { GenerationCase } from './seq2seq-fixtures.js';

const { plain, renormalized } = readResults<Record<string, GenerationCase[]>>('beams');
const gpt2 = fixturePath('tiny-gpt2');
const withSettings = (settings: Record<string, unknown>) =>
  loadGenerator(editedModel({ 'generation_config.json': settings }, gpt2));

describe("a decoder's beam search", () => {
  let generator: TextGenerator;
  before(async () => (generator = await loadGenerator(gpt2)));

  it("finds transformers' texts, beside other calls", () => assertGenerates(generator, plain));

  it('computes a prompt once, and all beams in one step', async () => {
    const before = generator.stats();
    await generator.generate('a fox', { numBeams: 5, minTokens: 20, maxTokens: 20, cacheSalt: 'new' });
    assert.equal(generator.stats().calls - before.calls, 20);
  });

  it('finds them in a cache that has room for little more than one beam', async () => {
    const blocks = 6;
    const { layers, heads, headSize } = generator.module.model.config;
    const small = await loadGenerator(gpt2, { cacheBytes: blocks * 16 * layers * 2 * heads * headSize * 4 });
    await assertGenerates(small, plain.slice(0, 4));
    assert.ok(small.stats().preemptions > 0);
  });

  it('applies renormalize_logits', async () =>
    assertGenerates(await withSettings({ renormalize_logits: true }), renormalized));

  it('streams its text at the end, and frees all beams on an abort', async () => {
    const { prompt, options, text } = plain[1];
    let streamed = '';
    for await (const piece of generator.stream(prompt, options)) streamed += piece;
    assert.equal(streamed, text);
    const controller = new AbortController();
    const call = generator.generate(prompt, { numBeams: 3, minTokens: 100, signal: controller.signal });
    while (generator.stats().heldCacheBytes === 0) await setImmediate();
    controller.abort();
    await assert.rejects(call, { name: 'AbortError' });
    assert.equal(generator.stats().heldCacheBytes, 0);
  });

  it("does without the model's beams in a call that samples", async () => {
    const options = { temperature: 1, seed: 3, maxTokens: 8 };
    const beamed = await withSettings({ num_beams: 3 });
    assert.deepEqual(await beamed.generate('a', options), await generator.generate('a', options));
  });

  it('refuses what it cannot do', async () => {
    const refusals: [GenerateOptions, RegExp][] = [
      [{ numBeams: 0 }, /numBeams must be from 1 to 64/],
      [{ numBeams: 2, temperature: 1 }, /beams are not drawn at random/],
      [{ numBeams: 2, logprobs: true }, /logprobs need a numBeams of 1/],
      [{ lengthPenalty: Infinity }, /lengthPenalty must be finite/],
      [{ earlyStopping: 'always' as never }, /earlyStopping must be/],
      [{ numBeams: 2, suppressTokens: Array.from({ length: 323 }, (_, id) => id) }, /rule out every token/],
    ];
    for (const [options, message] of refusals) await assert.rejects(generator.generate('a', options), message);
    await assert.rejects(
      (await withSettings({ num_beam_groups: 2 })).generate('a', { numBeams: 2 }),
      /num_beam_groups/,
    );
  });
});
