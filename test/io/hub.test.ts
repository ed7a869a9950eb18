import assert from 'node:assert/strict';
import { existsSync, readFileSync, readlinkSync, rmSync, writeFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import { downloadModel, loadEmbedder, loadTokenizer } from '../../lib/models/index.js';
import type { DownloadProgress } from '../../lib/models/index.js';
import { editedModel } from '../models/edited-model.js';
import { tinyBert } from '../models/fixtures.js';
import { digest, hubModel, isolateVariables, MockHub } from './mock-hub.js';
import { safetensorsBytes } from './safetensors-bytes.js';
import { filesIn, scratchFolder } from './scratch.js';

const weights = readFileSync(join(tinyBert, 'model.safetensors'));

describe('the hub', () => {
  isolateVariables();
  let hub: MockHub;
  let commit: string;
  let cache: string;
  let modelFolder: string;

  function assertNoWeightsKept(): void {
    const kept = filesIn(cache).filter((file) => /\.tmp|safetensors|refs|[0-9a-f]{64}/.test(file));
    assert.deepEqual(kept, []);
  }

  beforeEach(async () => {
    hub = await MockHub.start();
    commit = hub.publish(tinyBert);
    cache = scratchFolder();
    modelFolder = join(cache, 'models--tests--tiny-bert');
    Object.assign(process.env, { HF_ENDPOINT: `${hub.endpoint}/`, HF_HUB_CACHE: cache });
  });

  afterEach(() => hub.stop());

  it("lays a model out as Python's cache does", async () => {
    const folder = await downloadModel(hubModel);
    assert.equal(folder, join(modelFolder, 'snapshots', commit));
    assert.equal(readFileSync(join(modelFolder, 'refs/main'), 'utf8'), commit);
    assert.equal(readlinkSync(join(folder, 'model.safetensors')), `../../blobs/${digest('sha256', weights)}`);
    for (const file of filesIn(folder))
      assert.deepEqual(readFileSync(join(folder, file)), readFileSync(join(tinyBert, file)));
    await loadEmbedder(hubModel, { offline: true });
  });

  it('does not take a file for absent when its commit is not found', async () => {
    hub.intercept = ({ url }, response) => {
      if (url?.endsWith('/sentence_bert_config.json') !== true) return false;
      response.writeHead(404, { 'x-error-code': 'RevisionNotFound' }).end();
      return true;
    };
    await assert.rejects(loadTokenizer(hubModel), /the download of sentence_bert_config\.json .* status 404/);
    assert.equal(existsSync(join(modelFolder, '.no_exist', commit, 'sentence_bert_config.json')), false);
  });

  it('finds the cache through each variable, the most specific first', async () => {
    const [home, xdg, asked] = [scratchFolder(), scratchFolder(), scratchFolder()];
    Object.assign(process.env, { HF_HOME: home, XDG_CACHE_HOME: xdg });
    assert.ok((await downloadModel(hubModel, { cacheDir: asked })).startsWith(join(asked, 'models--')));
    assert.ok((await downloadModel(hubModel)).startsWith(join(cache, 'models--')));
    delete process.env.HF_HUB_CACHE;
    process.env.HUGGINGFACE_HUB_CACHE = '${HF_HOME}/older';
    assert.ok((await downloadModel(hubModel)).startsWith(join(home, 'older/models--')));
    delete process.env.HUGGINGFACE_HUB_CACHE;
    assert.ok((await downloadModel(hubModel)).startsWith(join(home, 'hub/models--')));
    delete process.env.HF_HOME;
    assert.ok((await downloadModel(hubModel)).startsWith(join(xdg, 'huggingface/hub/models--')));
  });

  it('reports progress from 0 to the size, and then asks only for the commit', async () => {
    const reports: DownloadProgress[] = [];
    const onProgress = (progress: DownloadProgress): unknown => reports.push(progress);
    await downloadModel(hubModel, { onProgress });
    const ofWeights = reports.splice(0).filter(({ file }) => file === 'model.safetensors');
    assert.equal(ofWeights[0].loaded, 0);
    assert.deepEqual(ofWeights.at(-1), { file: 'model.safetensors', loaded: weights.length, total: weights.length });

    hub.requests.length = 0;
    await downloadModel(hubModel, { onProgress });
    await downloadModel(hubModel, { onProgress, revision: commit });
    assert.deepEqual([reports, hub.requests.map(({ method }) => method)], [[], ['HEAD']]);
  });

  it('follows a branch as it moves, and downloads unchanged weights once', async () => {
    await downloadModel(hubModel);
    const moved = hub.publish(editedModel({ 'tokenizer_config.json': { model_max_length: 20 } }));
    hub.refs.set('refs/pr/1', commit);
    assert.equal((await loadEmbedder(hubModel)).tokenizer.maxLength, 20);
    assert.equal((await loadEmbedder(hubModel, { revision: 'refs/pr/1' })).tokenizer.maxLength, 48);
    assert.equal(readFileSync(join(modelFolder, 'refs/main'), 'utf8'), moved);
    assert.equal(hub.requests.filter(({ server }) => server === 'storage').length, 1);
  });

  it('downloads shards, and remembers the files that a model does not have', async () => {
    const index = JSON.stringify({ weight_map: { a: 'part-1.safetensors' } });
    const shard = safetensorsBytes([['a', { dtype: 'U8', shape: [], data: Uint8Array.of(1) }]]);
    hub.publish(
      editedModel({
        'model.safetensors': null,
        'modules.json': null,
        'model.safetensors.index.json': index,
        'part-1.safetensors': shard,
      }),
    );
    const folder = await downloadModel(hubModel);
    assert.deepEqual(readFileSync(join(folder, 'part-1.safetensors')), shard);
    assert.equal(await downloadModel(hubModel, { offline: true }), folder);
  });

  it('downloads no weights for a tokenizer, or for a model that it refuses', async () => {
    await loadTokenizer(hubModel);
    hub.publish(editedModel({ 'config.json': { model_type: 't5' } }));
    await assert.rejects(loadEmbedder(hubModel), /"t5" is not supported/);
    assert.ok(hub.requests.every(({ server }) => server === 'hub'));
  });

  it('lets concurrent downloads all succeed', async () => {
    const folders = await Promise.all(Array.from({ length: 6 }, () => downloadModel(hubModel)));
    for (const folder of folders) assert.deepEqual(readFileSync(join(folder, 'model.safetensors')), weights);
    assert.deepEqual(
      filesIn(cache).filter((file) => file.endsWith('.tmp')),
      [],
    );
  });

  it('sends the token to the hub, and not to where it redirects', async () => {
    process.env.HF_TOKEN = 'test-token\n';
    await downloadModel(hubModel);
    const seen = new Set(hub.requests.map(({ server, authorization }) => `${server}: ${authorization}`));
    assert.deepEqual([...seen], ['hub: Bearer test-token', 'storage: undefined']);
  });

  it('finds the token where Python does, and sends none if that is turned off', async () => {
    const home = scratchFolder();
    writeFileSync(join(home, 'token'), 'of-login\r\n');
    writeFileSync(join(home, 'other'), 'of-path');
    delete process.env.HF_TOKEN_PATH;
    for (const [variables, sent] of [
      [{ HF_HOME: home }, 'Bearer of-login'],
      [{ HF_TOKEN_PATH: join(home, 'other') }, 'Bearer of-path'],
      [{ HUGGING_FACE_HUB_TOKEN: 'older' }, 'Bearer older'],
      [{ HF_TOKEN: 'newer' }, 'Bearer newer'],
      [{ HF_HUB_DISABLE_IMPLICIT_TOKEN: '1' }, undefined],
    ] as const) {
      Object.assign(process.env, variables);
      await downloadModel(hubModel, { cacheDir: scratchFolder() });
      const seen = new Set(hub.requests.splice(0).map(({ server, authorization }) => `${server}: ${authorization}`));
      assert.deepEqual([...seen], [`hub: ${sent}`, 'storage: undefined']);
    }
  });

  it('loads a public model when the stored token has expired', async () => {
    writeFileSync((process.env.HF_TOKEN_PATH = join(scratchFolder(), 'token')), 'expired');
    hub.intercept = ({ headers }, response) => headers.authorization !== undefined && !!response.writeHead(401).end();
    await downloadModel(hubModel);
    assert.equal(hub.requests[0].authorization, 'Bearer expired');
    await assert.rejects(downloadModel('tests/private'), /status 401.*hf auth login/);
  });

  it('waits for as long as the RateLimit header says, up to a limit', async () => {
    const limited = (seconds: number) => ({ ratelimit: `"api";r=7;t=9999, "resolvers";r=0;t=${seconds}` });
    let refusedAt: number | undefined;
    // The waits that are used without the header would all be over by then.
    hub.intercept = (_, response) =>
      Date.now() - (refusedAt ??= Date.now()) < 1900 && !!response.writeHead(429, limited(1)).end();
    await loadTokenizer(hubModel);
    hub.intercept = (_, response) => Boolean(response.writeHead(429, limited(3600)).end());
    await assert.rejects(downloadModel('tests/other'), /status 429, and asks for a wait of 3601 s/);
  });

  it('is offline by TRANSFORMERS_OFFLINE, unless HF_HUB_OFFLINE says otherwise', async () => {
    process.env.TRANSFORMERS_OFFLINE = '1';
    await assert.rejects(downloadModel(hubModel), /offline mode is on/);
    process.env.HF_HUB_OFFLINE = '0';
    await downloadModel(hubModel);
  });

  it("follows a renamed model's redirect, but not a loop", async () => {
    hub.intercept = ({ url = '' }, response) => {
      if (url.startsWith(`/${hubModel}/`)) return false;
      response.writeHead(307, { location: url.replace('tests/old', hubModel) }).end();
      return true;
    };
    assert.deepEqual(readFileSync(join(await downloadModel('tests/old'), 'model.safetensors')), weights);
    await assert.rejects(downloadModel('tests/loop'), /redirected more than 10 times/);
  });

  const half = weights.subarray(0, weights.length >> 1);
  const failures: [string, (response: ServerResponse) => unknown, RegExp][] = [
    ['breaks off', (response) => response.write(half, () => response.destroy()), /closed/],
    ['ends early', (response) => response.end(half), /ended after \d+ of \d+ bytes/],
    ['goes on too long', (response) => response.end(Buffer.concat([weights, half])), /more arrived/],
    ['has other contents', (response) => response.end(Buffer.alloc(weights.length)), /SHA-256/],
    ['is refused', (response) => response.writeHead(503, { 'retry-after': 0 }).end(), /status 503/],
  ];
  for (const [name, send, cause] of failures) {
    it(`keeps nothing of a download that ${name}, and succeeds the next time`, async () => {
      const working = hub.sendWeights;
      hub.sendWeights = (_, response) => send(response);
      const message = new RegExp(`download of model.safetensors of "${hubModel}" failed: .*${cause.source}`);
      await assert.rejects(downloadModel(hubModel), message);
      assertNoWeightsKept();
      hub.sendWeights = working;
      await loadEmbedder(hubModel);
    });
  }

  it('gives up on a download that stalls', async () => {
    // The other files come first, so that only the weights meet the short limit.
    hub.sendWeights = (_, response) => response.writeHead(503, { 'retry-after': 0 }).end();
    await assert.rejects(downloadModel(hubModel));
    process.env.HF_HUB_DOWNLOAD_TIMEOUT = '0.2';
    hub.sendWeights = (_, response) => response.write(half);
    await assert.rejects(downloadModel(hubModel), /model.safetensors .* nothing arrived for 0.2 s/);
    assertNoWeightsKept();
  });

  it("stops with the signal's reason", async () => {
    const [controller, reason] = [new AbortController(), new Error('no longer needed')];
    hub.sendWeights = (_, response) => response.write(half);
    const onProgress = ({ file, loaded }: DownloadProgress): void => {
      if (file === 'model.safetensors' && loaded > 0) controller.abort(reason);
    };
    await assert.rejects(downloadModel(hubModel, { signal: controller.signal, onProgress }), reason);
    assertNoWeightsKept();
    await assert.rejects(loadEmbedder(tinyBert, { signal: controller.signal }), reason);
  });

  it('loads a cached model when the hub fails or is silent', async () => {
    await downloadModel(hubModel);
    hub.intercept = (_, response) => Boolean(response.writeHead(500).end());
    await loadEmbedder(hubModel);
    hub.intercept = (request) => Boolean(request.socket.destroy());
    await loadEmbedder(hubModel);
    await assert.rejects(loadEmbedder('tests/other'), /not in the cache: .* cannot be reached/);
    process.env.HF_HUB_ETAG_TIMEOUT = '0.05';
    hub.intercept = () => true;
    await loadEmbedder(hubModel);
  });

  it('keeps the complete commit for offline use when the download of a newer one fails', async () => {
    const complete = await downloadModel(hubModel);
    hub.publish(editedModel({ 'model.safetensors': 'newer' }));
    hub.sendWeights = (_, response) => response.destroy();
    await assert.rejects(downloadModel(hubModel));
    assert.equal(await downloadModel(hubModel, { offline: true }), complete);
  });

  it('makes no request offline, and does not take an uncached file for an absent one', async () => {
    const folder = await downloadModel(hubModel);
    hub.requests.length = 0;
    process.env.HF_HUB_OFFLINE = '1';
    await loadEmbedder(hubModel);
    await assert.rejects(loadEmbedder('tests/other'), /not in the cache: offline mode is on/);
    rmSync(join(folder, 'modules.json'));
    await assert.rejects(loadEmbedder(hubModel), /modules.json .* is not in the cache, and offline mode is on/);
    assert.deepEqual(hub.requests, []);
    await loadEmbedder(hubModel, { offline: false });
  });

  it('names an unknown model or revision, and writes nothing', async () => {
    await assert.rejects(loadEmbedder('tests/typo'), /"tests\/typo".* no such folder, and no such model/);
    await assert.rejects(loadEmbedder(hubModel, { revision: 'v9' }), /no revision "v9"/);
    assert.ok(!existsSync(modelFolder) && filesIn(cache).length === 0);
  });

  it('refuses names that would lead out of the cache', async () => {
    for (const name of ['../absent-model', 'a/../../b', 'a/b/c', '/absent-model', 'a--b', 'a/b?c']) {
      await assert.rejects(downloadModel(name), /neither a folder nor a model's name/, name);
    }
    for (const revision of ['..', '../main', 'a/../../b', '/main', '']) {
      await assert.rejects(downloadModel(hubModel, { revision }), /revision must be a branch/, revision);
    }
    assert.deepEqual(hub.requests, []);
    hub.publish(editedModel({ 'modules.json': [{ type: 'Pooling', path: '../..' }] }));
    await assert.rejects(downloadModel(hubModel), /names a file outside its folder/);
    for (const headers of [
      { 'x-repo-commit': '..', etag: 'a' },
      { 'x-repo-commit': commit, etag: '../a' },
    ]) {
      hub.intercept = (_, response) => Boolean(response.writeHead(200, headers).end());
      await assert.rejects(downloadModel(hubModel), /no valid X-Repo-Commit and ETag/);
    }
  });

  it('names a variable that is set wrongly, without showing a token', async () => {
    process.env.HF_HUB_ETAG_TIMEOUT = 'soon';
    await assert.rejects(downloadModel(hubModel), /HF_HUB_ETAG_TIMEOUT must be a positive number/);
    process.env.HF_TOKEN = 'two\nlines';
    await assert.rejects(downloadModel(hubModel), { message: 'HF_TOKEN holds characters that no token has' });
    process.env.HF_ENDPOINT = 'no address';
    await assert.rejects(downloadModel(hubModel), /HF_ENDPOINT must be an http/);
  });
});
