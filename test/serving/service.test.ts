// The example service, through OpenAI's own client.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { EventEmitter, on, once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import OpenAI from 'openai';
import { Service } from '../../examples/service/src/service.js';
import type { Model } from '../../examples/service/src/service.js';
import { readSettings } from '../../examples/service/src/settings.js';
import { loadEmbedder } from '../../lib/models/index.js';
import type { Embedder } from '../../lib/models/index.js';
import { assertRowsClose, floats, texts, tinyBert, tinyResults } from '../models/fixtures.js';

const model = 'tiny';
const env = { MODEL: tinyBert, MODEL_NAME: model, PORT: '0', MAX_INPUTS: String(texts.length) };
const expected = floats(tinyResults.embeddings);
const pathOf = (file: string) => fileURLToPath(new URL(`../../examples/${file}`, import.meta.url));
const clientOf = (url: string) => new OpenAI({ baseURL: `${url}/v1`, apiKey: 'unused', maxRetries: 0 });

describe('the example service', () => {
  let embedder: Embedder;
  let service: Service;
  let url: string;
  let client: OpenAI;
  const embed = (fields: object = {}, options?: { signal: AbortSignal }) =>
    client.embeddings.create({ model, input: 'the fox', ...fields }, options);

  before(async () => {
    embedder = await loadEmbedder(tinyBert, { maxQueue: 4 });
    await embedder.warmup();
  });
  beforeEach(async () => {
    service = new Service(readSettings({ ...env, LOG_LEVEL: 'silent', MAX_BODY_BYTES: '4000000' }));
    service.model = embedder;
    url = await service.app.listen({ host: '127.0.0.1', port: 0 });
    client = clientOf(url);
  });
  afterEach(() => service.close());

  function serve(embedWithUsage: Model['embedWithUsage']) {
    service.model = { module: embedder.module, embedWithUsage };
  }

  /** Makes requests wait for 'release', after an event 'call' with their signal. */
  function holdRequests() {
    const gate = new EventEmitter();
    serve(async (input, options) => {
      const released = once(gate, 'release');
      gate.emit('call', options?.signal);
      await released;
      return embedder.embedWithUsage(input, options);
    });
    return gate;
  }

  it('gives the vectors of sentence-transformers, in base64 and as floats, with the usage', async () => {
    const tokens = tinyResults.tokens.ids.flat().length;
    for (const format of [{}, { encoding_format: 'float', dimensions: 32 }]) {
      const { data, ...rest } = await embed({ input: texts, ...format });
      assertRowsClose(
        data.map(({ embedding }) => embedding),
        expected,
      );
      assert.deepEqual(
        data.map(({ object, index }) => [object, index]),
        texts.map((_, index) => ['embedding', index]),
      );
      assert.deepEqual(rest, { object: 'list', model, usage: { prompt_tokens: tokens, total_tokens: tokens } });
    }
    const { data } = await embed({ input: texts[0] });
    assertRowsClose([data[0].embedding], expected.subarray(0, 32));
  });

  it("refuses bad requests with OpenAI's errors", async () => {
    const invalid = (param: string, message: RegExp) => ({
      status: 400,
      type: 'invalid_request_error',
      param,
      message,
    });
    await assert.rejects(embed({ input: [[1, 2]] }), invalid('input', /a string or an array of strings/));
    await assert.rejects(embed({ input: [] }), invalid('input', /from 1 to \d+ texts/));
    await assert.rejects(embed({ input: [...texts, ''] }), invalid('input', /from 1 to \d+ texts/));
    await assert.rejects(embed({ encoding_format: 'hex' }), invalid('encoding_format', /"float" or "base64"/));
    await assert.rejects(embed({ dimensions: 8 }), invalid('dimensions', /must be 32/));
    await assert.rejects(embed({ model: undefined }), invalid('model', /must be a string/));
    await assert.rejects(embed({ model: 'other' }), { status: 404, code: 'model_not_found' });
    await assert.rejects(client.models.list(), { status: 404, type: 'invalid_request_error' });
    const raw = { '{"model":': 400, null: 400, [`"${'a'.repeat(4e6)}"`]: 413 };
    for (const [payload, status] of Object.entries(raw)) {
      const headers = { 'content-type': 'application/json' };
      const response = await service.app.inject({ method: 'POST', url: '/v1/embeddings', headers, payload });
      assert.deepEqual([response.statusCode, response.json().error.type], [status, 'invalid_request_error']);
    }
  });

  it('answers 429 when the queue is full', async () => {
    serve(async (input) => (await Promise.all([1, 2, 3, 4, 5].map(() => embedder.embedWithUsage(input))))[0]);
    await assert.rejects(
      embed(),
      (error) => error instanceof OpenAI.RateLimitError && error.headers.has('retry-after'),
    );
  });

  it('keeps the cause of a failure to itself', async () => {
    serve(() => Promise.reject(new Error('a secret')));
    await assert.rejects(embed(), { status: 500, type: 'server_error', message: /^500 The server failed/ });
  });

  it('is alive but not ready without a model', async () => {
    const statuses = () =>
      Promise.all(['healthz', 'readyz'].map(async (path) => (await fetch(`${url}/${path}`)).status));
    assert.deepEqual(await statuses(), [200, 200]);
    service.model = undefined;
    assert.deepEqual(await statuses(), [200, 503]);
    await assert.rejects(embed(), { status: 503, message: /still loading/ });
  });

  it('aborts the call when the client goes away', async () => {
    const [gate, leaving] = [holdRequests(), new AbortController()];
    const request = assert.rejects(embed({}, { signal: leaving.signal }), OpenAI.APIUserAbortError);
    const [signal] = await once(gate, 'call');
    assert.equal(signal.aborted, false);
    leaving.abort();
    await Promise.all([request, once(signal, 'abort')]);
    gate.emit('release');
  });

  it('answers the requests in progress before it closes', async () => {
    const gate = holdRequests();
    const request = embed().withResponse();
    await once(gate, 'call');
    const closed = service.close();
    gate.emit('release');
    const { data, response } = await request;
    assert.deepEqual([data.data.length, response.headers.get('connection')], [1, 'close']);
    await closed;
  });

  it('refuses a bad setting by name', () => {
    assert.throws(() => readSettings({ MAX_QUEUE: '0' }), /MAX_QUEUE must be a whole number of at least 1, not "0"/);
  });

  it('runs as a process: gets ready, reports metrics, and ends well on SIGTERM', async () => {
    const child = spawn(process.execPath, ['--import', 'tsx', pathOf('service/src/main.ts')], {
      env: { ...process.env, ...env, TSX_TSCONFIG_PATH: pathOf('tsconfig.json') },
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const exited = once(child, 'exit');
    try {
      let address = '';
      for await (const [line] of on(createInterface(child.stdout), 'line', { close: ['close'] })) {
        address ||= /http:[^"]+/.exec(line)?.[0] ?? '';
        if (JSON.parse(line).msg === 'Ready') break;
      }
      const { usage } = await clientOf(address).embeddings.create({ model, input: 'the fox' });
      const metrics = await (await fetch(`${address}/metrics`)).text();
      assert.ok(metrics.includes(`\nembedding_tokens_total ${usage.total_tokens}\n`));
      assert.ok(metrics.includes('http_request_duration_seconds_count{route="/v1/embeddings",status="200"} 1\n'));
      assert.match(metrics, /^embedding_batches_total [1-9]/m);
      assert.match(metrics, /^embedding_pending_requests 0$/m);
      assert.match(metrics, /^process_resident_memory_bytes /m);
    } finally {
      child.kill('SIGTERM');
    }
    assert.deepEqual(await exited, [0, null]);
  });
});
