import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { nn } from '../../lib/index.js';
import type { Tensor } from '../../lib/index.js';
import { readActivation, readHeads, readRotary, TransformerDecoder } from '../../lib/models/blocks/index.js';
import { loadEmbedder, loadGenerator, loadImageClassifier, loadReranker } from '../../lib/models/index.js';
import { registerArchitecture } from '../../lib/models/index.js';
import type { HubOptions } from '../../lib/models/index.js';
import { hubModel, isolateVariables, MockHub } from '../io/mock-hub.js';
import { scratchFolder } from '../io/scratch.js';
import { editedModel } from './edited-model.js';
import { assertAgrees, fixture } from './encoder-fixtures.js';
import { assertRowsClose, fixturePath, tinyBert } from './fixtures.js';
import { resultsOf, tinyModel } from './tiny-models.js';

const llama = fixturePath('../decoders/tiny-llama');

describe('registerArchitecture', () => {
  it('adds a decoder that is made of the blocks, with a sliding window', async () => {
    const folder = tinyModel('starcoder2', 'decoders/tiny-gpt2');
    await assert.rejects(loadGenerator(folder), /"starcoder2" is not supported .*registerArchitecture.*loadOnnx/);
    registerArchitecture('starcoder2', {
      decoder: {
        create(config) {
          const heads = readHeads(config);
          const positions = config.count('max_position_embeddings');
          const settings = {
            ...heads,
            positions,
            vocabularySize: config.count('vocab_size'),
            layers: config.count('num_hidden_layers'),
            intermediateSize: config.count('intermediate_size'),
            activation: readActivation(config, 'hidden_act', 'gelu_pytorch_tanh'),
            norm: { kind: 'layer', eps: config.nonNegative('norm_epsilon') },
            rotary: readRotary(config, heads.headSize, positions),
            window: config.count('sliding_window'),
            tied: config.flag('tie_word_embeddings', true),
          } as const;
          const [query, key, value, output] = ['q', 'k', 'v', 'o'].map((name) => `self_attn.${name}_proj`);
          const attention = { normBefore: 'input_layernorm', query, key, value, output };
          const feedForward = { normBefore: 'post_attention_layernorm', up: 'mlp.c_fc', down: 'mlp.c_proj' };
          const block = { attention, feedForward };
          return new TransformerDecoder(settings, {
            tokens: 'embed_tokens',
            blocks: 'layers',
            block,
            finalNorm: 'norm',
          });
        },
        rename: (key) => key.replace(/^model\./, ''),
      },
    });
    const { prompt, logits, text } = resultsOf<{ prompt: string; logits: string; text: string }>('starcoder2');
    const generator = await loadGenerator(folder);
    const found = generator.module.forward(generator.tokenizer.encodeBatch([prompt]).ids);
    assertAgrees(await found.slice(2, 0, Infinity, 16).data('float32'), logits, 1, 1e-4);
    await generator.warmup();
    assert.equal((await generator.generate(prompt, { maxTokens: 16 })).text, text);
    assert.deepEqual([generator.stats().compiles, generator.stats().eagerRuns], [1, 0]);
  });

  it('adds an encoder of plain tensor code, for a model that has Python code of its own', async () => {
    class Centred extends nn.Module {
      readonly hiddenSize = 32;
      readonly positions = 20;
      readonly words: nn.Embedding;

      constructor(size: number) {
        super();
        this.words = new nn.Embedding(size, this.hiddenSize);
      }

      forward(ids: Tensor, mask: Tensor): Tensor {
        const rows = this.words.forward(ids);
        return rows.mul(rows.mul(mask.unsqueeze(2)).sum(1, { keepdim: true }));
      }
    }
    registerArchitecture('centred', {
      textEncoder: {
        create: (config) => new Centred(config.count('vocab_size')),
        rename: (key) => (key.includes('word_embeddings') ? 'words.weight' : undefined),
      },
    });
    const config = { model_type: 'centred', auto_map: { AutoModel: 'own.Model' } };
    const embedder = await loadEmbedder(editedModel({ 'config.json': config }));
    const texts = ['a', 'the quick fox and the dog', 'the fox'];
    const alone = texts.flatMap((text) => {
      const { ids, mask } = embedder.tokenizer.encodeBatch([text]);
      return [...embedder.module.forward(ids, mask).dataSync('float32')];
    });
    await embedder.warmup();
    assertRowsClose(await embedder.embed(texts), alone);
    assert.deepEqual([embedder.stats().compiles, embedder.stats().eagerRuns], [1, 0]);
  });

  it('refuses a definition that is not one', () => {
    const refuses = (definition: unknown, message: RegExp) =>
      assert.throws(() => registerArchitecture('other', definition as never), message);
    refuses({}, /needs at least one of textEncoder/);
    refuses({ encoder: {} }, /has no option "encoder"/);
    refuses({ decoder: { rename: String } }, /decoder has no create/);
    refuses({ sequenceHead: {} }, /sequenceHead must be a function/);
    assert.throws(() => registerArchitecture('', {}), /expected the model_type/);
  });
});

