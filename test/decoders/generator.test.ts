import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { loadSafetensors, ones, saveSafetensors } from '../../lib/index.js';
import { loadGenerator, QueueFullError } from '../../lib/models/index.js';
import type { GenerateOptions, TextGenerator } from '../../lib/models/index.js';
import { editedModel } from '../models/edited-model.js';
import { assertRowsClose } from '../models/fixtures.js';
import { agreesWithTransformers, assertLogits, fixturePath, idsOf, messages, prompt, readResults } from './fixtures.js';

const [gpt2, llama] = [fixturePath('tiny-gpt2'), fixturePath('tiny-llama')];
const [gpt2Results, llamaResults] = [readResults('tiny-gpt2'), readResults('tiny-llama')];
const greedy = { temperature: 0, maxTokens: 64 };

async function piecesOf(stream: AsyncIterable<string>): Promise<string[]> {
  const pieces = [];
  for await (const piece of stream) pieces.push(piece);
  return pieces;
}

for (const name of ['tiny-gpt2', 'tiny-llama']) {
  describe(name, () => {
    let generator: TextGenerator;
    before(async () => (generator = await loadGenerator(fixturePath(name))));

    agreesWithTransformers(() => generator, readResults(name));

    it('gives a batch in parts, from a cache, the logits of each row alone', () => {
      const { module } = generator;
      const rows = [3, 7].map((step) => Array.from({ length: 140 }, (_, at) => (at * step) % 200));
      const cache = module.createCache(2);
      module.forward(idsOf(...rows).slice(1, 0, 120), cache);
      assertRowsClose(
        rows.map((row) => module.forward(idsOf(row)).slice(1, 120).dataSync('float32')),
        module.forward(idsOf(...rows).slice(1, 120), cache).dataSync('float32'),
      );
    });
  });
}

