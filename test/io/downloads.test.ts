// Downloads by other processes: over bad connections, side by side, and through a proxy.
import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { tinyBert } from '../models/fixtures.js';
import { digest, hubModel, isolateVariables, MockHub } from './mock-hub.js';
import { startProxy, startSocksProxy } from './mock-proxy.js';
import { filesIn, scratchFolder } from './scratch.js';

const weights = readFileSync(join(tinyBert, 'model.safetensors'));
const third = Math.ceil(weights.length / 3);

const program = `
  import { downloadModel } from ${JSON.stringify(new URL('../../dist/models/index.js', import.meta.url).href)};
  const onProgress = ({ file, loaded }) => {
    if (file === 'model.safetensors' && loaded === Number(process.env.KILL_AT)) process.kill(process.pid, 'SIGKILL');
  };
  process.stdout.write(await downloadModel('${hubModel}', { onProgress }));`;

describe('a download', () => {
  isolateVariables();
  let hub: MockHub;
  let cache: string;

  async function download(variables: NodeJS.ProcessEnv = {}) {
    const own = { HF_ENDPOINT: hub.endpoint, HF_HUB_CACHE: cache };
    const env = { ...process.env, ...own, ...variables };
    const child = spawn(process.execPath, ['--input-type=module', '-e', program], { env });
    const [folder, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
    return { folder, stderr, ending: child.signalCode ?? child.exitCode };
  }

  async function assertDownloads(variables?: NodeJS.ProcessEnv) {
    const { folder, stderr, ending } = await download(variables);
    assert.deepEqual([ending, stderr], [0, '']);
    assert.ok(readFileSync(join(folder, 'model.safetensors')).equals(weights));
  }

  const ranges = () => hub.requests.filter(({ server }) => server === 'storage').map(({ range }) => range);
  const unfinished = () => filesIn(cache).filter((file) => file.endsWith('.tmp'));

  beforeEach(async () => {
    hub = await MockHub.start();
    hub.publish(tinyBert);
    hub.takesRanges = true;
    cache = scratchFolder();
  });

  afterEach(() => hub.stop());

  it('goes on from where it stopped, any number of times', async () => {
    const sixth = Math.ceil(weights.length / 6);
    hub.sendWeights = (rest, response) => response.end(rest.subarray(0, sixth));
    await assertDownloads();
    assert.deepEqual(ranges(), [undefined, ...[1, 2, 3, 4, 5].map((count) => `bytes=${count * sixth}-`)]);
  });

  it('survives a broken connection to a server that takes no ranges', async () => {
    hub.takesRanges = false;
    hub.sendWeights = (all, response) =>
      ranges().length > 1 ? response.end(all) : response.write(all.subarray(0, third), () => response.destroy());
    await assertDownloads();
    assert.equal(ranges().length, 2);
  });

  it('tries again when the hub is busy, and not when it refuses or asks for a long wait', async () => {
    hub.intercept = (_, response) =>
      hub.requests.length % 3 > 0 && !!response.writeHead(429, { 'retry-after': 0 }).end();
    await assertDownloads();
    for (const [status, seconds] of [
      [403, 0],
      [429, 3600],
    ]) {
      [hub.requests.length, cache] = [0, scratchFolder()];
      hub.intercept = (_, response) => Boolean(response.writeHead(status, { 'retry-after': seconds }).end());
      assert.match((await download()).stderr, new RegExp(`status ${status}`));
      assert.equal(hub.requests.length, 1);
    }
  });

  it('succeeds in every process but one that is killed on the way', async () => {
    const held: [Buffer, ServerResponse][] = [];
    hub.takesRanges = false;
    hub.sendWeights = (all, response) => {
      if (held.push([all, response]) === 3) for (const [, each] of held) each.write(all.subarray(0, third));
    };
    const survivors = Promise.all([assertDownloads(), assertDownloads()]);
    assert.equal((await download({ KILL_AT: String(third) })).ending, 'SIGKILL');
    for (const [all, response] of held) response.end(all.subarray(third));
    await survivors;
    assert.deepEqual(unfinished(), []);
  });

  it('takes up what a killed process left', async () => {
    hub.sendWeights = (rest, response) =>
      ranges().length > 1 ? response.end(rest) : response.write(rest.subarray(0, third));
    await download({ KILL_AT: String(third) });
    assert.equal(unfinished().length, 1);
    await assertDownloads();
    assert.deepEqual([ranges(), unfinished()], [[undefined, `bytes=${third}-`], []]);
  });

  it('starts again if what was left is wrong', async () => {
    const blobs = join(cache, 'models--tests--tiny-bert', 'blobs');
    mkdirSync(blobs, { recursive: true });
    writeFileSync(join(blobs, `${digest('sha256', weights)}.incomplete`), 'wrong');
    await assertDownloads();
    assert.deepEqual(ranges(), ['bytes=5-', undefined]);
  });

  describe('behind a proxy', () => {
    let proxy: Awaited<ReturnType<typeof startProxy>>;
    beforeEach(async () => (proxy = await startProxy()));
    afterEach(() => proxy.stop());

    it('sends every request through it, with its credentials, unless NO_PROXY names the host', async () => {
      await assertDownloads({ HTTP_PROXY: `http://user:p%40ss@${proxy.host}` });
      const credentials = `Basic ${btoa('user:p@ss')}`;
      assert.deepEqual(
        proxy.seen.splice(0).map((request) => [request.method, request.credentials]),
        hub.requests.map(({ method }) => [method, credentials]),
      );
      cache = scratchFolder();
      await assertDownloads({ http_proxy: proxy.host, NO_PROXY: 'localhost, 127.0.0.1' });
      assert.deepEqual(proxy.seen, []);
    });

    it('takes ALL_PROXY where no other is set, and speaks SOCKS', async () => {
      await assertDownloads({ ALL_PROXY: proxy.host });
      assert.equal(proxy.seen.splice(0).length, hub.requests.length);
      const socks = await startSocksProxy();
      try {
        cache = scratchFolder();
        await assertDownloads({ all_proxy: `socks5h://${socks.host}`, HTTP_PROXY: proxy.host, NODE_NO_WARNINGS: '1' });
        assert.deepEqual([socks.ports.size, proxy.seen.length > 0], [0, true]);
        cache = scratchFolder();
        await assertDownloads({ all_proxy: `socks5h://${socks.host}`, NODE_NO_WARNINGS: '1' });
        assert.equal(socks.ports.size, 2);
      } finally {
        socks.stop();
      }
    });

    it('tunnels https, to the hub and to its storage', async function () {
      const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(scratchFolder(), name));
      const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test'.split(' ');
      const args = [...request, '-addext', 'subjectAltName=IP:127.0.0.1', '-keyout', key, '-out', cert];
      if (spawnSync('openssl', args).status !== 0) this.skip();
      await hub.stop();
      hub = await MockHub.start({ key: readFileSync(key), cert: readFileSync(cert) });
      hub.publish(tinyBert);
      await assertDownloads({ HTTPS_PROXY: proxy.host, NODE_EXTRA_CA_CERTS: cert });
      assert.deepEqual(new Set(proxy.seen.map(({ method }) => method)), new Set(['CONNECT']));
      assert.equal(new Set(proxy.seen.map(({ port }) => port)).size, 2);
    });

    it('names a variable that is set wrongly, without showing a password', async () => {
      const { stderr } = await download({ HTTPS_PROXY: `ftp://user:secret@${proxy.host}` });
      assert.match(stderr, /HTTPS_PROXY must be the address of an http, https or socks5 proxy/);
      assert.doesNotMatch(stderr, /secret/);
    });
  });
});
