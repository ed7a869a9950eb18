// Against what scripts/make-generation-fixtures.py stored.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { loadSafetensors, saveSafetensors, tensor } from '../../lib/index.js';
import { Config } from '../../lib/io/json.js';
import { readGenerationConfig, settingRules } from '../../lib/models/decoders/generation-config.js';
import { loadGenerator } from '../../lib/models/index.js';
import type { GenerateOptions } from '../../lib/models/index.js';
import { editedModel } from '../models/edited-model.js';
import { floats } from '../models/fixtures.js';
import { drawAll } from './draws.js';
import { fixturePath, prompt, readResults } from './fixtures.js';

type Settings = Record<string, unknown>;

interface Case {
  model: string;
  edits: Record<string, Settings | string | null>;
  prompt: string;
  maxTokens: number | null;
  ids: number[];
}

const { keys, greedy, stops, sampling } = readResults<{
  keys: string[];
  greedy: Case[];
  stops: Case[];
  sampling: { logits: string; cases: { settings: Settings; probabilities: string }[] };
}>('generation');

const gpt2 = fixturePath('tiny-gpt2');
const load = (settings: Settings) => loadGenerator(editedModel({ 'generation_config.json': settings }, gpt2));

async function run({ model, edits, prompt: text, maxTokens }: Case, options?: GenerateOptions) {
  const generator = await loadGenerator(editedModel(edits, fixturePath(model)));
  const result = await generator.generate(text, { maxTokens: maxTokens ?? undefined, ...options });
  return { ...result, tokenizer: generator.tokenizer };
}

async function assertWrites(each: Case, options?: GenerateOptions) {
  const { text, outputTokens, finishReason, tokenizer } = await run(each, options);
  const written = finishReason === 'stop' ? each.ids.slice(0, -1) : each.ids;
  assert.deepEqual([text, outputTokens], [tokenizer.textOf(written), each.ids.length]);
}