describe('a checkpoint that does not fit its loader', () => {
  isolateVariables();
  const withConfig = (config: Record<string, unknown>, base?: string) => editedModel({ 'config.json': config }, base);
  const cases: [(name: string, options: HubOptions) => Promise<unknown>, () => string, RegExp][] = [
    [
      loadEmbedder,
      () => fixture('tiny-vit'),
      /"vit" is not supported by loadEmbedder.*Load it with loadImageClassifier/,
    ],
    [loadImageClassifier, () => llama, /Load it with loadGenerator/],
    [loadGenerator, () => fixture('tiny-bert'), /Load it with .*loadReranker/],
    [loadReranker, () => tinyBert, /"BertModel" is not supported.*with no head by loadEmbedder.*loadOnnx/],
    [loadGenerator, () => withConfig({ architectures: ['LlamaModel'] }, llama), /"LlamaModel" has no head/],
    [loadEmbedder, () => withConfig({ model_type: 'xlnet' }), /registerArchitecture.*optimum-cli export onnx/],
    [
      loadEmbedder,
      () => editedModel({ 'model.safetensors': null, 'pytorch_model.bin': 'a pickle' }),
      /pytorch_model.bin can run code.*save_pretrained.*loadOnnx/,
    ],
  ];

  it('is refused with advice, before its weights are downloaded', async () => {
    const hub = await MockHub.start();
    try {
      process.env.HF_ENDPOINT = hub.endpoint;
      for (const [load, folder, message] of cases) {
        hub.publish(folder());
        const fetched = new Set<string>();
        await assert.rejects(
          load(hubModel, { cacheDir: scratchFolder(), onProgress: ({ file }) => fetched.add(file) }),
          message,
        );
        assert.ok(fetched.has('config.json') && ![...fetched].some((file) => /\.(?:safetensors|bin)$/.test(file)));
      }
    } finally {
      await hub.stop();
    }
  });
});

describe('the bundle', () => {
  const dist = new URL('../../dist/', import.meta.url).href;

  /** The source files of the code that a program has loaded. The bundle names each in a comment. */
  function sourcesAfter(program: string): string[] {
    const listing = `${program};
      const session = new (await import('node:inspector')).Session();
      session.connect();
      const urls = [];
      session.on('Debugger.scriptParsed', ({ params }) => urls.push(params.url));
      session.post('Debugger.enable');
      console.log(urls.join('\\n'));`;
    const urls = execFileSync(process.execPath, ['--input-type=module', '-e', listing], { encoding: 'utf8' }).split(
      '\n',
    );
    const texts = urls.filter((url) => url.startsWith(dist)).map((url) => readFileSync(new URL(url), 'utf8'));
    return texts.flatMap((text) => text.match(/(?<=^\/\/ )lib\/.*\.ts$/gm) ?? []);
  }

  it("loads none of the models' code for tracefuse itself", () => {
    const sources = sourcesAfter(`await import('${dist}index.js')`);
    assert.ok(sources.includes('lib/capture/compile.ts'));
    assert.deepEqual(
      sources.filter((file) => /^lib\/(?:models|io\/(?:tokenizer|chat))\//.test(file)),
      [],
    );
  });

  it('is loaded once in a CommonJS project that tsx runs', () => {
    const program = join(scratchFolder(), 'main.ts');
    const [main, models] = ['index.js', 'models/index.js'].map((file) => JSON.stringify(fileURLToPath(dist + file)));
    const check = `loadEmbedder(${JSON.stringify(tinyBert)}).then(({ module }) => console.log(module instanceof nn.Module))`;
    writeFileSync(program, `import { nn } from ${main}; import { loadEmbedder } from ${models}; ${check}`);
    const env = { ...process.env, CXX: 'no-compiler' };
    assert.equal(
      execFileSync(process.execPath, ['--require=tsx/cjs', program], { env, encoding: 'utf8', stdio: 'pipe' }),
      'true\n',
    );
  });

  it('loads no other task or architecture for an embedder', () => {
    const sources = sourcesAfter(`const { loadEmbedder } = await import('${dist}models/index.js');
      await (await loadEmbedder(${JSON.stringify(tinyBert)})).embed(['a'])`);
    assert.deepEqual(
      sources.filter((file) => file.startsWith('lib/models/architectures/')),
      ['lib/models/architectures/bert.ts'],
    );
    const isTask = (file: string) => / extends ServedModel</.test(readFileSync(new URL(`../${file}`, dist), 'utf8'));
    assert.deepEqual(sources.filter(isTask), ['lib/models/text/embedder.ts']);
    assert.deepEqual(
      sources.filter((file) => /\/(?:decoders|vision|jinja)\//.test(file)),
      [],
    );
  });
});
