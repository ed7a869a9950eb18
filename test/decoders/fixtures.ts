// What scripts/make-decoder-fixtures.py stored, and the checks against it that tiny and real models share.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { tensor } from '../../lib/index.js';
import type { ChatMessage, LanguageModel, Prompt, TextGenerator } from '../../lib/models/index.js';
import { assertRowsClose, floats } from '../models/fixtures.js';

interface Logits {
  stride: number;
  values: string;
}

interface Continuation {
  promptIds: number[];
  ids: number[];
  text: string;
}

export interface Results {
  tokens: { ids: number[]; decoded: string }[];
  logits: Logits;
  greedy: Continuation;
  chat?: Continuation;
  scaled?: { rope: Record<string, unknown>; logits: Logits }[];
}

export const fixturePath = (name: string) => fileURLToPath(new URL(`../fixtures/decoders/${name}`, import.meta.url));

export function readResults<T = Results>(name: string): T {
  return JSON.parse(readFileSync(fixturePath(`${name}.json`), 'utf8')) as T;
}

export const { prompt, messages, texts } = readResults<{ prompt: string; messages: ChatMessage[]; texts: string[] }>(
  'inputs',
);

export const idsOf = (...rows: number[][]) => tensor(rows, { dtype: 'int64' });

/** The tolerance is relative to the largest logit. */
export function assertLogits(module: LanguageModel, ids: number[], { stride, values }: Logits, tolerance = 1e-4) {
  const expected = floats(values);
  const actual = module.forward(idsOf(ids)).slice(2, 0, Infinity, stride).dataSync('float32');
  assertRowsClose([actual], expected, tolerance * Math.max(...expected.map(Math.abs)));
}

async function assertContinues(generator: TextGenerator, input: Prompt, { promptIds, ids, text }: Continuation) {
  const result = await generator.generate(input, { temperature: 0, maxTokens: 64 });
  const finishReason = ids.length < 64 ? 'stop' : 'length';
  assert.deepEqual(result, { text, finishReason, promptTokens: promptIds.length, outputTokens: ids.length });
}

/** Declares the tests. `current` gives a generator that has not been used. */
export function agreesWithTransformers(current: () => TextGenerator, { tokens, logits, greedy, chat }: Results) {
  it("encodes and decodes awkward texts as Python's tokenizers does", () => {
    const { tokenizer } = current();
    const encoded = texts.map((text) => tokenizer.encode(text, { maxLength: Infinity }).ids);
    assert.deepEqual(
      encoded.map((ids) => ({ ids, decoded: tokenizer.decode(ids) })),
      tokens,
    );
  });

  it('gives the logits of transformers', () => assertLogits(current().module, greedy.promptIds, logits));

  it('gives its greedy tokens eagerly, from a cache', () => {
    const { module } = current();
    const cache = module.createCache();
    let input = greedy.promptIds;
    for (const expected of greedy.ids) {
      input = [module.forward(idsOf(input), cache).select(1, -1).argmax().item()];
      assert.equal(input[0], expected);
    }
  });

  it('gives its greedy text while it compiles', () => assertContinues(current(), prompt, greedy));

  it('gives it when warm', async () => {
    await current().warmup();
    await assertContinues(current(), prompt, greedy);
  });

  if (chat) it('gives its answer to a chat', () => assertContinues(current(), messages, chat));

  it('gives it in a batch and from a reused prefix, with the bits that it has alone', async () => {
    const generator = current();
    await generator.warmup();
    const before = generator.stats();
    // Each goes on from a later token of the reference.
    const continueFrom = async (known: number, cacheSalt?: string) => {
      const options = { temperature: 0, maxTokens: Math.min(24, greedy.ids.length - known), logprobs: 1, cacheSalt };
      const { logprobs = [] } = await generator.generate([...greedy.promptIds, ...greedy.ids.slice(0, known)], options);
      assert.deepEqual(
        logprobs.map(({ id }) => id),
        greedy.ids.slice(known, known + options.maxTokens),
      );
      return logprobs;
    };
    const starts = Array.from({ length: 10 }, (_, at) => Math.floor((at * greedy.ids.length) / 12));
    const together = await Promise.all(starts.map((known) => continueFrom(known, 'batch')));
    assert.deepEqual(await continueFrom(starts[5], 'alone'), together[5]);
    assert.ok(generator.stats().cachedTokens > before.cachedTokens);
    assert.ok(generator.stats().calls - before.calls < 60);
  });

  it('runs each step as one graph of one variant, at any length and as the cache grows', async () => {
    const generator = current();
    await generator.warmup();
    const before = generator.stats();
    for (const length of [1, 2, 3, 126, 127, 128, 129, 257]) {
      await generator.generate('\x07'.repeat(length), { maxTokens: 4, temperature: length % 2, seed: 1 });
    }
    const after = generator.stats();
    assert.deepEqual([after.compiles, after.graphBreaks, after.eagerRuns], [1, 0, before.eagerRuns]);
    assert.equal(after.compiledRuns - before.compiledRuns, after.calls - before.calls);
  });
}