describe("a model's generation settings", () => {
  for (const each of greedy)
    it(`give transformers' tokens for ${JSON.stringify(each.edits)}`, () => assertWrites(each));

  it('have options that do the same, and that override them', async () => {
    const names = {
      repetition_penalty: 'repetitionPenalty',
      no_repeat_ngram_size: 'noRepeatNgramSize',
      suppress_tokens: 'suppressTokens',
      min_new_tokens: 'minTokens',
    };
    for (const [key, option] of Object.entries(names)) {
      const settingsOf = ({ edits }: Case) => (edits['generation_config.json'] ?? {}) as Settings;
      const each = greedy.findLast((other) => settingsOf(other)[key] !== undefined) ?? assert.fail(key);
      const { [key]: value, ...rest } = settingsOf(each);
      await assertWrites({ ...each, edits: { 'generation_config.json': { ...rest, [key]: 7 } } }, { [option]: value });
    }
  });

  it('stop where transformers does, and leave the stop string out', async () => {
    const texts = [];
    for (const each of stops) {
      const { text, outputTokens } = await run(each, { stop: 'never' });
      assert.equal(outputTokens, each.ids.length);
      texts.push(text);
    }
    assert.deepEqual(texts, ['a', 'ab', '', '', 'abc'.repeat(8), 'abc'.repeat(8), 'a', 'a', 'ab'.repeat(8)]);
  });

  it("draw with transformers' probabilities", () => {
    const draws = 2000;
    for (const { settings, probabilities } of sampling.cases) {
      const logits = Float32Array.from(floats(sampling.logits));
      const config = readGenerationConfig(new Config('test', { do_sample: true, ...settings }), logits.length);
      const counts = new Float64Array(logits.length);
      const rows = Array.from({ length: draws }, (_, at) => ({ sampling: config, draw: (at + 0.5) / draws }));
      for (const token of drawAll(logits, rows)) counts[token]++;
      floats(probabilities).forEach((share, id) => {
        assert.ok(Math.abs(counts[id] - share * draws) <= (share === 0 ? 0 : 1.01), JSON.stringify([settings, id]));
      });
    }
  });

  it("cut a caller's own sampling nowhere, and that of a model with do_sample at transformers' 50", () => {
    const topKOf = (fields: object) => readGenerationConfig(new Config('test', { ...fields }), 1000).topK;
    assert.deepEqual([{}, { do_sample: true }, { top_k: 7 }].map(topKOf), [Infinity, 50, 7]);
  });

  it('sample only for do_sample, or an option of sampling', async () => {
    const [plain, hot] = [await load({ temperature: 9 }), await load({ temperature: 9, do_sample: true })];
    const textOf = async (generator = plain, options?: GenerateOptions) =>
      (await generator.generate(prompt, { maxTokens: 12, minTokens: 12, ...options })).text;
    const likeliest = await textOf(hot, { temperature: 0 });
    assert.equal(await textOf(plain), likeliest);
    assert.equal(await textOf(hot, { minP: 1 }), likeliest);
    assert.notEqual(await textOf(hot), likeliest);
    for (const options of [{ temperature: 8 }, { topK: 40 }, { topP: 0.9 }, { minP: 0.01 }, { seed: 1 }]) {
      assert.notEqual(await textOf(plain, options), likeliest);
    }
    // A rule takes another path to the draw, and this one changes nothing.
    assert.equal(
      await textOf(plain, { seed: 1, minTokens: 0 }),
      await textOf(plain, { seed: 1, minTokens: 0, suppressTokens: [9999] }),
    );
  });

  it('are each applied, inert or refused', () => {
    const { applied, inert, refused } = settingRules;
    const known = new Set([...applied, ...inert, ...Object.keys(refused)]);
    assert.ok(keys.length > 50);
    assert.deepEqual(
      keys.filter((key) => !known.has(key)),
      [],
    );
  });

  it('are refused by name where they are not applied, or make no sense', async () => {
    const refused = {
      num_beams: 65,
      early_stopping: 'always',
      typical_p: 0.5,
      penalty_alpha: 0.6,
      cache_implementation: 'quantized',
      watermarking_config: {},
      do_sample: 'yes',
      temperature: -1,
      top_p: 2,
      repetition_penalty: 0,
      suppress_tokens: ['a'],
      bad_words_ids: [[9999]],
      sequence_bias: [[1, 2]],
      forced_eos_token_id: -1,
      stop_strings: [''],
    };
    for (const [key, value] of Object.entries(refused)) {
      await assert.rejects(load({ [key]: value }), new RegExp(`generation_config.json: ${key}`));
    }
    const older = editedModel({ 'generation_config.json': null, 'config.json': { typical_p: 0.5 } }, gpt2);
    await assert.rejects(loadGenerator(older), /config.json: typical_p 0.5 is not supported/);
    await assert.rejects(load({ num_beams: 4, do_sample: true }), /num_beams 4 is not supported with do_sample/);
    await assert.rejects(load({ num_beams: 4, num_beam_groups: 2 }), /num_beam_groups 2 is not supported/);
    await load({ num_beams: 1, typical_p: 1, length_penalty: 2, bad_words_ids: null, max_length: 20 });
  });

  it('fail a call that they leave no token for', async () => {
    await assert.rejects((await load({ max_length: 5 })).generate(prompt), /max_length of 5 tokens: give maxTokens/);
    const suppressTokens = Array.from({ length: 323 }, (_, id) => id);
    await assert.rejects((await load({})).generate(prompt, { suppressTokens }), /rule out every token/);
  });
});

describe('a logit that is NaN', () => {
  it('fails the call, eager or compiled, however the token is chosen', async () => {
    const folder = editedModel({}, gpt2);
    const path = join(folder, 'model.safetensors');
    const weights = await loadSafetensors(path);
    const table = weights['transformer.wte.weight'];
    const head = table.dataSync('float32').slice();
    head[100 * table.size(1)] = NaN;
    await saveSafetensors(path, { ...weights, 'lm_head.weight': tensor(head).reshape(table.shape) });
    const generator = await loadGenerator(folder);
    for (let round = 0; round < 2; round++) {
      for (const options of [{}, { seed: 1 }, { repetitionPenalty: 2 }]) {
        await assert.rejects(generator.generate(prompt, options), /the logits of the model are not finite/);
      }
      await generator.warmup();
    }
  });
});
