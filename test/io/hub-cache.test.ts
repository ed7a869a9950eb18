// What the cache believes: about files that are absent, files that it knows nothing of, and files that have changed.
import assert from 'node:assert/strict';
import { existsSync, lutimesSync, mkdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import {
  downloadModel,
  loadEmbedder,
  loadGenerator,
  loadImageClassifier,
  loadReranker,
  loadTokenizer,
} from '../../lib/models/index.js';
import type { HubOptions } from '../../lib/models/index.js';
import { editedModel } from '../models/edited-model.js';
import { fixturePath, tinyBert } from '../models/fixtures.js';
import { hubModel, isolateVariables, MockHub } from './mock-hub.js';
import { filesIn, scratchFolder } from './scratch.js';

const offline = { offline: true };
const vectorOf = async (model: string, options?: HubOptions) => (await loadEmbedder(model, options)).embed(['a text']);

describe("the hub's cache", () => {
  isolateVariables();
  let hub: MockHub;
  let commit: string;
  let folder: string;
  let expected: Awaited<ReturnType<typeof vectorOf>>;

  const inSnapshot = (file: string) => join(folder, 'snapshots', commit, file);
  const markOf = (file: string) => join(folder, '.no_exist', commit, file);
  const marks = () => (existsSync(markOf('')) ? filesIn(markOf('')) : []);
  const assertRight = async (options?: HubOptions) => assert.deepEqual(await vectorOf(hubModel, options), expected);

  function put(path: string, contents: string | Buffer) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, contents);
  }

  /** As Python leaves it behind a mirror whose 404s give no reason: the files that it asked for and got, and no marks. */
  function fillAsPython(source: string, asked: RegExp) {
    rmSync(folder, { recursive: true, force: true });
    put(join(folder, 'refs/main'), commit);
    for (const file of filesIn(source)) if (asked.test(file)) put(inSnapshot(file), readFileSync(join(source, file)));
  }

  function refuseBarely(file: string, times = Infinity) {
    hub.intercept = ({ url }, response) =>
      url?.endsWith(`/${file}`) === true && times-- > 0 && !!response.writeHead(404).end();
  }

  before(async () => (expected = await vectorOf(tinyBert)));

  beforeEach(async () => {
    hub = await MockHub.start();
    commit = hub.publish(tinyBert);
    const cache = scratchFolder();
    folder = join(cache, 'models--tests--tiny-bert');
    Object.assign(process.env, { HF_ENDPOINT: hub.endpoint, HF_HUB_CACHE: cache });
  });

  afterEach(() => hub.stop());

  describe('after a 404 with no reason', () => {
    it('stores nothing if there is no list, or none that is whole', async () => {
      for (const list of [undefined, '[]', '{"siblings":[]}', '<html>']) {
        hub.intercept = ({ url = '' }, response) => {
          if (url.startsWith('/api/') && list !== undefined) return Boolean(response.end(list));
          return url.endsWith('/modules.json') && Boolean(response.writeHead(404).end());
        };
        await assert.rejects(vectorOf(hubModel), /download of modules\.json .* status 404 and no reason/);
        assert.deepEqual([marks(), existsSync(join(folder, 'refs'))], [[], false]);
      }
      hub.intercept = undefined;
      await assertRight();
    });

    for (const form of ['tree', 'revision'] as const) {
      it(`goes by the list of a mirror's ${form}`, async () => {
        Object.assign(hub, { givesReasons: false, lists: form });
        refuseBarely('modules.json', 1);
        await assertRight();
        assert.ok(marks().length > 0 && marks().every((file) => !existsSync(join(tinyBert, file))));
        // The next page is asked of the mirror, wherever its link points.
        assert.equal(hub.requests.filter(({ server }) => server === 'storage').length, 1);
        await assertRight(offline);
      });
    }

    it('fails if the list has the file', async () => {
      hub.lists = 'tree';
      refuseBarely('modules.json');
      await assert.rejects(vectorOf(hubModel), /modules\.json .* status 404, though it lists the file/);
      assert.deepEqual(marks(), []);
    });
  });

  it('asks once more about an empty mark, and removes one that is wrong', async () => {
    await downloadModel(hubModel);
    for (const file of [...marks(), 'modules.json']) put(markOf(file), '');
    rmSync(inSnapshot('modules.json'));
    await assert.rejects(vectorOf(hubModel, offline), /modules\.json .* is not in the cache/);
    await assertRight({ revision: commit });
    assert.equal(marks().includes('modules.json'), false);
    hub.requests.length = 0;
    await assertRight({ revision: commit });
    assert.deepEqual(hub.requests, []);
  });

  describe('that Python has filled', () => {
    const byTransformers = /^(config|tokenizer.*|special_tokens_map|generation_config)\.json$|\.safetensors$/;

    it('loads offline what Python asked for, and with a commit also when the hub is down', async () => {
      fillAsPython(editedModel({ 'README.md': '', 'config_sentence_transformers.json': null }), /./);
      await assertRight(offline);
      hub.intercept = (_, response) => Boolean(response.writeHead(503).end());
      await assertRight({ revision: commit });
      assert.equal(hub.requests.length, 1);

      fillAsPython(fixturePath('../decoders/tiny-llama'), byTransformers);
      await loadGenerator(hubModel, offline);
      await loadTokenizer(hubModel, offline);
      await downloadModel(hubModel, offline);

      fillAsPython(fixturePath('../encoders/tiny-resnet'), /./);
      await loadImageClassifier(hubModel, offline);
      await downloadModel(hubModel, offline);
    });

    it('refuses where a file that it never asked for would change the results', async () => {
      fillAsPython(tinyBert, byTransformers);
      await assert.rejects(vectorOf(hubModel, offline), /modules\.json .* not in the cache.* with a connection/);
      await assert.rejects(downloadModel(hubModel, offline), /modules\.json .* not in the cache/);
      fillAsPython(tinyBert, /^(?!sentence_bert)/);
      await assert.rejects(vectorOf(hubModel, offline), /sentence_bert_config\.json .* not in the cache/);
      fillAsPython(tinyBert, /^tokenizer\.json/);
      await assert.rejects(loadTokenizer(hubModel, offline), /tokenizer_config\.json .* not in the cache/);
    });

    it('loads a reranker offline only if its activation is known', async () => {
      fillAsPython(fixturePath('../encoders/tiny-bert'), byTransformers);
      const config = JSON.parse(readFileSync(inSnapshot('config.json'), 'utf8'));
      const state = (activation?: string) =>
        put(
          inSnapshot('config.json'),
          JSON.stringify({
            ...config,
            sentence_transformers: undefined,
            sbert_ce_default_activation_function: activation,
          }),
        );
      state(undefined);
      await assert.rejects(loadReranker(hubModel, offline), /modules\.json .* not in the cache/);
      state('torch.nn.modules.linear.Identity');
      await loadReranker(hubModel, offline);
    });

    it("goes by Python's marks, and before them by its list of the commit's files", async () => {
      fillAsPython(tinyBert, byTransformers);
      put(markOf('modules.json'), '');
      const plain = await vectorOf(hubModel, offline);
      const list = (files: string[]) =>
        put(
          join(folder, 'trees', `${commit}.json`),
          JSON.stringify({ format_version: 1, files: Object.fromEntries(files.map((file) => [file, { size: 1 }])) }),
        );
      list(filesIn(tinyBert));
      await assert.rejects(vectorOf(hubModel, offline), /modules\.json .* not in the cache/);
      rmSync(markOf('modules.json'));
      list(filesIn(inSnapshot('')));
      assert.deepEqual(await vectorOf(hubModel, offline), plain);
    });
  });

  describe('with a file that has changed', () => {
    beforeEach(() => downloadModel(hubModel));

    for (const file of ['config.json', 'modules.json', 'tokenizer.json', 'model.safetensors']) {
      it(`fetches ${file} again if it is cut short, and offline says how to`, async () => {
        writeFileSync(inSnapshot(file), readFileSync(inSnapshot(file)).subarray(0, -9));
        await assert.rejects(vectorOf(hubModel, offline), new RegExp(`${file}: is damaged.* with a connection`));
        await assertRight({ revision: commit });
        assert.deepEqual(readFileSync(inSnapshot(file)), readFileSync(join(tinyBert, file)));
      });
    }

    it('neither uses nor overwrites weights with other values, and names the cure', async () => {
      const path = inSnapshot('model.safetensors');
      const [blob, bytes] = [realpathSync(path), readFileSync(path)];
      lutimesSync(path, 1, 1);
      await assertRight();
      writeFileSync(blob, bytes.fill(0, bytes.length - 64));
      lutimesSync(path, 1, 1);
      await assert.rejects(vectorOf(hubModel), {
        message: `${path}: has changed since it was downloaded: delete ${blob} to fetch it again`,
      });
      assert.deepEqual(readFileSync(blob), bytes);
      // Deleting only the link does not bring the blob back into use.
      rmSync(path);
      await assertRight();
    });

    for (const [file, from, to] of [
      ['config.json', '"gelu"', '"relu"'],
      ['tokenizer.json', '"a"', '"~~"'],
      ['1_Pooling/config.json', 'mean', 'meal'],
    ]) {
      it(`does not use a ${file} that differs and is still JSON, and names the cure`, async () => {
        const path = inSnapshot(file);
        const blob = realpathSync(path);
        writeFileSync(blob, readFileSync(blob, 'utf8').replace(from, to));
        await assert.rejects(vectorOf(hubModel), {
          message: `${path}: has changed since it was downloaded: delete ${blob} to fetch it again`,
        });
        rmSync(blob);
        await assertRight();
      });
    }

    it("uses a file that somebody has put in a link's place", async () => {
      rmSync(inSnapshot('sentence_bert_config.json'));
      writeFileSync(inSnapshot('sentence_bert_config.json'), '{"max_seq_length": 9}');
      assert.equal((await loadEmbedder(hubModel)).tokenizer.maxLength, 9);
    });
  });
});