describe('loadGenerator', () => {
  it('keeps 16-bit matrices, and holds a tied table once', async () => {
    assert.equal((await loadGenerator(llama)).module.lm_head.weight.dtype, 'bfloat16');
    const folder = editedModel({}, gpt2);
    const path = join(folder, 'model.safetensors');
    const stored = Object.entries(await loadSafetensors(path));
    const older = Object.fromEntries(stored.map(([key, weight]) => [key.replace('transformer.', ''), weight]));
    await saveSafetensors(path, {
      ...older,
      'h.0.attn.bias': ones([1, 1, 4, 4]),
      'lm_head.weight': older['wte.weight'],
    });
    const { module } = await loadGenerator(folder);
    assert.equal(module.lm_head.weight, module.stateDict()['model.wte.weight']);
    assertLogits(module, gpt2Results.greedy.promptIds, gpt2Results.logits);
  });

  it('keeps a head that differs from the table, though the config says that they are tied', async () => {
    const { module } = await loadGenerator(editedModel({ 'config.json': { tie_word_embeddings: true } }, llama));
    assertLogits(module, llamaResults.greedy.promptIds, llamaResults.logits);
  });

  for (const [folder, results] of [
    [gpt2, gpt2Results],
    [llama, llamaResults],
  ] as const) {
    it(`quantises the linear layers of ${basename(folder)}, and a table that is tied to one`, async () => {
      const generator = await loadGenerator(folder, { quantize: 'int8' });
      const { module } = generator;
      const state = module.stateDict();
      const floatMatrices = Object.keys(state).filter(
        (key) => key.endsWith('.weight') && state[key].shape.length === 2 && state[key].dtype !== 'int8',
      );
      assert.deepEqual(floatMatrices, [folder === gpt2 ? 'model.wpe.weight' : 'model.embed_tokens.weight']);
      if (folder === gpt2) assert.equal(module.lm_head.weight, state['model.wte.weight']);
      assertLogits(module, results.greedy.promptIds, results.logits, 0.05);
      const eager = await generator.generate(prompt, { temperature: 0, maxTokens: 8 });
      await generator.warmup();
      assert.deepEqual(await generator.generate(prompt, { temperature: 0, maxTokens: 8 }), eager);
    });
  }

  it('scales RoPE as transformers does, in the new spelling and the old', async () => {
    assert.equal(llamaResults.scaled?.length, 2);
    for (const { rope, logits } of llamaResults.scaled) {
      const { rope_theta, rope_type: type, ...rest } = rope;
      for (const config of [
        { rope_parameters: rope },
        { rope_parameters: rope, rope_scaling: {} },
        { rope_parameters: null, rope_theta, rope_scaling: { type, ...rest } },
      ]) {
        const { module } = await loadGenerator(editedModel({ 'config.json': config }, llama));
        assertLogits(module, llamaResults.greedy.promptIds, logits);
      }
    }
  });

  it("takes the length of llama3's scaling from where transformers does", async () => {
    const { rope, logits } = llamaResults.scaled?.[1] ?? assert.fail();
    const { original_max_position_embeddings: length, ...rest } = rope;
    for (const config of [
      { rope_parameters: { ...rest, original_max_position_embeddings: 512 }, original_max_position_embeddings: length },
      {
        rope_parameters: { ...rest, low_freq_factor: 2, high_freq_factor: 8 },
        max_position_embeddings: 2 * Number(length),
      },
    ]) {
      const { module } = await loadGenerator(editedModel({ 'config.json': config }, llama));
      assertLogits(module, llamaResults.greedy.promptIds, logits);
    }
  });

  it("takes a sliding window for the model's length", async () => {
    for (const base of [llama, gpt2]) {
      for (const key of ['sliding_window', 'attention_chunk_size']) {
        const generator = await loadGenerator(editedModel({ 'config.json': { [key]: 8 } }, base));
        await assert.rejects(generator.generate(prompt), /model's length of 8 tokens/);
      }
    }
  });

  it('names what it does not support, before it reads any weight', async () => {
    const cases = [
      [gpt2, { model_type: 'mamba' }, /model_type "mamba" is not supported by loadGenerator, only .*"gpt2", .*"llama"/],
      [gpt2, { scale_attn_by_inverse_layer_idx: true }, /scale_attn_by_inverse_layer_idx true is not supported/],
      [gpt2, { n_head: 5 }, /32 does not split into 5 heads/],
      [llama, { rope_scaling: { rope_type: 'axial' } }, /rope_scaling: rope_type "axial" is not supported/],
      [llama, { rope_scaling: { type: 'linear', factor: 0 } }, /factor must be positive/],
      [llama, { num_key_value_heads: 4 }, /6 heads do not share 4/],
      [gpt2, { layer_norm_epsilon: -1 }, /layer_norm_epsilon must be/],
      [llama, { rms_norm_eps: -1e-6 }, /rms_norm_eps must be/],
      [llama, { layer_types: ['full_attention', 'conv'] }, /layer_types "conv" is not supported/],
      [llama, { rope_parameters: { full_attention: { rope_theta: 5 } } }, /full_attention is not supported/],
      [llama, { is_causal: false }, /is_causal false is not supported/],
      [
        llama,
        { architectures: ['LlamaForSequenceClassification'] },
        /"LlamaForSequenceClassification" is not supported/,
      ],
      [llama, { quantization_config: { bits: 4 } }, /quantization_config is not supported/],
      [llama, { auto_map: { AutoModelForCausalLM: 'own.Model' } }, /Python code of its own/],
    ] as const;
    for (const [base, config, message] of cases) {
      const folder = editedModel({ 'config.json': config, 'model.safetensors': null }, base);
      await assert.rejects(loadGenerator(folder), message);
    }
    await assert.rejects(
      loadGenerator(editedModel({ 'config.json': { n_layer: 3 } }, gpt2)),
      /missing keys: model.h.2/,
    );
  });

  it('finds a chat template in tokenizer_config.json', async () => {
    const template = readFileSync(join(llama, 'chat_template.jinja'), 'utf8');
    for (const chat_template of [template, [{ name: 'default', template }]]) {
      const edits = { 'chat_template.jinja': null, 'tokenizer_config.json': { chat_template } };
      const generator = await loadGenerator(editedModel(edits, llama));
      assert.equal((await generator.generate(messages, greedy)).text, llamaResults.chat?.text);
    }
  });

  it('takes the end tokens and the sampling of generation_config.json', async () => {
    const { ids } = gpt2Results.greedy;
    const settings = { eos_token_id: [0, ids[5]], do_sample: true, top_k: 1 };
    const generator = await loadGenerator(editedModel({ 'generation_config.json': settings }, gpt2));
    const { text, finishReason, outputTokens } = await generator.generate(prompt);
    const end = ids.indexOf(ids[5]);
    assert.deepEqual(
      [text, finishReason, outputTokens],
      [generator.tokenizer.decode(ids.slice(0, end)), 'stop', end + 1],
    );
  });
});

describe('a generator', () => {
  let generator: TextGenerator;
  before(async () => {
    generator = await loadGenerator(gpt2, { maxBatchTokens: 5, maxQueue: 6 });
    await generator.warmup();
  });
  afterEach(() => assert.equal(generator.stats().pendingCalls, 0));

  const textOf = async (options: GenerateOptions) =>
    (await generator.generate(prompt, { maxTokens: 24, ...options })).text;

  it('streams the text of generate, with the prompt read in parts', async () => {
    const pieces = await piecesOf(generator.stream(prompt, greedy));
    assert.equal(pieces.join(''), gpt2Results.greedy.text);
    assert.ok(pieces.length > 20 && !pieces.includes(''));
  });

  it('ends before a stop string that spans pieces', async () => {
    const options = { seed: 3, maxTokens: 24 };
    const pieces = await piecesOf(generator.stream(prompt, options));
    const [whole, stop] = [pieces.join(''), pieces.slice(6, 9).join('')];
    const expected = whole.slice(0, whole.indexOf(stop));
    assert.equal((await piecesOf(generator.stream(prompt, { ...options, stop }))).join(''), expected);
    const { text, finishReason } = await generator.generate(prompt, { ...options, stop: ['never', stop] });
    assert.deepEqual([text, finishReason], [expected, 'stop']);
    assert.equal(await textOf({ ...options, stop: `${pieces.at(-1)}never` }), whole);
  });

  it('samples by its seed, and greedily at the limits', async () => {
    assert.equal(await textOf({ seed: 1 }), await textOf({ seed: 1 }));
    assert.notEqual(await textOf({ seed: 1 }), await textOf({ seed: 2 }));
    assert.notEqual(await textOf({ temperature: 5 }), await textOf({ temperature: 5 }));
    const likeliest = await textOf({ temperature: 0 });
    for (const options of [{ topK: 1 }, { topP: 1e-9 }, { temperature: 1e-9 }, { temperature: 1e-60 }]) {
      assert.equal(await textOf(options), likeliest);
    }
  });

  it('gives concurrent calls what each gives alone, and refuses those past maxQueue', async () => {
    const calls = [0, 1, 2, 3, 4, 5].map(
      (seed) => () => generator.generate(prompt.repeat(seed), { seed, temperature: seed % 2, maxTokens: 20 }),
    );
    const alone = [];
    for (const call of calls) alone.push(await call());
    const together = Promise.all(calls.map((call) => call()));
    await assert.rejects(generator.generate(prompt), QueueFullError);
    assert.deepEqual(await together, alone);
    assert.equal(generator.stats().refusedCalls, 1);
  });

  it('lets a short call and the event loop pass a long prompt', async () => {
    const order: string[] = [];
    await Promise.all([
      generator.generate('1'.repeat(140), { maxTokens: 1 }).then(() => order.push('long')),
      generator.generate('a', { maxTokens: 5 }).then(() => order.push('short')),
      setImmediate().then(() => order.push('loop')),
    ]);
    assert.deepEqual(order, ['loop', 'short', 'long']);
  });

  it('stops working when its reader leaves', async () => {
    const before = generator.stats().calls;
    for await (const piece of generator.stream('a', { ...greedy, maxTokens: 200 })) if (piece) break;
    assert.equal(generator.stats().pendingCalls, 0);
    for (let turn = 0; turn < 50; turn++) await setImmediate();
    assert.ok(generator.stats().calls - before < 10);
  });

  it('stops reading a prompt when a reader that waits for the first piece leaves', async () => {
    const before = generator.stats().calls;
    const streams = [1, 2, 3].map(() => generator.stream('1'.repeat(290), greedy));
    const [returned, thrown] = [streams[0].next(), streams[1].next()];
    const readable = Readable.from(streams[2]).resume();
    await setImmediate();
    assert.equal(generator.stats().pendingCalls, 3);
    readable.destroy();
    const failures = [streams[1].throw(new Error('enough')), thrown].map((call) => assert.rejects(call, /enough/));
    await Promise.all([streams[0].return(undefined as never), once(readable, 'close'), ...failures]);
    assert.deepEqual(await returned, { done: true, value: undefined });
    assert.ok(generator.stats().calls - before < 10);
  });

  it('stops for a signal', async () => {
    const controller = new AbortController();
    const options = { ...greedy, signal: controller.signal };
    const stream = generator.stream(prompt, options);
    await stream.next();
    const whole = generator.generate(prompt, options);
    controller.abort(new Error('enough'));
    await Promise.all(
      [whole, stream.next(), generator.generate(prompt, options)].map((call) => assert.rejects(call, /enough/)),
    );
  });

  it("ends at the model's length, and refuses a prompt that fills it", async () => {
    const { promptTokens, outputTokens, finishReason } = await generator.generate('1'.repeat(297), greedy);
    assert.deepEqual([promptTokens, outputTokens, finishReason], [297, 3, 'length']);
    for (const length of [300, 5000, 1e7]) {
      await assert.rejects(generator.generate('1'.repeat(length)), /model's length of 300 tokens/);
    }
  });

  it('names bad arguments', async () => {
    const bad = { maxTokens: 0, temperature: -1, topK: 1.5, topP: 0, stop: [''], seed: 'a', signal: 1, top_p: 1 };
    const alsoBad = {
      minTokens: -1,
      minP: 2,
      repetitionPenalty: 0,
      noRepeatNgramSize: 0.5,
      suppressTokens: 1,
      allowControlTokens: 'no',
      presencePenalty: NaN,
      frequencyPenalty: Infinity,
      logitBias: { 9999: 1 },
      logprobs: 21,
      cacheSalt: 1,
    };
    for (const [name, value] of Object.entries({ ...bad, ...alsoBad })) {
      await assert.rejects(generator.generate(prompt, { [name]: value }), new RegExp(`generate: .*${name}`));
    }
    await assert.rejects(generator.generate(1 as never), /expected a string or an array of messages/);
    for (const id of [-1, 0.5, 9999, 'a'])
      await assert.rejects(generator.generate([1, id as number]), /the prompt has .*, and the model's ids are from 0/);
    for (const [name, value] of Object.entries({ cacheBytes: 100, cacheDtype: 'int8', maxDraftTokens: -1 }))
      await assert.rejects(loadGenerator(gpt2, { [name]: value }), new RegExp(`loadGenerator: ${name} must`));
    await assert.rejects(generator.stream(messages).next(), /stream: the model has no chat template/);
    const chat = await loadGenerator(llama);
    await assert.rejects(chat.generate([{ role: 'user' } as never]), /message 0 is/);
    await assert.rejects(chat.generate([{ role: 'tool', content: '' }]), /template failed: there are no tools/);
  });

  it('fails its calls when it is disposed', async () => {
    const running = generator.generate(prompt, greedy);
    await setImmediate();
    generator.dispose();
    await assert.rejects(running, /used after dispose/);
    await assert.rejects(generator.generate(prompt), /used after dispose/);
  });
});
